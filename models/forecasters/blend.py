"""One forecast from several, by each member's recent error at each lead."""

import numpy as np

from models.forecasters.scoring import Pending, weights_from
from models.state import Array, Stateful

MEMBERS = ("kinematic", "slidenet", "itransformer")
ERROR_MEMORY_STEPS = 30
SHARPNESS = 6.0
# A member with no record counts as this much worse than the kinematic one, so it has to earn its weight.
NEWCOMER_HANDICAP = 1.1


class Blend(Stateful):
    def __init__(self, horizon: int):
        self.pending = Pending(horizon, (horizon, len(MEMBERS)))
        self.errors_mm = np.zeros((horizon, len(MEMBERS)))

    def forget_learned(self) -> None:
        self.errors_mm[:, 1:] = NEWCOMER_HANDICAP * self.errors_mm[:, :1]
        self.pending.issued[..., 1:] = np.nan

    def update(self, step: int, value_mm: float, members: dict[str, Array]) -> Array:
        leads, slots = self.pending.due(step)
        misses_mm = abs(self.pending.issued[slots, leads] - value_mm)
        misses_mm = np.where(np.isnan(misses_mm), NEWCOMER_HANDICAP * misses_mm[:, :1], misses_mm)
        self.errors_mm[leads] += (misses_mm - self.errors_mm[leads]) / ERROR_MEMORY_STEPS

        forecasts = np.full(self.errors_mm.shape, np.nan)
        present = [MEMBERS.index(name) for name in members]
        forecasts[:, present] = np.array(list(members.values())).T
        self.pending.keep(step, forecasts)
        return (weights_from(self.errors_mm[:, present], SHARPNESS) * forecasts[:, present]).sum(axis=1)
