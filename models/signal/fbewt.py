"""The Fourier-Bessel empirical wavelet transform (FB-EWT) of a trailing window, in batch and incrementally.

A displacement window ends far from where it starts, and a plain DFT would wrap that jump onto the newest sample.
So the window's straight line goes to the lowest band, and the rest is mirrored before it is transformed.
"""

from functools import cache

import numpy as np

from models.state import Array, Stateful

BANDS = 5
# The tapers' half-width as a share of the edge's frequency; the paper uses 0.1 to 0.2.
OVERLAP = 0.15
REDETECT_UPDATES = 32


def bessel_j0(x: Array) -> Array:
    """Bessel's integral by the midpoint rule, exact to rounding for |x| < 10. Spares the worker scipy's memory."""
    angles = (np.arange(32) + 0.5) * np.pi / 32
    return np.cos(np.multiply.outer(x, np.sin(angles))).mean(axis=-1)


class _Basis:
    """Constants for one window length. Bin k is k / 2 cycles per window."""

    def __init__(self, length: int):
        bins = np.arange(length + 1)
        self.turn = np.exp(1j * np.pi * bins / length)
        self.half_turn = np.exp(0.5j * np.pi * bins / length)
        self.sign = (-1.0) ** bins
        self.bessel_weight = abs(bessel_j0(2 * np.pi * bins / length))
        centred = np.arange(length) - (length - 1) / 2
        # Orthonormal: a constant and a ramp.
        self.line = np.stack([np.ones(length) / np.sqrt(length), centred / np.linalg.norm(centred)])
        self.line_dft = np.fft.rfft(self.line, 2 * length)


_basis = cache(_Basis)


def _mirrored_spectrum(window: Array, padded_dft: Array) -> tuple[Array, Array]:
    """The window's line, and the real spectrum of its mirrored remainder (a DCT-II)."""
    basis = _basis(window.shape[-1])
    fit = window @ basis.line.T
    return fit @ basis.line, 2 * ((padded_dft - fit @ basis.line_dft) / basis.half_turn).real


def _edges(spectrum: Array) -> Array:
    """Bins midway between the strongest peaks of the Bessel-weighted magnitude; unused edges lie out of reach."""
    length = len(spectrum) - 1
    # A cosine spectrum alternates with phase, so neighbouring bins are taken together.
    power = np.convolve(spectrum**2, [0.5, 1.0, 0.5], mode="same")
    weighted = np.sqrt(power) * _basis(length).bessel_weight
    peaks = 1 + np.flatnonzero((weighted[1:-1] > weighted[:-2]) & (weighted[1:-1] >= weighted[2:]))
    strongest = np.sort(peaks[np.argsort(-weighted[peaks], kind="stable")[:BANDS]])
    edges = np.full(BANDS - 1, 2.0 * length)
    between = (strongest[:-1] + strongest[1:]) / 2
    edges[: len(between)] = between
    return edges


def _low_pass(edges: Array, length: int) -> Array:
    """One cosine-tapered low-pass response for each edge."""
    across = (np.arange(length + 1) / edges[..., None] - 1) / OVERLAP
    return 0.5 - 0.5 * np.sin(np.pi / 2 * np.clip(across, -1, 1))


def _below_edges(line: Array, spectrum: Array, responses: Array) -> Array:
    length = line.shape[-1]
    passed = responses * (spectrum * _basis(length).half_turn)[..., None, :]
    return line[..., None, :] + np.fft.irfft(passed)[..., :length]


def _bands(line: Array, spectrum: Array, edges: Array) -> Array:
    responses = _low_pass(edges, line.shape[-1])
    everything = np.ones_like(responses[..., :1, :])
    below = _below_edges(line, spectrum, np.concatenate([responses, everything], axis=-2))
    return np.diff(below, axis=-2, prepend=0.0)


def transform(window: Array, edges: Array | None = None) -> Array:
    """Batch FB-EWT of (channels, steps) into (channels, bands, steps), lowest band first."""
    line, spectrum = _mirrored_spectrum(window, np.fft.rfft(window, 2 * window.shape[-1]))
    return _bands(line, spectrum, np.array([_edges(row) for row in spectrum]) if edges is None else edges)


class SlidingFbEwt(Stateful):
    """FB-EWT of several channels by a sliding DFT: an update costs one pass over the bins.

    Band edges are detected anew every `REDETECT_UPDATES`. The DFT is recomputed then too, which discards the
    recursion's rounding error.
    """

    def __init__(self, channels: int, length: int):
        self.window = np.zeros((channels, length))
        self.dft = np.zeros((channels, length + 1), complex)
        self.edges = np.full((channels, BANDS - 1), 2.0 * length)
        self.updates = 0

    def fill(self, channel: int, value: float) -> None:
        """Start a channel as if it had always held `value`."""
        self.window[channel] = value
        self.dft[channel] = np.fft.rfft(self.window[channel], 2 * self.window.shape[1])

    def update(self, values: Array) -> None:
        length = self.window.shape[1]
        basis = _basis(length)
        self.dft = (self.dft - self.window[:, :1] + values[:, None] * basis.sign) * basis.turn
        self.window[:, :-1] = self.window[:, 1:]
        self.window[:, -1] = values
        self.updates += 1
        if self.updates % REDETECT_UPDATES == 0:
            self.dft = np.fft.rfft(self.window, 2 * length)
            self.edges = np.array([_edges(row) for row in _mirrored_spectrum(self.window, self.dft)[1]])

    def bands(self) -> Array:
        return _bands(*_mirrored_spectrum(self.window, self.dft), self.edges)

    def trend(self) -> Array:
        """The lowest band alone. The window less this is the periodic part."""
        response = _low_pass(self.edges[:, :1], self.window.shape[1])
        return _below_edges(*_mirrored_spectrum(self.window, self.dft), response)[:, 0]
