"""Readings at any spacing, gathered into steps. Step number n covers ((n - 1) * step, n * step] since 1970."""

import math

import numpy as np

from models.state import Array, Stateful


def step_number(time_s: float, step_s: int) -> int:
    return math.ceil(time_s / step_s)


class OpenStep(Stateful):
    """The running mean of the step that a station is in. NaN stands for no value."""

    def __init__(self, shape: tuple[int, ...]):
        self.number: int | None = None
        self.sums = np.zeros(shape)
        self.counts = np.zeros(shape)

    def add(self, number: int, values: Array) -> None:
        self.number = number
        present = ~np.isnan(values)
        self.sums += np.where(present, values, 0.0)
        self.counts += present

    def close(self) -> Array:
        means = self.sums / np.where(self.counts > 0, self.counts, np.nan)
        self.number = None
        self.sums.fill(0.0)
        self.counts.fill(0.0)
        return means


class DriverHistory(Stateful):
    """A driver's last steps: sums for rain and snowmelt, means for the rest."""

    def __init__(self, length: int, summed: bool):
        self._summed = summed
        self.newest: int | None = None
        # Rings, indexed by step number.
        self.sums = np.zeros(length)
        self.counts = np.zeros(length, np.uint32)

    def add(self, number: int, value: float) -> None:
        length = len(self.sums)
        if self.newest is not None and number > self.newest:
            stale = np.arange(max(self.newest + 1, number - length + 1), number + 1) % length
            self.sums[stale] = self.counts[stale] = 0
        self.newest = number
        self.sums[number % length] += value
        self.counts[number % length] += 1

    def retract(self, amount: float) -> None:
        """Take back some of the newest step's sum."""
        if self.newest is not None:
            slot = self.newest % len(self.sums)
            self.sums[slot] = max(0.0, self.sums[slot] - amount)

    def ending_at(self, number: int, steps: int) -> Array:
        """The steps up to `number`. One with no reading is dry, or repeats the last level among them, or is NaN."""
        if self.newest is None:
            return np.zeros(steps) if self._summed else np.full(steps, np.nan)
        numbers = np.arange(number - steps + 1, number + 1)
        slots = numbers % len(self.sums)
        known = (self.counts[slots] > 0) & (numbers <= self.newest) & (numbers > self.newest - len(self.sums))
        if self._summed:
            return np.where(known, self.sums[slots], 0.0)
        levels = self.sums[slots] / np.where(known, self.counts[slots], np.nan)
        return levels[np.maximum.accumulate(np.where(known, np.arange(steps), 0))]
