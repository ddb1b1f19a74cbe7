"""The few network layers that the worker needs, on weights named as torch names them."""

import numpy as np

from models.state import Array

Weights = dict[str, Array]
# Standardised drivers are clipped here, so that one corrupt value cannot throw a forecast far.
LARGEST_FEATURE = 8.0


def linear(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def gelu(x: Array) -> Array:
    """The tanh form."""
    return 0.5 * x * (1 + np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def two_layers(weights: Weights, name: str, x: Array) -> Array:
    return linear(weights, f"{name}.second", gelu(linear(weights, f"{name}.first", x)))


def layer_norm(weights: Weights, name: str, x: Array) -> Array:
    centred = x - x.mean(axis=-1, keepdims=True)
    spread = np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-5)
    return centred / spread * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def standardised(values: Array, mean: Array, spread: Array) -> Array:
    """An unknown value becomes the training mean."""
    return np.where(np.isnan(values), 0.0, np.clip((values - mean) / spread, -LARGEST_FEATURE, LARGEST_FEATURE))
