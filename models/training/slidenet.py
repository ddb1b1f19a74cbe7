"""EoML-SlideNet in torch, for one axis. Its two blocks are trained together, on their sum."""

import numpy as np
import torch
from torch import Tensor, nn

from models.forecasters.layers import Weights
from models.forecasters.slidenet import HARMONICS, PERIODIC_ORDER, RESIDUAL_STEPS, SEASON_SLOTS, season_slots, selected
from models.layout import WINDOW_STEPS, Layout
from models.state import Array
from models.training import dble_lv
from models.training.examples import Examples
from models.training.layers import TwoLayers, exported, zeroed

PARAMETER_BUDGET = 7_050
FOURIER_FEATURES = 4
TREND_ORDER = 4
WIDEST = 32
# An upper bound on one axis's parameters outside the hidden layer, the output's bias aside.
_OTHER_PARAMETERS = 50


def _normalised_time(horizon: int) -> Tensor:
    """Tau: from -1 at the window's start to 1 at the horizon. On the record's clock it would leave its range."""
    return torch.linspace(-1, 1, WINDOW_STEPS + horizon, dtype=torch.float64)


class RrxTrend(nn.Module):
    """Random Fourier features + exponential smoothing with autoregression + a linear term in the drivers."""

    def __init__(self, horizon: int, features: int):
        super().__init__()
        angles = _normalised_time(horizon)[WINDOW_STEPS - 1 :, None] * 3 * torch.randn(FOURIER_FEATURES)
        waves = (2 / FOURIER_FEATURES) ** 0.5 * torch.cat([angles.cos(), angles.sin()], dim=1)
        # The forecast is a change, so every branch starts from zero at the origin.
        self.waves = (waves[1:] - waves[0]) * 4
        self.leads = torch.arange(1, horizon + 1, dtype=torch.float64) / 4
        self.fourier = nn.Parameter(torch.zeros(2 * FOURIER_FEATURES))
        self.smoothing = nn.Parameter(torch.tensor(-1.5))
        # These give persistence.
        self.autoregression = nn.Parameter(torch.eye(TREND_ORDER)[-1].clone())
        self.exogenous = nn.Parameter(torch.zeros(features))

    def forward(self, trend: Tensor, drivers: Tensor) -> Tensor:
        exogenous = (drivers @ self.exogenous)[:, None] * self.leads
        return self.waves @ self.fourier + self.smoothed_autoregression(trend) + exogenous

    def smoothed_autoregression(self, trend: Tensor) -> Tensor:
        alpha = torch.sigmoid(self.smoothing)
        start = WINDOW_STEPS - TREND_ORDER
        # The smoothing recursion, summed in closed form up to the first step that the autoregression needs.
        decay = (1 - alpha) ** torch.arange(start - 1, -1, -1)
        level = alpha * trend[:, :start] @ decay + (1 - alpha) ** start * trend[:, 0]
        values, departures = list(trend[:, start:].T), []
        for index in range(TREND_ORDER + len(self.leads) - 1):
            level = alpha * values[index] + (1 - alpha) * level
            departures.append(values[index] - level)
            if index >= TREND_ORDER - 1:
                values.append(level + torch.stack(departures[-TREND_ORDER:], dim=1) @ self.autoregression)
        return torch.stack(values[TREND_ORDER:], dim=1)

    def export(self) -> Weights:
        return exported(
            {
                "fourier_curve": self.waves @ self.fourier,
                "smoothed_autoregression": self.smoothed_autoregression(torch.eye(WINDOW_STEPS, dtype=torch.float64)),
                "exogenous": self.exogenous[:, None] * self.leads,
            }
        )


