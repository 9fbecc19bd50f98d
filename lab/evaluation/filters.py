"""The paper's two classical rivals (its section VI). Both filter samples, before any picture.

Each takes (pictures, sweeps) of one tone or (pictures, sweeps, tones), and yields them again for
each of several strengths, so that the best can be chosen.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pywt
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from clearecho.stream.messages import Tones

HANKEL_COLUMNS = 40


def svd_filtered(samples: Tones, ranks: Sequence[int]) -> Iterator[Tones]:
    """Keep the leading singular vectors: of the sweeps, or of one tone's Hankel matrix."""
    one_tone = samples.ndim == 2
    tall = samples.swapaxes(1, -1)
    if one_tone:
        tall = sliding_window_view(samples, HANKEL_COLUMNS, axis=1).copy()
    _, vectors = np.linalg.eigh(tall.conj().swapaxes(1, 2) @ tall)
    for rank in ranks:
        leading = vectors[..., -rank:]
        kept = (leading.conj() @ (tall @ leading).swapaxes(1, 2)).swapaxes(1, 2)
        yield _diagonal_means(kept) if one_tone else kept.swapaxes(1, 2)


def _diagonal_means(hankel: Tones) -> Tones:
    pictures, rows, columns = hankel.shape
    total = np.zeros((pictures, rows + columns - 1), np.complex64)
    for column in range(columns):
        total[:, column : column + rows] += hankel[..., column]
    return np.asarray(total / np.convolve(np.ones(rows), np.ones(columns)), np.complex64)


def wavelet_filtered(samples: Tones, choices: Sequence[tuple[str, float]]) -> Iterator[Tones]:
    """Keep a share of each picture's largest wavelet coefficients, in slow or in fast time."""
    signals = samples if samples.ndim == 2 else scipy.fft.ifft(samples)
    for wavelet, share in choices:
        levels = pywt.wavedec(signals, wavelet, "periodization")
        sizes = np.abs(np.concatenate(levels, axis=-1))
        limit = np.quantile(sizes, 1 - share, axis=tuple(range(1, sizes.ndim)), keepdims=True)
        levels = [level * (np.abs(level) >= limit) for level in levels]
        kept = pywt.waverec(levels, wavelet, "periodization")[..., : samples.shape[-1]]
        yield kept if samples.ndim == 2 else scipy.fft.fft(kept)


# Each filter, and the strengths to choose from.
FILTERS: dict[str, tuple[Callable[[Tones, Any], Iterator[Tones]], list[Any]]] = {
    "svd": (svd_filtered, [1, 2, 3, 5, 8, 12]),
    "wavelet": (
        wavelet_filtered,
        [(name, share) for name in ("db2", "sym8") for share in (0.002, 0.006, 0.02, 0.06, 0.2)],
    ),
}
