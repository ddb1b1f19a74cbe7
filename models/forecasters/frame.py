"""The trailing window that the learned forecasters see, in the worker and in training alike."""

from dataclasses import dataclass

import numpy as np

from models.layout import DAY_S, TINY_MM, WINDOW_STEPS, Layout
from models.signal.fbewt import SlidingFbEwt
from models.state import Array, Stateful

RECENT_STEPS = 8


@dataclass(frozen=True)
class Frame:
    """Forecasters predict the change from `position_mm` in units of `scale_mm`, since speeds span decades.

    Displacements are in those terms too. Drivers are in their own units, and NaN until they first report.
    """

    step: int
    position_mm: Array  # (axes,)
    scale_mm: Array  # (axes,)
    direction: Array  # (axes,): 1 or -1, the way that it has moved since its first step
    baseline: Array  # (axes, horizon): the kinematic forecast
    daily_path: Array  # (axes, horizon): what the last days did over the same hours, less the baseline
    repetition: Array  # (axes,): from 0, where changes do not repeat from day to day, to about 1.4
    trend: Array  # (axes, window)
    periodic: Array  # (axes, window)
    filtered: Array  # (axes, window): the UKF's track
    drivers: Array  # (drivers, layout.driver_steps)
    drivers_low: Array  # (drivers, window)
    drivers_high: Array  # (drivers, window)


class Window(Stateful):
    """A station's last steps, with their FB-EWT. Its channels are the axes, then the drivers."""

    def __init__(self, layout: Layout):
        axes = len(layout.axes)
        self._horizon = layout.horizon
        day_steps, uneven = divmod(DAY_S, layout.step_s)
        self._day_steps = day_steps if 3 <= day_steps <= WINDOW_STEPS // 2 and not uneven else 0
        self.step: int | None = None
        self.first_mm = np.zeros(axes)
        self.started = np.zeros(axes + len(layout.drivers), bool)
        self.decomposition = SlidingFbEwt(len(self.started), WINDOW_STEPS)
        self.filtered_mm = np.zeros((axes, WINDOW_STEPS))

    def update(self, step: int, clean_mm: Array, filtered_mm: Array, drivers: Array) -> None:
        """Steps since the last are bridged by a straight line, both of whose ends are now in the past."""
        axes = len(clean_mm)
        newest = np.concatenate([clean_mm, drivers[:, -1]])
        for channel in np.flatnonzero(~self.started & ~np.isnan(newest)):
            self.started[channel] = True
            self.decomposition.fill(int(channel), newest[channel])
            if channel < axes:
                self.filtered_mm[channel] = filtered_mm[channel]
                self.first_mm[channel] = newest[channel]
        elapsed = 1 if self.step is None else step - self.step
        added = min(elapsed, WINDOW_STEPS)
        shares = np.arange(elapsed - added + 1, elapsed + 1) / elapsed
        bridged = _bridge(self.decomposition.window[:axes, -1], clean_mm, shares)
        for values in np.vstack([bridged, drivers[:, -added:]]).T:
            self.decomposition.update(np.where(np.isnan(values), self.decomposition.window[:, -1], values))
        track = _bridge(self.filtered_mm[:, -1], filtered_mm, shares)
        self.filtered_mm = np.hstack([self.filtered_mm[:, added:], track])
        self.step = step

    def frame(self, step: int, drivers: Array, resolution_mm: Array, kinematic_mm: Array) -> Frame:
        """`kinematic_mm` is NaN for an axis with no forecast."""
        axes = len(self.filtered_mm)
        window, low = self.decomposition.window, self.decomposition.trend()
        high = window - low
        position = window[:axes, -1:].copy()
        changes = abs(np.diff(window[:axes]))
        # Recent speed and noise; the whole window's keeps a calm spell from shrinking the scale to nothing.
        scale = (changes[:, -RECENT_STEPS:].mean(axis=1) + changes.mean(axis=1) / 4 + resolution_mm / 4)[:, None]
        unknown = np.where(self.started[axes:, None], 0.0, np.nan)
        baseline = np.nan_to_num((kinematic_mm - position) / scale)
        daily_path, repetition = np.zeros_like(baseline), np.zeros(axes)
        if self._day_steps:
            path_mm, repetition = self._last_days(window[:axes])
            daily_path = path_mm / scale - baseline
        return Frame(
            step=step,
            position_mm=position[:, 0],
            scale_mm=scale[:, 0],
            direction=np.where(position[:, 0] < self.first_mm, -1.0, 1.0),
            baseline=baseline,
            daily_path=daily_path,
            repetition=repetition,
            trend=(low[:axes] - position) / scale,
            periodic=high[:axes] / scale,
            filtered=(self.filtered_mm - position) / scale,
            drivers=drivers,
            drivers_low=low[axes:] + unknown,
            drivers_high=high[axes:] + unknown,
        )

    def _last_days(self, window_mm: Array) -> tuple[Array, Array]:
        day, changes_mm = self._day_steps, np.diff(window_mm)
        days = min(4, changes_mm.shape[1] // day)
        mean_day_mm = changes_mm[:, -days * day :].reshape(len(window_mm), days, day).mean(axis=1)
        unlike = abs(changes_mm[:, day:] - changes_mm[:, :-day]).mean(axis=1) / (abs(changes_mm).mean(axis=1) + TINY_MM)
        return mean_day_mm[:, np.arange(self._horizon) % day].cumsum(axis=1), np.maximum(np.sqrt(2) - unlike, 0)


def _bridge(last: Array, newest: Array, shares: Array) -> Array:
    return last[:, None] + np.where(np.isnan(newest), 0.0, newest - last)[:, None] * shares
