"""EoML-SlideNet's forward pass: RRX_Trend on the FB-EWT trend and LiFFT_Periodic on the rest, beside a skip.

Training folds each linear recursion (exponential smoothing, autoregression) into one matrix over the window, so
here they are single products. `models.training.slidenet` has them as the paper writes them.
"""

import numpy as np

from models.forecasters.frame import Frame
from models.forecasters.layers import Weights, gelu, linear, standardised
from models.forecasters.shapes import shapes, summary
from models.layout import DAY_S, WINDOW_STEPS, Layout
from models.state import Array

HARMONICS = 6
RESIDUAL_STEPS = 24
PERIODIC_ORDER = 3
SEASON_SLOTS = 7
MOST_DRIVERS = 10
# The points of the trend that the MLP sees, counted back from the newest.
TREND_POINTS = [-1, -2, -4, -8, -16, -32, -64, -96]
LINEAR_INPUTS = 1 + 3 + PERIODIC_ORDER + MOST_DRIVERS


def season_slots(layout: Layout, step: int) -> Array:
    """The one-hot index for the window and the horizon: the day of the week, or a seventh of the day."""
    period_s = DAY_S if layout.step_s * SEASON_SLOTS <= DAY_S else SEASON_SLOTS * DAY_S
    times_s = (step + np.arange(1 - WINDOW_STEPS, layout.horizon + 1)) * layout.step_s
    return times_s % period_s * SEASON_SLOTS // period_s


def selected(bands: Array, weights: Weights, name: str) -> Array:
    """The lagged drivers that DBLE-LV chose for one band."""
    values = bands[..., weights[f"{name}.driver"], -1 - weights[f"{name}.lag"]]
    return standardised(values, weights[f"{name}.mean"], weights[f"{name}.spread"])


def harmonics(residual: Array) -> Array:
    """The strongest harmonics' amplitude and phase, as a cosine and a sine part, and their frequency."""
    spectrum = np.fft.rfft(residual)[1:] * (2 / len(residual))
    strongest = np.argsort(-abs(spectrum), kind="stable")[:HARMONICS]
    found = spectrum[strongest]
    return np.concatenate([found.real, found.imag, np.tanh(abs(found)) * (strongest + 1) / len(spectrum)])


class SlideNet:
    def __init__(self, layout: Layout, axes: list[Weights]):
        self.layout = layout
        self.axes = axes

    def __call__(self, frame: Frame) -> Array:
        """The scaled change, (axes, horizon)."""
        slots, curves, summaries = season_slots(self.layout, frame.step), shapes(frame), summary(frame)
        changes = []
        for axis, weights in enumerate(self.axes):
            trend, periodic, direction = frame.trend[axis], frame.periodic[axis], frame.direction[axis]
            tiny_stats, residual = _tiny_stats(weights, periodic, slots)
            linear_parts = _trend(weights, trend, frame.drivers_low) + tiny_stats
            residual = direction * residual
            own = np.concatenate([residual[-RESIDUAL_STEPS:], harmonics(residual), direction * trend[TREND_POINTS]])
            hidden = linear(weights, "hidden", np.concatenate([np.arcsinh(own), summaries[axis]]))
            hidden += weights["from_drivers"] @ selected(frame.drivers_high, weights, "high")
            correction = linear(weights, "output", gelu(hidden)) @ curves[axis]
            changes.append(weights["skip"] * frame.baseline[axis] + linear_parts + correction)
        return np.array(changes)

    def linear_inputs(self, frame: Frame, axis: int) -> Array:
        """What the linear parts work from: a constant, the trend's speeds, the periodic lags and the drivers."""
        trend, drivers = frame.trend[axis], selected(frame.drivers_low, self.axes[axis], "low")
        speeds = (trend[-1] - trend[[-3, -9, -33]]) / [2, 8, 32]
        own = np.arcsinh(np.concatenate([speeds, frame.periodic[axis, -PERIODIC_ORDER:]]))
        return np.concatenate([[1.0], own, np.arcsinh(drivers), np.zeros(MOST_DRIVERS - len(drivers))])


def _trend(weights: Weights, trend: Array, drivers: Array) -> Array:
    exogenous = selected(drivers, weights, "low") @ weights["exogenous"]
    return weights["fourier_curve"] + trend @ weights["smoothed_autoregression"] + exogenous


def _tiny_stats(weights: Weights, periodic: Array, slots: Array) -> tuple[Array, Array]:
    """The periodic part's statistical forecast, and what it leaves unexplained in the window."""
    calendar = weights["level_and_slope"] + weights["season"][slots]
    forecast = periodic[-PERIODIC_ORDER:] @ weights["from_lags"] + calendar[WINDOW_STEPS:] @ weights["from_calendar"]
    fitted = np.correlate(periodic[:-1], weights["autoregression"]) + calendar[PERIODIC_ORDER:WINDOW_STEPS]
    return forecast, periodic[PERIODIC_ORDER:] - fitted