class LiFftPeriodic(nn.Module):
    """A statistical baseline (TinyStats), and an MLP on its residual, the residual's harmonics and the drivers."""

    def __init__(self, horizon: int, features: int, hidden: int):
        super().__init__()
        self.time = _normalised_time(horizon)
        self.level = nn.Parameter(torch.tensor(0.0))
        self.slope = nn.Parameter(torch.tensor(0.0))
        self.season = nn.Parameter(torch.zeros(SEASON_SLOTS))
        self.autoregression = nn.Parameter(0.8 * torch.eye(PERIODIC_ORDER)[-1])
        self.correction = TwoLayers(RESIDUAL_STEPS + 3 * HARMONICS + features, hidden, horizon, dropout=0.1)
        zeroed(self.correction.second)

    def forward(self, periodic: Tensor, drivers: Tensor, slots: Tensor) -> Tensor:
        calendar = self.level + self.slope * self.time + self.season[slots]
        lags = periodic[:, :-1].unfold(1, PERIODIC_ORDER, 1)
        residual = periodic[:, PERIODIC_ORDER:] - lags @ self.autoregression - calendar[:, PERIODIC_ORDER:WINDOW_STEPS]
        features = torch.cat([residual[:, -RESIDUAL_STEPS:], _harmonics(residual), drivers], dim=1)
        baseline = self.baseline(periodic[:, -PERIODIC_ORDER:], calendar[:, WINDOW_STEPS:])
        return baseline + self.correction(features.asinh())

    def baseline(self, lags: Tensor, calendar: Tensor) -> Tensor:
        values = list(lags.T)
        for term in calendar.T:
            values.append(term + torch.stack(values[-PERIODIC_ORDER:], dim=1) @ self.autoregression)
        return torch.stack(values[PERIODIC_ORDER:], dim=1)

    def export(self) -> Weights:
        impulses = torch.eye(PERIODIC_ORDER + len(self.time) - WINDOW_STEPS, dtype=torch.float64)
        responses = self.baseline(impulses[:, :PERIODIC_ORDER], impulses[:, PERIODIC_ORDER:])
        return exported(
            {
                "level_and_slope": self.level + self.slope * self.time,
                "season": self.season,
                "autoregression": self.autoregression,
                "from_lags": responses[:PERIODIC_ORDER],
                "from_calendar": responses[PERIODIC_ORDER:],
                **self.correction.state_dict(prefix="correction."),
            }
        )


def _harmonics(residual: Tensor) -> Tensor:
    spectrum = torch.fft.rfft(residual.detach())[:, 1:] * (2 / residual.shape[1])
    strongest = torch.argsort(-spectrum.abs(), dim=1, stable=True)[:, :HARMONICS]
    found = spectrum.gather(1, strongest)
    return torch.cat([found.real, found.imag, found.abs().tanh() * (strongest + 1) / spectrum.shape[1]], dim=1)


class SlideNet(nn.Module):
    """Selects its drivers from `training` when it is built. A station's axes share the parameter budget."""

    def __init__(self, layout: Layout, axis: int, training: Examples):
        super().__init__()
        self.layout, self.axis = layout, axis
        trend_target, periodic_target = _band_targets(training, axis, layout.horizon)
        low = dble_lv.select(training.stacked("drivers_low"), trend_target, dble_lv.TREND_PENALTY)
        high = dble_lv.select(training.stacked("drivers_high"), periodic_target, dble_lv.PERIODIC_PENALTY)
        self.selection = low.weights("low") | high.weights("high")
        spare = PARAMETER_BUDGET // len(layout.axes) - _OTHER_PARAMETERS - layout.horizon
        hidden = min(WIDEST, spare // (RESIDUAL_STEPS + 3 * HARMONICS + len(high.lag) + 1 + layout.horizon))
        self.trend = RrxTrend(layout.horizon, len(low.lag))
        self.periodic = LiFftPeriodic(layout.horizon, len(high.lag), hidden)
        self.double()

    def inputs(self, examples: Examples) -> list[Array]:
        return [
            examples.stacked("trend")[:, self.axis],
            selected(examples.stacked("drivers_low"), self.selection, "low"),
            examples.stacked("periodic")[:, self.axis],
            selected(examples.stacked("drivers_high"), self.selection, "high"),
            np.array([season_slots(self.layout, frame.step) for frame in examples.frames]),
        ]

    def forward(self, trend: Tensor, low: Tensor, periodic: Tensor, high: Tensor, slots: Tensor) -> Tensor:
        return (self.trend(trend, low) + self.periodic(periodic, high, slots))[:, None]

    def export(self) -> Weights:
        return self.selection | self.trend.export() | self.periodic.export()


def _band_targets(examples: Examples, axis: int, horizon: int) -> tuple[Array, Array]:
    """For DBLE-LV: the trend's change over the horizon, and the next periodic value.

    Each comes from the trailing window that ends at its own time. arcsinh keeps one onset from deciding the choice.
    """
    by_step = {frame.step: frame for frame in examples.frames}
    trend, periodic = np.full((2, len(examples.frames)), np.nan)
    for index, frame in enumerate(examples.frames):
        scale_mm = frame.scale_mm[axis]
        if later := by_step.get(frame.step + horizon):
            later_mm = later.position_mm[axis] + later.trend[axis, -1] * later.scale_mm[axis]
            trend[index] = (later_mm - frame.position_mm[axis]) / scale_mm - frame.trend[axis, -1]
        if following := by_step.get(frame.step + 1):
            periodic[index] = following.periodic[axis, -1] * following.scale_mm[axis] / scale_mm
    return np.arcsinh(trend), np.arcsinh(periodic)
