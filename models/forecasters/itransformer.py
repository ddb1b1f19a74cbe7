"""PDM-iTransformer's inputs and forward pass: past decomposable mixing, then attention across variate tokens."""

from functools import cache
from itertools import count, takewhile

import numpy as np

from models.forecasters.frame import Frame
from models.forecasters.layers import Weights, layer_norm, linear, standardised, two_layers
from models.forecasters.shapes import shapes, summary
from models.layout import DRIVER_KINDS, RAIN_MEMORY_DAYS, WINDOW_STEPS, Layout
from models.state import Array

SCALE_LENGTHS = tuple(WINDOW_STEPS >> halvings for halvings in range(4))
TREND_KERNEL = 25
# Lets a few steps of training open a token that starts shut out.
AFFINITY_GAIN = 20
# What a token stands for. Weights go by role, so that they suit a site with other drivers.
ROLES = ("axis", *DRIVER_KINDS, *(f"rain/{days}" for days in range(1, RAIN_MEMORY_DAYS + 1)), "rain/flag")


@cache
def scale_operators() -> list[tuple[Array, Array]]:
    """For each scale, the matrices that take a window to its seasonal part and to its moving-average trend."""
    operators = []
    for length in SCALE_LENGTHS:
        factor = WINDOW_STEPS // length
        pool = np.eye(length).repeat(factor, axis=0) / factor
        neighbours = np.clip(np.arange(length)[:, None] + np.arange(TREND_KERNEL) - TREND_KERNEL // 2, 0, length - 1)
        trend = pool[:, neighbours].mean(axis=-1)
        operators.append(((pool - trend).astype(np.float32), trend.astype(np.float32)))
    return operators


def driver_variates(layout: Layout, drivers: Array) -> Array:
    """Every driver, and for rain also its totals over one to seven days and the rain flag."""
    rows = list(drivers[:, -WINDOW_STEPS:])
    for (_, kind), steps in zip(layout.drivers, drivers, strict=True):
        if kind == "rain":
            total = np.cumsum(steps)
            spans = layout.rain_day_steps * np.arange(1, RAIN_MEMORY_DAYS + 1)
            rows += [total[-WINDOW_STEPS:] - total[-WINDOW_STEPS - span : -span] for span in spans]
            rows.append(steps[-WINDOW_STEPS:] > 0)
    return np.array(rows, dtype=float).reshape(-1, WINDOW_STEPS)


def token_roles(layout: Layout) -> list[int]:
    """In the order of `variates`."""
    kinds = [kind for _, kind in layout.drivers]
    from_rain = [role for role in ROLES if role.startswith("rain/")]
    return [ROLES.index(role) for role in ["axis"] * len(layout.axes) + kinds + from_rain * kinds.count("rain")]


def variates(layout: Layout, frame: Frame, weights: Weights) -> Array:
    """One row for each token: the axes first. arcsinh keeps a window that holds a whole surge in range."""
    drivers = standardised(driver_variates(layout, frame.drivers), weights["driver_mean"], weights["driver_spread"])
    return np.vstack([np.arcsinh(frame.filtered * frame.direction[:, None]), drivers]).astype(np.float32)


class PdmITransformer:
    def __init__(self, layout: Layout, weights: Weights):
        self.layout = layout
        self.weights = weights
        roles = token_roles(layout)
        self.identity = weights["identity"][roles]
        self.affinity = weights["affinity"][roles][:, roles] * (
            AFFINITY_GAIN - AFFINITY_GAIN * np.eye(len(roles), dtype=np.float32)
        )
        names = (f"layers.{number}" for number in count())
        self.layers = list(takewhile(lambda name: f"{name}.merge.weight" in weights, names))

    def __call__(self, frame: Frame) -> Array:
        """The scaled change, (axes, horizon)."""
        weights = self.weights
        tokens = linear(weights, "embed", self._mix(variates(self.layout, frame, weights))) + self.identity
        axes = len(self.layout.axes)
        tokens[:axes] += linear(weights, "summarise", summary(frame).astype(np.float32))
        for name in self.layers:
            tokens = layer_norm(weights, f"{name}.attended", tokens + self._attend(name, tokens))
            tokens = layer_norm(weights, f"{name}.fed", tokens + two_layers(weights, f"{name}.feed", tokens))
        return frame.baseline + (linear(weights, "project", tokens[:axes])[:, None] @ shapes(frame))[:, 0]

    def _mix(self, series: Array) -> Array:
        seasons = [series @ season for season, _ in scale_operators()]
        trends = [series @ trend for _, trend in scale_operators()]
        for finer in range(len(seasons) - 1):
            seasons[finer + 1] += two_layers(self.weights, f"bottom_up.{finer}", seasons[finer])
        for finer in reversed(range(len(trends) - 1)):
            trends[finer] += two_layers(self.weights, f"top_down.{finer}", trends[finer + 1])
        return np.hstack(seasons) + np.hstack(trends)

    def _attend(self, name: str, tokens: Array) -> Array:
        split = linear(self.weights, f"{name}.split", tokens).reshape(len(tokens), 3, int(self.weights["heads"]), -1)
        queries, keys, values = split.transpose(1, 2, 0, 3)
        scores = queries @ keys.transpose(0, 2, 1) / queries.shape[-1] ** 0.5 + self.affinity
        attention = np.exp(scores - scores.max(axis=-1, keepdims=True))
        attention /= attention.sum(axis=-1, keepdims=True)
        return linear(self.weights, f"{name}.merge", (attention @ values).transpose(1, 0, 2).reshape(tokens.shape))
