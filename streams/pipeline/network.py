"""What a station's alarms need to know of the rest of the site."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from models.alarms.jumps import Jump
from models.alarms.levels import Level
from models.alarms.neighbours import block_s, close_block
from models.state import Array
from streams.pipeline.board import AlarmBoard
from streams.pipeline.driver import DriverPipeline
from streams.pipeline.wording import Wording
from streams.records import Output
from streams.site import Site

if TYPE_CHECKING:
    from streams.pipeline.watch import StationWatch

# A reference's jump accounts for a station's if their lengths are within this factor. The sign is free, since a base
# that moves one way shifts its rovers the other.
SAME_JUMP_FACTOR = 2.0


@dataclass
class Witnesses:
    """The other stations, at the time of a jump."""

    jumped: list[str] = field(default_factory=list)
    warned: list[str] = field(default_factory=list)
    # Those on the other side of the divide between slope and references that jumped by as much.
    matched: list[str] = field(default_factory=list)
    still_references: list[str] = field(default_factory=list)

    @property
    def blame_the_network(self) -> bool:
        return bool(self.matched) and not self.still_references


class Network:
    def __init__(self, site: Site, board: AlarmBoard, drivers: Iterable[DriverPipeline]):
        self.site = site
        self.board = board
        self.say = Wording(site.name, site.zone)
        self.gauges = [driver.gauge for driver in drivers]
        self.references = [name for name, station in site.stations.items() if station.reference]
        self.watches: dict[str, StationWatch] = {}

    @property
    def warmth(self) -> Array | None:
        """That of the first thermometer in the site file."""
        warmth = next((gauge.warmth for gauge in self.gauges if gauge.warmth), None)
        return warmth.values if warmth and warmth.time_s is not None else None

    @property
    def heavy_rain_s(self) -> float:
        return max((gauge.rain.heavy_s for gauge in self.gauges if gauge.rain), default=-math.inf)

    @property
    def wet_s(self) -> float:
        return max((gauge.rain.wet_s for gauge in self.gauges if gauge.rain), default=-math.inf)

    def common_mm(self, name: str, time_s: float, slack_s: float) -> Array | None:
        """The mean residual of the stable references on each of a station's axes. None if none has one at that time."""
        found: dict[str, list[float]] = {axis: [] for axis in self.site.stations[name].columns}
        for reference in self.references:
            if residual_mm := self.watches[reference].residuals.near(time_s, slack_s):
                for axis, mm in zip(self.site.stations[reference].columns, residual_mm, strict=True):
                    found.get(axis, []).append(mm)
        if not any(found.values()):
            return None
        return np.array([sum(values) / (len(values) or 1) for values in found.values()])

    def witnesses(self, name: str, jump: Jump) -> Witnesses:
        found, station = Witnesses(), self.site.stations[name]
        for other_name, other in self.site.stations.items():
            if other_name == name:
                continue
            watch = self.watches[other_name]
            theirs = watch.jump_verdict.leap_at(jump)
            shared = station.columns.keys() & other.columns.keys()
            if theirs and other.reference != station.reference:
                own_mm = math.hypot(*(mm for axis, mm in zip(station.columns, jump.mm, strict=True) if axis in shared))
                other_mm = math.hypot(
                    *(mm for axis, mm in zip(other.columns, theirs.mm, strict=True) if axis in shared)
                )
                if own_mm > jump.length_mm / SAME_JUMP_FACTOR and max(own_mm, other_mm) <= SAME_JUMP_FACTOR * min(
                    own_mm, other_mm
                ):
                    found.matched.append(other_name)
            if other.reference:
                if shared and not theirs and watch.saw(jump):
                    found.still_references.append(other_name)
            elif theirs:
                found.jumped.append(other_name)
            elif watch.board.level("speed") >= Level.WARNING:
                found.warned.append(other_name)
        return found

    def blame(self, time_s: float, name: str, jump: Jump, witnesses: Witnesses) -> list[Output]:
        names = [each for each in self.site.stations if each in (name, *witnesses.jumped, *witnesses.matched)]
        return self.board.follow(time_s, "network", Level.WARNING, describe=lambda: self.say.network(names, jump))

    def pass_time(self, previous_s: float, time_s: float) -> list[Output]:
        """The site's time has entered a new step."""
        outputs = self.board.follow(time_s, "network")
        width_s = block_s(self.site.step_s)
        if time_s // width_s > previous_s // width_s:
            followers = {name: watch.follower for name, watch in self.watches.items() if name not in self.references}
            partings = close_block(followers, width_s)
            for name, watch in self.watches.items():
                outputs += watch.judge_parting(time_s, partings.get(name), width_s)
        return outputs
