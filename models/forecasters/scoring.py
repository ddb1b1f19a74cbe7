"""Forecasts waiting for their outcomes, and weights from how they fared."""

import numpy as np

from models.layout import TINY_MM
from models.state import Array, Stateful


class Pending(Stateful):
    """What was issued at each of the last `horizon` steps."""

    def __init__(self, horizon: int, shape: tuple[int, ...]):
        self.origins = np.full(horizon, np.iinfo(np.int64).min)
        self.issued = np.zeros((horizon, *shape))
        self._leads = np.arange(1, horizon + 1)

    def keep(self, step: int, issued: Array) -> None:
        slot = step % len(self.origins)
        self.origins[slot] = step
        self.issued[slot] = issued

    def due(self, step: int) -> tuple[Array, Array]:
        """The indices of the leads at which `step` was forecast, and the slot of `issued` for each."""
        origins = step - self._leads
        slots = origins % len(self.origins)
        (leads,) = (self.origins[slots] == origins).nonzero()
        return leads, slots[leads]


def weights_from(errors: Array, sharpness: float) -> Array:
    """Weights along the last axis, in proportion to error ** -sharpness."""
    errors = errors + TINY_MM
    weights = (errors.min(axis=-1, keepdims=True) / errors) ** sharpness
    return weights / weights.sum(axis=-1, keepdims=True)
