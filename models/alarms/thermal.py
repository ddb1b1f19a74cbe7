"""The part of a station's movement that temperature accounts for."""

import math

import numpy as np

from models.layout import DAY_S
from models.state import Array, Stateful

# Rock follows the air late, and the later the deeper.
LAGS_S = (3 * 3600, DAY_S, 7 * DAY_S)
FEATURES = 1 + len(LAGS_S)
# Shorter changes hold more noise than temperature.
SHORTEST_LESSON_S = 1800
MEMORY_S = 90 * DAY_S


class Warmth(Stateful):
    """A thermometer's reading, and its averages over each lag."""

    def __init__(self) -> None:
        self.time_s: float | None = None
        self.values = np.zeros(FEATURES)

    def update(self, time_s: float, temperature: float) -> None:
        if self.time_s is None:
            self.values = np.full(FEATURES, temperature)
        else:
            kept = [0.0, *(math.exp((self.time_s - time_s) / lag_s) for lag_s in LAGS_S)]
            self.values = temperature + kept * (self.values - temperature)
        self.time_s = time_s


class ThermalResponse(Stateful):
    """Least squares of a station's changes on those of the warmth, beside steady creep."""

    def __init__(self, axes: int):
        self.normal = np.zeros((FEATURES + 1, FEATURES + 1))
        self.moments = np.zeros((FEATURES + 1, axes))
        self.lessons = 0
        self.mm_per_degree = np.zeros((FEATURES, axes))
        self.warmth: Array | None = None
        self.total_mm = np.zeros(axes)
        # Time, warmth and position where the next lesson starts.
        self.start: list | None = None

    def follow(self, warmth: Array) -> None:
        # Summing changes keeps a new estimate of the response from moving the total.
        if self.warmth is not None:
            self.total_mm = self.total_mm + (warmth - self.warmth) @ self.mm_per_degree
        self.warmth = warmth

    def learn(self, time_s: float, position_mm: Array, calm: bool) -> None:
        if not calm:
            self.start = None
        elif self.start is None or time_s - self.start[0] >= SHORTEST_LESSON_S:
            if self.start is not None:
                self._fit(time_s - self.start[0], self.warmth - self.start[1], position_mm - self.start[2])
            self.start = [time_s, self.warmth, position_mm]

    def _fit(self, duration_s: float, warming: Array, move_mm: Array) -> None:
        row = np.append(warming, duration_s / DAY_S)
        kept = max(math.exp(-duration_s / MEMORY_S), 0.99)
        self.lessons += 1
        self.normal = kept * self.normal + row[:, None] * row
        self.moments = kept * self.moments + row[:, None] * move_mm
        # As much as two lessons with no response, so that the first few cannot invent one.
        prior = np.diag(self.normal.diagonal() * 2 / self.lessons + 1e-9 * self.normal.trace())
        self.mm_per_degree = np.linalg.solve(self.normal + prior, self.moments)[:-1]
