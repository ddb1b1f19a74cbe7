"""The forecaster that needs no training: a bank of damped-speed Kalman filters, weighted by recent error."""

from itertools import product

import numpy as np

from models.forecasters.daily_cycle import DailyCycle
from models.forecasters.scoring import Pending
from models.layout import TINY_MM
from models.state import Array, Stateful

# Variances per step, in units of the reading's, so that the grid suits any instrument.
LEVEL_NOISE = (0.01, 0.3, 10.0)
SPEED_NOISE = (1e-6, 1e-4, 1e-2, 1.0, 30.0)
DAMPING = (0.6, 0.9, 0.97, 1.0)
# A filter is weighted by its error at all leads lately, and at each lead in the long run.
ERROR_MEMORY_STEPS = np.array([20, 100])[:, None, None]
RECENT_SHARPNESS = 8.0
LONG_SHARPNESS = 10.0


class Kinematic(Stateful):
    """One axis. Where steps are shorter than a day, every filter has a twin that takes out the daily cycle."""

    def __init__(self, step_s: int, horizon: int):
        self.cycle = DailyCycle(step_s)
        grid = np.array(list(product(LEVEL_NOISE, SPEED_NOISE, DAMPING, range(1 + self.cycle.is_resolved))))
        self._level_noise, self._speed_noise, self._damping, self._cyclic = grid.T
        # How far a unit of speed carries each filter by each lead.
        self._reach = np.cumsum(self._damping ** np.arange(1, horizon + 1)[:, None], axis=0)
        size = len(grid)
        self.step: int | None = None
        self.value_mm = 0.0
        self.level_mm = np.zeros(size)
        self.speed_mm = np.zeros(size)
        # The covariance's three entries: level, cross and speed.
        self.covariance = np.array([[1.0], [0.0], [0.1]]).repeat(size, axis=1)
        self.past_states = Pending(horizon, (2, size))
        self.past_cycles = Pending(horizon, (horizon,))
        self.errors_mm = np.zeros((2, horizon, size))

    def update(self, step: int, value_mm: float) -> Array:
        """Take a step's value and return the forecast for each lead."""
        if self.cycle.is_resolved and self.step == step - 1:
            self.cycle.learn(step, value_mm - self.value_mm)
        cycle_mm = self.cycle.at(step + np.arange(len(self._reach) + 1))
        if self.step is None:
            self.level_mm += value_mm
        else:
            self._score(step, value_mm)
            self._filter(step - self.step, value_mm - cycle_mm[0] * self._cyclic)
        self.step, self.value_mm = step, value_mm
        self.past_states.keep(step, np.array([self.level_mm, self.speed_mm]))
        self.past_cycles.keep(step, cycle_mm[1:])
        return self._weighted(self.level_mm + self._reach * self.speed_mm + cycle_mm[1:, None] * self._cyclic)

    def forecast(self, step: int) -> Array:
        """For the leads after `step`, with no value since the last update."""
        assert self.step is not None
        kept, reach = self._decay(step - self.step)
        cycle_mm = self.cycle.at(step + 1 + np.arange(len(self._reach)))[:, None] * self._cyclic
        return self._weighted(self.level_mm + (reach + kept * self._reach) * self.speed_mm + cycle_mm)

    def _weighted(self, forecasts: Array) -> Array:
        recent, long = np.log(self.errors_mm + TINY_MM)
        merit = -RECENT_SHARPNESS * recent.mean(axis=0) - LONG_SHARPNESS * long
        weights = np.exp(merit - merit.max(axis=1, keepdims=True))
        return (weights * forecasts).sum(axis=1) / weights.sum(axis=1)

    def _score(self, step: int, value_mm: float) -> None:
        leads, slots = self.past_states.due(step)
        states, cycle_mm = self.past_states.issued[slots], self.past_cycles.issued[slots, leads]
        forecasts = states[:, 0] + self._reach[leads] * states[:, 1] + cycle_mm[:, None] * self._cyclic
        self.errors_mm[:, leads] += (abs(forecasts - value_mm) - self.errors_mm[:, leads]) / ERROR_MEMORY_STEPS

    def _decay(self, steps: int) -> tuple[Array, Array]:
        """How much of each filter's speed is left after that many steps, and how far a unit of it has carried."""
        kept = self._damping**steps
        damped = self._damping < 1
        reach = np.where(damped, (self._damping - self._damping * kept) / np.where(damped, 1 - self._damping, 1), steps)
        return kept, reach

    def _filter(self, steps: int, value_mm: Array) -> None:
        kept, reach = self._decay(steps)
        level, cross, speed = self.covariance
        wander = self._speed_noise * steps
        level = level + 2 * reach * cross + reach**2 * (speed + wander / 3) + self._level_noise * steps
        cross = kept * (cross + reach * speed) + reach * wander / 2
        speed = kept**2 * speed + wander
        predicted_mm = self.level_mm + reach * self.speed_mm
        surprise_mm = (value_mm - predicted_mm) / (level + 1)
        self.level_mm = predicted_mm + level * surprise_mm
        self.speed_mm = kept * self.speed_mm + cross * surprise_mm
        self.covariance = np.array([level / (level + 1), cross / (level + 1), speed - cross**2 / (level + 1)])
