"""An unscented Kalman filter for one measured value."""

from collections.abc import Callable

import numpy as np

from models.state import Array, Stateful


class UnscentedFilter(Stateful):
    """The symmetric sigma points of Julier and Uhlmann with kappa = 3 - n, for additive noise.

    `move` and `observe` take all sigma points at once, one per row.
    """

    def __init__(self, mean: Array, covariance: Array):
        self.mean = mean
        self.covariance = covariance
        size = len(mean)
        self._spread = np.sqrt(3.0) * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
        self._weights = np.array([1 - size / 3, *[1 / 6] * (2 * size)])

    def predict(self, move: Callable[[Array], Array], process_covariance: Array) -> None:
        moved = move(self.mean + self._offsets())
        self.mean = self._weights @ moved
        apart = moved - self.mean
        self.covariance = (apart.T * self._weights) @ apart + process_covariance

    def expect(self, observe: Callable[[Array], Array], noise_variance: float) -> tuple[float, float, Array]:
        """The next measurement's mean and variance, and the gain that would apply to it."""
        offsets = self._offsets()
        seen = observe(self.mean + offsets)
        expected = self._weights @ seen
        weighted = self._weights * (seen - expected)
        variance = weighted @ (seen - expected) + noise_variance
        return float(expected), float(variance), weighted @ offsets / variance

    def correct(self, innovation: float, variance: float, gain: Array) -> None:
        self.mean = self.mean + gain * innovation
        self.covariance = self.covariance - variance * gain[:, None] * gain

    def _offsets(self) -> Array:
        return self._spread @ np.linalg.cholesky(self.covariance).T
