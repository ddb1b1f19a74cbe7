"""Sustained speed against the station's own usual movement.

The measure is the slowest of three moves in a row, along their common direction. A spike goes out and back and an
offset ends, so neither makes three, and no reading has to be judged or dropped first.
"""

import math

import msgspec
import numpy as np

from models.alarms.levels import HOLD_SHARE, Level, level_at
from models.alarms.spans import Moves, Spans, Track
from models.layout import DAY_S
from models.state import Array

# Danger is the improved tangent angle's 85 degrees. Warning is below its 80 degrees, a ratio of 5.67, since the
# measure understates: it sets the slowest of three moves against creep and noise together.
RATIOS = {Level.WATCH: 2.5, Level.WARNING: 4.0, Level.DANGER: math.tan(math.radians(85))}
SPEEDING_UP = 1.1
# In usual moves, from the first of three to the last.
LEAST_SPEED_UP = 4.0
# Movement has ended once it is down to this share of its speed. Averaging would smear it over later blocks.
ENDED_SHARE = 0.25


class Movement(msgspec.Struct, frozen=True, array_like=True):
    ratio: float
    velocity_mm_per_day: list[float]
    # Of the last move alone.
    speed_mm_per_day: float
    since_s: float
    speeding_up: bool
    # A shorter span shows that it has stopped, perhaps only until the next slip. It holds a level, and raises none.
    paused: bool = False

    @property
    def level(self) -> Level:
        if self.paused:
            return Level.NORMAL
        return min(level_at(self.ratio, RATIOS), Level.DANGER if self.speeding_up else Level.WARNING)

    @property
    def held(self) -> Level:
        return level_at(self.ratio / HOLD_SHARE, RATIOS)


def usual_moves(moves: Moves, spans: Spans) -> Array | None:
    """Each move along their common direction, as a multiple of the usual one. Quiet axes count for more."""
    typical_s = float(np.sort(moves.durations_s)[len(moves.durations_s) // 2])
    usual_mm2 = spans.usual(typical_s, moves.readings)
    if usual_mm2 is None:
        return None
    whole_mm = moves.mm.sum(axis=0)
    direction = np.linalg.solve(usual_mm2, whole_mm)
    size = math.sqrt(direction @ whole_mm) or 1.0
    # A longer interval may move further. A shorter one may not move less, since noise does not shrink.
    return moves.along(direction / size) / np.maximum(1.0, moves.durations_s / typical_s)


def movement_of(track: Track, spans: Spans) -> Movement | None:
    """None unless the track is moving one way, faster than usual."""
    if len(track) < 4:
        return None
    moves = track.moves(3)
    sizes = usual_moves(moves, spans)
    if sizes is None:
        return None
    first, second, last = sizes.tolist()
    if min(first, second, last) <= 1 or last < ENDED_SHARE * max(first, second):
        return None
    velocity = moves.mm.sum(axis=0) / moves.durations_s.sum() * DAY_S
    speed = math.hypot(*moves.mm[-1]) / moves.durations_s[-1] * DAY_S
    speeding_up = second >= SPEEDING_UP * first and last >= SPEEDING_UP * second
    # A block's time is its middle, which may be well before the movement began.
    since_s = moves.times_s[0] + (moves.readings > 1) * moves.durations_s[0] / 2
    clearly = speeding_up and last - first >= min(LEAST_SPEED_UP, first / 2)
    return Movement(min(first, second, last), velocity.tolist(), float(speed), float(since_s), clearly)


def has_paused(track: Track, spans: Spans, velocity_mm_per_day: list[float]) -> bool:
    """Whether the track's last three moves fall short of an earlier velocity by more than noise could."""
    moves, velocity = track.moves(3), np.array(velocity_mm_per_day) / DAY_S
    direction = velocity / math.hypot(*velocity)
    short_mm = (ENDED_SHARE * velocity * moves.durations_s.sum() - moves.mm.sum(axis=0)) @ direction
    return bool(short_mm > 2 * math.sqrt(direction**2 @ spans.noise_mm2(moves.readings)))


def share_of_speed(track: Track, velocity_mm_per_day: list[float]) -> float:
    """How much of an earlier velocity the track's last three moves keep up."""
    moves, velocity = track.moves(3), np.array(velocity_mm_per_day) / DAY_S
    return float(moves.mm.sum(axis=0) @ velocity / moves.durations_s.sum() / (velocity @ velocity))
