"""What is kept for every station and driver: its recent readings and its standing alarms."""

import hashlib
from collections import deque

from models.alarms.levels import Level
from models.alarms.silence import silence_limit_s
from models.signal.cadence import Cadence
from models.state import Stateful, pack
from streams import records
from streams.errors import Refused
from streams.readings import Reading
from streams.records import Alarm, Output
from streams.times import format_duration, format_time

REMEMBERED_READINGS = 128


class AlarmBoard(Stateful):
    """The standing alarms of one source, or of the whole site. Only a change of level is published."""

    def __init__(self, site: str, source: str | None):
        self._site = site
        self._source = source
        self.levels: dict[str, int] = {}
        self.published = 0

    def level(self, kind: str) -> Level:
        return Level(self.levels.get(kind, Level.NORMAL))

    def set(self, time_s: float, alarm: Alarm) -> list[Output]:
        if alarm.level == self.level(alarm.kind):
            return []
        self.levels[alarm.kind] = int(alarm.level)
        self.published += 1
        return [records.alarm(self._site, self._source, time_s, alarm, self.published)]


class SourceLog(Stateful):
    def __init__(self, site: str, name: str, step_s: int):
        self._name = name
        self._step_s = step_s
        self.cadence = Cadence()
        self.fingerprints: deque[bytes] = deque(maxlen=REMEMBERED_READINGS)
        self.alarms = AlarmBoard(site, name)
        # When the site's readings first passed this source by, if it has yet to report.
        self.awaited_since_s: float | None = None

    @property
    def silence_limit_s(self) -> float:
        return silence_limit_s(self.cadence, self._step_s)

    def admit(self, reading: Reading) -> bool:
        """Note a new reading, or return False for a repeat. Raises `Refused` if it would rewrite the past."""
        fingerprint = hashlib.blake2b(pack([reading.time_s, reading.values]), digest_size=8).digest()
        newest_s = self.cadence.newest_s
        if newest_s is not None and reading.time_s <= newest_s:
            if fingerprint in self.fingerprints:
                return False
            if reading.time_s == newest_s:
                raise Refused(f"conflict: {self._name} already has another reading at {format_time(newest_s)}")
            raise Refused(f"late: {self._name} already has a reading at {format_time(newest_s)}")
        self.fingerprints.append(fingerprint)
        self.cadence.update(reading.time_s)
        return True

    def raise_silence(self, others_at_s: float, time_s: float) -> list[Output]:
        """Alarm if the source was already overdue when the others reported at `others_at_s`."""
        if self.awaited_since_s is None:
            self.awaited_since_s = others_at_s
        newest_s = self.cadence.newest_s
        since_s = self.awaited_since_s if newest_s is None else newest_s
        if self.alarms.level("silence") or others_at_s - since_s <= self.silence_limit_s:
            return []
        message = (
            f"{self._name} has sent nothing for {format_duration(time_s - since_s)}, since {format_time(since_s)}."
        )
        level = Level.WATCH
        if self.alarms.level("speed"):
            message += " It was moving fast when last heard, and may have been torn off."
            level = Level.WARNING
        return self.alarms.set(time_s, Alarm("silence", "sensor", level, message))

    def clear_silence(self, site_time_s: float, time_s: float) -> list[Output]:
        """A gateway that sends its backlog stays silent until it has caught up."""
        if not self.alarms.level("silence") or site_time_s - time_s > self.silence_limit_s:
            return []
        return self.alarms.set(time_s, Alarm("silence", "sensor", Level.NORMAL, f"{self._name} is reporting again."))
