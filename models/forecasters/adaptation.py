"""SlideNet's linear parts, learning on in the worker."""

import numpy as np

from models.forecasters.scoring import Pending
from models.forecasters.slidenet import LINEAR_INPUTS
from models.state import Array, Stateful

RATE = 0.0015
# Without new evidence the weights return to the trained ones over this many steps.
MEMORY_STEPS = 500


class Adaptation(Stateful):
    """Changes to one axis's linear weights, for each lead, by gradient descent on the Huber loss.

    An error counts only up to the frame's scale, so a spike or a surge teaches no more than any other step.
    """

    def __init__(self, horizon: int):
        self._rates = RATE * np.sqrt(np.arange(1, horizon + 1))[:, None]
        self.weights = np.zeros((horizon, LINEAR_INPUTS))
        self.past_inputs = Pending(horizon, (LINEAR_INPUTS,))
        self.past_forecasts = Pending(horizon, (horizon,))

    def update(self, step: int, value_mm: float, forecast_mm: Array, inputs: Array, scale_mm: float) -> Array:
        """Learn from the forecasts that were due, and return this one as adapted."""
        leads, slots = self.past_inputs.due(step)
        past = self.past_inputs.issued[slots]
        errors = np.clip((value_mm - self.past_forecasts.issued[slots, leads]) / scale_mm, -1, 1)[:, None]
        pull = errors * past / np.sqrt(1 + (past**2).sum(axis=1, keepdims=True))
        self.weights[leads] += self._rates[leads] * pull - self.weights[leads] / MEMORY_STEPS
        adapted_mm = forecast_mm + scale_mm * self.weights @ inputs
        self.past_inputs.keep(step, inputs)
        self.past_forecasts.keep(step, adapted_mm)
        return adapted_mm
