"""Whether a station's jump was the ground, its own instrument, or the whole network."""

from typing import ClassVar

import numpy as np

from models.alarms.ground import Findings
from models.alarms.jumps import KEPT_JUMPS, Jump, JumpFinder
from models.alarms.levels import Level
from models.layout import DAY_S
from models.state import Stateful
from streams.maintenance import Notice
from streams.pipeline.board import AlarmBoard
from streams.pipeline.network import Network, Witnesses
from streams.pipeline.wording import Wording
from streams.records import Output

STANDING_STEPS = 12
STANDING_INTERVALS = 3
# People note the time of their work roughly.
NOTICE_SLACK_S = 900


class JumpVerdict(Stateful):
    """The newest jump is judged again at each reading while it stands, since its witnesses may report later."""

    STRUCTS: ClassVar = {"excused": list[Jump]}

    def __init__(self, name: str, finder: JumpFinder, board: AlarmBoard, network: Network):
        self._name = name
        self._finder = finder
        self._board = board
        self._network = network
        self._say = Wording(name, network.site.zone)
        # Jumps that a maintenance notice accounts for.
        self.excused: list[Jump] = []
        # Each is the `after_s` of a jump: the last that was confirmed as ground, and the last that was the network's.
        self.confirmed_s: float | None = None
        self.network_s: float | None = None
        # The jumps behind the alarms that stand.
        self.judged_s: list[float] = []

    def leap_at(self, other: Jump) -> Jump | None:
        """Its own far move at the time of another station's jump, even if it has yet to settle."""
        leaps = [*self._finder.jumps, *([self._finder.leap] if self._finder.leap else [])]
        return next((leap for leap in leaps if leap.coincides_with(other) and leap not in self.excused), None)

    def excuse(self, notices: list[Notice]) -> list[Jump]:
        """The jumps that the notices newly account for."""
        new = [
            jump
            for jump in self._finder.jumps
            if jump not in self.excused and any(_accounts_for(notice, jump) for notice in notices)
        ]
        self.excused = [jump for jump in self.excused if jump in self._finder.jumps] + new
        return new

    def unexcuse(self, spike: Jump) -> list[Jump]:
        """The excused jumps that have come back after all."""
        undone = [jump for jump in self.excused if jump.after_s >= spike.after_s]
        self.excused = [jump for jump in self.excused if jump not in undone]
        return undone

    def withdraw(self, time_s: float, spike: Jump | None = None) -> list[Output]:
        """Clear at once what a spike or a notice has explained, unless another jump has had a part in it."""
        explained_s = [jump.after_s for jump in self.excused]
        if not self.judged_s or any(
            each not in explained_s and not (spike and each >= spike.after_s) for each in self.judged_s
        ):
            return []
        message = self._say.jump_undone() if spike else self._say.jump_excused()
        return self._board.clear(time_s, "offset", message) + self._board.clear(time_s, "jump", message)

    def update(self, time_s: float, findings: Findings, may_fall: bool) -> list[Output]:
        board, jump = self._board, self._standing(time_s)
        if self.judged_s and not (board.level("jump") or board.level("offset")):
            self.judged_s = []
        if jump is None:
            return board.follow(time_s, "offset") + board.follow(time_s, "jump", may_fall=may_fall)
        if jump.after_s not in self.judged_s:
            self.judged_s = [*self.judged_s[1 - KEPT_JUMPS :], jump.after_s]
        witnesses = self._network.witnesses(self._name, jump)
        if witnesses.blame_the_network:
            self.network_s = jump.after_s
            outputs = self._network.blame(time_s, self._name, jump, witnesses)
            return outputs + board.follow(time_s, "offset") + board.follow(time_s, "jump", may_fall=may_fall)
        reference = self._name in self._network.references
        evidence = None if reference or not jump.weighty else self._evidence(time_s, jump, findings, witnesses)
        if evidence:
            self.confirmed_s = jump.after_s
        if self.confirmed_s == jump.after_s:
            outputs = board.follow(time_s, "jump", Level.WARNING, describe=lambda: self._say.jump(jump, evidence))
            return outputs + board.clear(time_s, "offset", self._say.jump_was_ground())
        level = Level.NORMAL if reference else Level.WATCH
        outputs = board.follow(time_s, "offset", Level.WATCH, describe=lambda: self._say.offset(jump))
        return outputs + board.follow(time_s, "jump", level, level, lambda: self._say.jump(jump, None), may_fall)

    def _standing(self, time_s: float) -> Jump | None:
        for jump in reversed(self._finder.jumps):
            lasts_s = max(
                STANDING_STEPS * self._network.site.step_s, STANDING_INTERVALS * (jump.after_s - jump.before_s)
            )
            if time_s - jump.settled_s > lasts_s:
                break
            if jump not in self.excused:
                return jump
        return None

    def _evidence(self, time_s: float, jump: Jump, findings: Findings, witnesses: Witnesses) -> str | None:
        if witnesses.jumped:
            return self._say.jumped_too(witnesses.jumped, witnesses.still_references)
        explained_s = [self.network_s, *(each.after_s for each in self.excused)]
        if jump.repeats_s is not None and jump.repeats_s not in explained_s:
            return self._say.jumped_before(jump.repeats_s)
        movement = findings.movement
        if movement and movement.level and np.dot(movement.velocity_mm_per_day, jump.mm) > 0:
            return self._say.still_moving(movement)
        if witnesses.warned:
            return self._say.moving_too(witnesses.warned)
        # Rain that falls after a jump did not cause it.
        if time_s == jump.settled_s and self._network.heavy_rain_s >= jump.before_s - DAY_S:
            return self._say.heavy_rain()
        return None


def _accounts_for(notice: Notice, jump: Jump) -> bool:
    ends_in_time = jump.before_s < notice.until_s or jump.after_s <= notice.until_s + NOTICE_SLACK_S
    return jump.after_s >= notice.time_s - NOTICE_SLACK_S and ends_in_time
