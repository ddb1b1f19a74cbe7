"""The trailing window that the learned forecasters see, in the worker and in training alike."""

from dataclasses import dataclass

import numpy as np

from models.layout import WINDOW_STEPS, Layout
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
        self.step: int | None = None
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
        elapsed = 1 if self.step is None else step - self.step
        added = min(elapsed, WINDOW_STEPS)
        shares = np.arange(elapsed - added + 1, elapsed + 1) / elapsed
        bridged = _bridge(self.decomposition.window[:axes, -1], clean_mm, shares)
        for values in np.vstack([bridged, drivers[:, -added:]]).T:
            self.decomposition.update(np.where(np.isnan(values), self.decomposition.window[:, -1], values))
        track = _bridge(self.filtered_mm[:, -1], filtered_mm, shares)
        self.filtered_mm = np.hstack([self.filtered_mm[:, added:], track])
        self.step = step

    def frame(self, step: int, drivers: Array, resolution_mm: Array) -> Frame:
        axes = len(self.filtered_mm)
        window, low = self.decomposition.window, self.decomposition.trend()
        high = window - low
        position = window[:axes, -1:].copy()
        changes = abs(np.diff(window[:axes]))
        # Recent speed and noise; the whole window's keeps a calm spell from shrinking the scale to nothing.
        scale = (changes[:, -RECENT_STEPS:].mean(axis=1) + changes.mean(axis=1) / 4 + resolution_mm / 4)[:, None]
        unknown = np.where(self.started[axes:, None], 0.0, np.nan)
        return Frame(
            step=step,
            position_mm=position[:, 0],
            scale_mm=scale[:, 0],
            trend=(low[:axes] - position) / scale,
            periodic=high[:axes] / scale,
            filtered=(self.filtered_mm - position) / scale,
            drivers=drivers,
            drivers_low=low[axes:] + unknown,
            drivers_high=high[axes:] + unknown,
        )


def _bridge(last: Array, newest: Array, shares: Array) -> Array:
    return last[:, None] + np.where(np.isnan(newest), 0.0, newest - last)[:, None] * shares
