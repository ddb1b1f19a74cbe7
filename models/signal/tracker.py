"""Follows one axis with the UKF, learning its noise and judging each reading against the prediction."""

import math
from dataclasses import dataclass

import numpy as np

from models.layout import DAY_S
from models.signal.cadence import Cadence, Resolution
from models.signal.ukf import UnscentedFilter
from models.state import Array, Stateful

SUSPECT_Z = 5.0
WARM_UP_READINGS = 8
NOISE_MEMORY_READINGS = 60
# The Gauss-Markov term has the white noise's variance and forgets over this many usual intervals.
CORRELATION_INTERVALS = 4.0
# After a gap this long the old speed says nothing, and its variance would swamp the covariance's precision.
RESTART_INTERVALS = 300.0
LOG_AGILITY_RANGE = (math.log(1e-5), math.log(10.0))
_UNKNOWN = 1e4


def motion(intervals: float, agility: float) -> tuple[Array, Array]:
    """Transition and process covariance for (displacement, rate, Gauss-Markov noise).

    Time is counted in usual intervals and variance in units of the white noise's, so that one model serves any
    instrument at any sampling rate. `agility` is the variance that the rate gains in one interval.
    """
    kept = math.exp(-intervals / CORRELATION_INTERVALS)
    cross = agility * intervals**2 / 2
    transition = np.array([[1.0, intervals, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, kept]])
    process = np.array(
        [[agility * intervals**3 / 3, cross, 0.0], [cross, agility * intervals, 0.0], [0.0, 0.0, 1 - kept**2]]
    )
    return transition, process


def observe(states: Array) -> Array:
    return states[:, 0] + states[:, 2]


@dataclass(frozen=True)
class Estimate:
    filtered_mm: float
    speed_mm_per_day: float
    # The reading itself, or the prediction where the reading is held back as a possible spike.
    clean_mm: float
    expected_mm: float | None = None
    # None while the noise is still unknown, and after a long gap.
    z: float | None = None
    # Why the reading is suspect: "outlier" for the first that is far off, "departure" when the next is too.
    doubt: str | None = None


class AxisTracker(Stateful):
    """One far-off reading is held back. If the next is off on the same side, the track follows them."""

    def __init__(self) -> None:
        self.filter = UnscentedFilter(np.zeros(3), np.eye(3))
        self.cadence = Cadence()
        self.resolution = Resolution()
        self.interval_s = 0.0
        self.noise_variance_mm2 = 0.0
        self.noise_samples = 0
        self.log_agility = math.log(1e-2)
        self.previous_z = 0.0
        # Far-off readings in a row, signed by their side.
        self.far_run = 0

    def update(self, time_s: float, reading_mm: float) -> Estimate:
        previous_s = self.cadence.newest_s
        self.cadence.update(time_s)
        self.resolution.update(reading_mm)
        if previous_s is None:
            return self._restart(reading_mm)
        self._count_time_in(self.cadence.usual_interval_s)
        intervals = (time_s - previous_s) / self.interval_s
        if intervals > RESTART_INTERVALS or not self._is_precise():
            return self._restart(reading_mm)

        transition, process = motion(intervals, math.exp(self.log_agility))
        self.filter.predict(lambda states: states @ transition.T, process)
        expected_mm, variance, gain = self.filter.expect(observe, 1.0)
        innovation_mm = reading_mm - expected_mm
        floor_mm2 = self.resolution.mm**2 / 4
        z = innovation_mm / math.sqrt(variance * max(self.noise_variance_mm2, floor_mm2))
        judged = self.noise_samples >= WARM_UP_READINGS
        self._learn_noise(innovation_mm**2 / variance, floor_mm2, judged)

        if not judged or abs(z) <= SUSPECT_Z:
            self.far_run = 0
            self.filter.correct(innovation_mm, variance, gain)
            if judged:
                self._learn_agility(z)
            return self._estimate(reading_mm, expected_mm, z if judged else None)

        side = 1 if z > 0 else -1
        first = self.far_run in (0, -side)
        self.far_run = self.far_run + side if self.far_run * side > 0 else side
        if first:
            return self._estimate(expected_mm, expected_mm, z, "outlier")
        self._follow(innovation_mm, intervals)
        return self._estimate(reading_mm, expected_mm, z, "departure")

    def expected_at(self, time_s: float) -> float | None:
        """Without a reading. The rate is followed for two intervals at most, since it says little of a long gap."""
        if self.cadence.newest_s is None:
            return None
        displacement_mm, rate, _ = self.filter.mean.tolist()
        return displacement_mm + rate * min(2.0, (time_s - self.cadence.newest_s) / (self.interval_s or math.inf))

    def _restart(self, reading_mm: float) -> Estimate:
        self.filter.mean = np.array([reading_mm, 0.0, 0.0])
        self.filter.covariance = np.array([[2.0, 0.0, -1.0], [0.0, _UNKNOWN, 0.0], [-1.0, 0.0, 1.0]])
        self.far_run = 0
        return Estimate(reading_mm, 0.0, reading_mm)

    def _count_time_in(self, interval_s: float) -> None:
        """Restate the rate when the usual interval changes."""
        if self.interval_s and interval_s != self.interval_s:
            stretch = np.array([1.0, interval_s / self.interval_s, 1.0])
            self.filter.mean = self.filter.mean * stretch
            self.filter.covariance = self.filter.covariance * stretch * stretch[:, None]
        self.interval_s = interval_s

    def _is_precise(self) -> bool:
        """Whether the rate's spread still shows in double precision beside the state itself."""
        variance = self.filter.covariance[1, 1]
        return (1e-14 * abs(self.filter.mean[1])) ** 2 + 1e-10 < variance < 100 * _UNKNOWN

    def _learn_noise(self, sample_mm2: float, floor_mm2: float, judged: bool) -> None:
        if judged:
            sample_mm2 = min(sample_mm2, SUSPECT_Z**2 * max(self.noise_variance_mm2, floor_mm2))
        self.noise_samples += 1
        rate = 1 / min(self.noise_samples, NOISE_MEMORY_READINGS)
        self.noise_variance_mm2 += rate * (sample_mm2 - self.noise_variance_mm2)

    def _learn_agility(self, z: float) -> None:
        """Innovations that repeat their sign mean the filter lags; ones that alternate mean it chases noise."""
        z = max(-3.0, min(3.0, z))
        lowest, highest = LOG_AGILITY_RANGE
        self.log_agility = max(lowest, min(highest, self.log_agility + 0.3 * z * self.previous_z - 0.02))
        self.previous_z = z

    def _follow(self, innovation_mm: float, intervals: float) -> None:
        """Two far readings may be an offset, so only the position moves. From the third on, the rate does too."""
        moving = abs(self.far_run) > 2
        self.filter.mean = self.filter.mean + innovation_mm * np.array([1.0, moving / max(intervals, 1.0), 0.0])
        self.filter.covariance = np.array([[2.0, 0.0, -1.0], [0.0, 1.0, 0.0], [-1.0, 0.0, 1.0]])

    def _estimate(self, clean_mm: float, expected_mm: float, z: float | None, doubt: str | None = None) -> Estimate:
        displacement_mm, rate, _ = self.filter.mean.tolist()
        return Estimate(displacement_mm, rate * DAY_S / self.interval_s, clean_mm, expected_mm, z, doubt)
