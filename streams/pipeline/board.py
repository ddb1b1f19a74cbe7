"""The standing alarms of one source, or of the whole site."""

from collections.abc import Callable
from typing import Any

from models.alarms.acceleration import Failure
from models.alarms.levels import Latch, Level
from models.state import Stateful
from streams import records
from streams.kinds import FITFUL_KINDS, KINDS
from streams.records import Alarm, Output
from streams.site import Site


class AlarmBoard(Stateful):
    """Only a change of level is published, unless the caller has news at the same level."""

    def __init__(self, site: Site, source: str | None):
        self._site = site
        self._source = source
        # Only the kinds that have ever been raised.
        self.latches: dict[str, Latch] = {}
        self.published = 0

    def level(self, kind: str) -> Level:
        return Level(self.latches[kind].level) if kind in self.latches else Level.NORMAL

    def highest(self, category: str) -> Level:
        return max(
            (self.level(kind) for kind in self.latches if KINDS[kind].category == category), default=Level.NORMAL
        )

    def follow(
        self,
        time_s: float,
        kind: str,
        reached: Level = Level.NORMAL,
        held: Level = Level.NORMAL,
        describe: Callable[[], str] | None = None,
        may_fall: bool = True,
    ) -> list[Output]:
        """Move the level, and publish it if it has changed."""
        if not self.move(time_s, kind, reached, held, may_fall):
            return []
        level = self.level(kind)
        # A level that is only held would be described by a finding that is below its threshold.
        return self.set(time_s, kind, level, describe() if describe and level and reached == level else None)

    def move(self, time_s: float, kind: str, reached: Level, held: Level = Level.NORMAL, may_fall: bool = True) -> bool:
        """Rise to `reached` at once, and fall only after a calm in which not even `held` has supported the level."""
        was = self.level(kind)
        if not (was or reached) or (reached < was and not may_fall):
            return False
        return self._latch(kind).update(time_s, reached, held) != was

    def set(
        self, time_s: float, kind: str, level: Level, message: str | None = None, failure: Failure | None = None
    ) -> list[Output]:
        """Publish, whatever the level was."""
        if level != self.level(kind):
            self._latch(kind).force(time_s, level)
        if message is None:
            name = self._source or self._site.name
            message = (
                f"{name}{KINDS[kind].all_clear}." if not level else f"{name} is easing, but is not yet back to normal."
            )
        self.published += 1
        alarm = Alarm(kind, level, message, failure)
        return [records.alarm(self._site.name, self._source, time_s, alarm, self.published)]

    def clear(self, time_s: float, kind: str, message: str | None = None) -> list[Output]:
        return self.set(time_s, kind, Level.NORMAL, message) if self.level(kind) else []

    def restore(self, state: dict[str, Any]) -> None:
        for kind in state["latches"]:
            self._latch(kind)
        super().restore(state)

    def _latch(self, kind: str) -> Latch:
        if kind not in self.latches:
            self.latches[kind] = Latch(self._site.step_s, patient=kind in FITFUL_KINDS)
        return self.latches[kind]
