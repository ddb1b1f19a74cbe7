"""EoML-SlideNet's forward pass: RRX_Trend on the FB-EWT trend plus LiFFT_Periodic on the rest.

Training folds each linear recursion (exponential smoothing, autoregression) into one matrix over the window, so
here they are single products. `models.training.slidenet` has them as the paper writes them.
"""

import numpy as np

from models.forecasters.frame import Frame
from models.forecasters.layers import Weights, standardised, two_layers
from models.layout import DAY_S, WINDOW_STEPS, Layout
from models.state import Array

HARMONICS = 6
RESIDUAL_STEPS = 24
PERIODIC_ORDER = 3
SEASON_SLOTS = 7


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
        slots = season_slots(self.layout, frame.step)
        return np.array(
            [
                _trend(weights, frame.trend[axis], frame.drivers_low)
                + _periodic(weights, frame.periodic[axis], frame.drivers_high, slots)
                for axis, weights in enumerate(self.axes)
            ]
        )


def _trend(weights: Weights, trend: Array, drivers: Array) -> Array:
    exogenous = selected(drivers, weights, "low") @ weights["exogenous"]
    return weights["fourier_curve"] + trend @ weights["smoothed_autoregression"] + exogenous


def _periodic(weights: Weights, periodic: Array, drivers: Array, slots: Array) -> Array:
    calendar = weights["level_and_slope"] + weights["season"][slots]
    lagged = periodic[-PERIODIC_ORDER:] @ weights["from_lags"]
    baseline = lagged + calendar[WINDOW_STEPS:] @ weights["from_calendar"]
    fitted = np.correlate(periodic[:-1], weights["autoregression"]) + calendar[PERIODIC_ORDER:WINDOW_STEPS]
    residual = periodic[PERIODIC_ORDER:] - fitted
    features = np.concatenate([residual[-RESIDUAL_STEPS:], harmonics(residual), selected(drivers, weights, "high")])
    return baseline + two_layers(weights, "correction", np.arcsinh(features))
