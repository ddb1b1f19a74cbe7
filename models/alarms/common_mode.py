"""Error that a station shares with the references, as GNSS stations do through orbits and the air."""

from collections import deque

import numpy as np

from models.state import Array, Stateful

LEVEL_MEMORY_READINGS = 16
SIZE_MEMORY_READINGS = 200
FEWEST_READINGS = 30
# In usual residuals. This bounds what a faulty reference can take away from a station.
CLIP = 3.0
KEPT_RESIDUALS = 64


class Residuals(Stateful):
    """A reference's departures from its own recent level."""

    def __init__(self, axes: int):
        self.count = 0
        self.level_mm = np.zeros(axes)
        self.size_mm2 = np.zeros(axes)
        # Each is a time and then the axes.
        self.recent: deque[list[float]] = deque(maxlen=KEPT_RESIDUALS)

    def update(self, time_s: float, position_mm: Array, stable: bool) -> None:
        self.count += 1
        residual_mm = position_mm - self.level_mm
        self.level_mm = self.level_mm + residual_mm / min(self.count, LEVEL_MEMORY_READINGS)
        if self.count > FEWEST_READINGS:
            most_mm = CLIP * np.sqrt(self.size_mm2)
            residual_mm = residual_mm.clip(-most_mm, most_mm)
            if stable:
                self.recent.append([time_s, *residual_mm.tolist()])
        self.size_mm2 = self.size_mm2 + (residual_mm**2 - self.size_mm2) / min(self.count, SIZE_MEMORY_READINGS)

    def near(self, time_s: float, slack_s: float) -> list[float] | None:
        nearest = min(self.recent, key=lambda row: abs(row[0] - time_s), default=None)
        return nearest[1:] if nearest and abs(nearest[0] - time_s) <= slack_s else None


class CommonShare(Stateful):
    """How much of the references' residual a station shows, fitted on second differences, which hold no creep."""

    def __init__(self, axes: int):
        self.recent: deque[Array] = deque(maxlen=3)
        self.count = 0
        # Mean products: common by common, common by own, own by own.
        self.products_mm2 = np.zeros((3, axes))
        self.share = np.zeros(axes)
        self.own_noise_share = np.ones(axes)

    def update(self, position_mm: Array, common_mm: Array | None) -> Array:
        """Returns the error to take out of this position."""
        if common_mm is None:
            self.recent.clear()
            return np.zeros_like(position_mm)
        self.recent.append(np.array([common_mm, position_mm]))
        if len(self.recent) == 3:
            self._learn(*(self.recent[0] - 2 * self.recent[1] + self.recent[2]))
        return self.share * common_mm

    def _learn(self, common_mm: Array, own_mm: Array) -> None:
        self.count += 1
        if self.count > FEWEST_READINGS:
            most_mm = CLIP * np.sqrt(self.products_mm2[2])
            own_mm = own_mm.clip(-most_mm, most_mm)
        products_mm2 = np.array([common_mm**2, common_mm * own_mm, own_mm**2])
        self.products_mm2 = self.products_mm2 + (products_mm2 - self.products_mm2) / min(
            self.count, SIZE_MEMORY_READINGS
        )
        if self.count >= FEWEST_READINGS:
            common_mm2, shared_mm2, own_mm2 = self.products_mm2 + np.array([[1e-12], [0], [1e-12]])
            self.share = (shared_mm2 / common_mm2).clip(-1, 1)
            left = 1 - (2 * self.share * shared_mm2 - self.share**2 * common_mm2) / own_mm2
            self.own_noise_share = np.sqrt(left.clip(0, 1))
