"""Alarm levels, which rise at once and fall late."""

from collections.abc import Mapping
from enum import IntEnum

from models.state import Stateful

# A level is held while its measure stays above this share of its threshold.
HOLD_SHARE = 0.6
CALM_READINGS = 6
CALM_STEPS = 6


class Level(IntEnum):
    NORMAL = 0
    WATCH = 1
    WARNING = 2
    DANGER = 3


def level_at(measure: float, thresholds: Mapping[Level, float]) -> Level:
    return max((level for level, threshold in thresholds.items() if measure >= threshold), default=Level.NORMAL)


class Latch(Stateful):
    """Calm is counted in readings as well as in time, so silence never lowers a level."""

    def __init__(self, step_s: int):
        self._calm_s = CALM_STEPS * step_s
        self.level = int(Level.NORMAL)
        self.supported_s = 0.0
        self.calm_readings = 0
        # The highest level supported since, which is as far as it may fall.
        self.floor = int(Level.NORMAL)

    def update(self, time_s: float, reached: Level, held: Level) -> Level:
        supported = max(reached, min(held, self.level))
        if supported < self.level:
            self.calm_readings += 1
            self.floor = int(max(self.floor, supported))
            if self.calm_readings < CALM_READINGS or time_s - self.supported_s < self._calm_s:
                return Level(self.level)
            supported = self.floor
        self.force(time_s, Level(supported))
        return Level(self.level)

    def force(self, time_s: float, level: Level) -> None:
        self.level, self.supported_s, self.calm_readings, self.floor = int(level), time_s, 0, int(Level.NORMAL)
