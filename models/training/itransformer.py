"""PDM-iTransformer in torch, for all of a station's axes at once."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from models.forecasters.itransformer import SCALE_LENGTHS, TREND_KERNEL, driver_variates, variates
from models.forecasters.layers import Weights
from models.layout import Layout
from models.state import Array
from models.training.dble_lv import moments
from models.training.examples import Examples
from models.training.layers import TwoLayers, exported, zeroed


@dataclass(frozen=True)
class Size:
    width: int
    layers: int
    heads: int
    feed_width: int
    dropout: float


class EncoderLayer(nn.Module):
    def __init__(self, size: Size):
        super().__init__()
        self.heads = size.heads
        self.split = nn.Linear(size.width, 3 * size.width)
        self.merge = nn.Linear(size.width, size.width)
        self.attended = nn.LayerNorm(size.width)
        self.feed = TwoLayers(size.width, size.feed_width, size.width)
        self.fed = nn.LayerNorm(size.width)
        self.drop = nn.Dropout(size.dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.split(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)
        tokens = self.attended(tokens + self.drop(self.merge(mixed)))
        return self.fed(tokens + self.drop(self.feed(tokens)))


class PdmITransformer(nn.Module):
    """Takes the drivers' means and spreads from `training` when it is built."""

    def __init__(self, layout: Layout, size: Size, training: Examples):
        super().__init__()
        self.layout, self.size = layout, size
        newest = np.array([driver_variates(layout, frame.drivers)[:, -1:] for frame in training.frames])
        mean, spread = moments(newest, 0)
        self.scaling = {"driver_mean": mean, "driver_spread": spread}
        pairs = list(pairwise(SCALE_LENGTHS))
        self.bottom_up = nn.ModuleList(TwoLayers(fine, coarse, coarse) for fine, coarse in pairs)
        self.top_down = nn.ModuleList(TwoLayers(coarse, fine, fine) for fine, coarse in pairs)
        self.embed = nn.Linear(sum(SCALE_LENGTHS), size.width)
        # Attention has no order, so without this it could not tell rain from temperature.
        self.identity = nn.Parameter(0.1 * torch.randn(len(layout.axes) + len(mean), size.width))
        self.layers = nn.Sequential(*(EncoderLayer(size) for _ in range(size.layers)))
        self.project = zeroed(nn.Linear(size.width, layout.horizon))
        self.lead_gain = torch.arange(1, layout.horizon + 1).sqrt()

    def inputs(self, examples: Examples) -> list[Array]:
        return [np.array([variates(self.layout, frame, self.scaling) for frame in examples.frames])]

    def forward(self, series: Tensor) -> Tensor:
        tokens = self.layers(self.embed(self.mix(series)) + self.identity)
        return self.project(tokens[:, : len(self.layout.axes)]) * self.lead_gain

    def mix(self, series: Tensor) -> Tensor:
        """Past decomposable mixing: seasonal parts mix upwards from the finest scale, and trends downwards."""
        scales = [series]
        for _ in SCALE_LENGTHS[1:]:
            scales.append(nn.functional.avg_pool1d(scales[-1], 2))
        padding = (TREND_KERNEL // 2, TREND_KERNEL // 2)
        trends = [nn.functional.avg_pool1d(nn.functional.pad(x, padding, "replicate"), TREND_KERNEL, 1) for x in scales]
        seasons = [x - trend for x, trend in zip(scales, trends, strict=True)]
        for finer, layer in enumerate(self.bottom_up):
            seasons[finer + 1] = seasons[finer + 1] + layer(seasons[finer])
        # The paper's equation 2 prints the finer scale's seasonal part here; its text means the coarser trend.
        for finer, layer in reversed(list(enumerate(self.top_down))):
            trends[finer] = trends[finer] + layer(trends[finer + 1])
        return torch.cat(seasons, dim=-1) + torch.cat(trends, dim=-1)

    def export(self) -> Weights:
        fixed = {"lead_gain": self.lead_gain, "heads": torch.tensor(self.size.heads)}
        return self.scaling | exported(self.state_dict() | fixed)
