"""The daily cycle that temperature puts into crackmeters and prisms."""

import numpy as np

from models.layout import DAY_S
from models.state import Array, Stateful

HARMONICS = 4
MEMORY_DAYS = 10


class DailyCycle(Stateful):
    """Harmonics of the day, fitted to step-to-step changes by least squares with forgetting.

    Fitting changes keeps the trend out: steady creep is one more coefficient, which is not part of the cycle.
    """

    def __init__(self, step_s: int):
        self._step_s = step_s
        self._orders = np.arange(1, min(HARMONICS, DAY_S // step_s // 3) + 1)
        size = 2 * len(self._orders)
        self.normal = np.zeros((size + 1, size + 1))
        self.moments = np.zeros(size + 1)
        self.amplitudes_mm = np.zeros(size)

    @property
    def is_resolved(self) -> bool:
        """Whether the step is short enough to see a daily cycle."""
        return len(self._orders) > 0

    def learn(self, step: int, change_mm: float) -> None:
        before, now = self._waves(np.array([step - 1, step]))
        row = np.append(now - before, 1.0)
        kept = 1 - self._step_s / (MEMORY_DAYS * DAY_S)
        self.normal = kept * self.normal + row[:, None] * row
        self.moments = kept * self.moments + row * change_mm
        # As much as half a day of readings with no cycle, so that the first hours cannot invent one.
        prior = np.diag(np.append(np.tile(self._orders**2, 2) * np.pi**2 * self._step_s / DAY_S, 1e-6))
        self.amplitudes_mm = np.linalg.solve(self.normal + prior, self.moments)[:-1]

    def at(self, steps: Array) -> Array:
        return self._waves(steps) @ self.amplitudes_mm

    def _waves(self, steps: Array) -> Array:
        phases = (steps * self._step_s % DAY_S)[:, None] * self._orders * (2 * np.pi / DAY_S)
        return np.hstack([np.sin(phases), np.cos(phases)])
