"""Tones to echoes: a windowed, zero-padded inverse FFT over frequency, sixteen pairs at once.

Echoes are float32 (range bins, RE and IM, pairs), the pairs padded with zeros to whole lanes.
They are scaled so that an echo keeps the height that it has in the trace. One more bin,
the last, holds the direct coupling.
"""

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.arrays import LIGHT_M_PER_S, RadarArray
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.lanes import (
    LANES,
    aligned_zeros,
    array_of,
    kernel,
    load,
    load_column,
    padded,
    store,
)
from clearecho.stream.messages import Floats, Tones

RE, IM = 0, 1
COUPLING_M = 0.3  # the trace wraps around, so the coupling also spoils this much of its far end


class RangeTransform:
    def __init__(self, array: RadarArray, settings: ImagingSettings) -> None:
        band = array.band
        size = 1 << int(np.ceil(np.log2(1.5 * band.count)))
        self.first_m = settings.min_range_m
        self.step_m = band.unambiguous_range_m / size
        last_m = min(settings.max_range_m, band.unambiguous_range_m - COUPLING_M)
        if last_m < self.first_m:
            raise UserError(f"With {band}, ranges end at {last_m:.2f} m. Lower --min-range.")
        bins = int((last_m - self.first_m) / self.step_m) + 1
        self.range_m = self.first_m + self.step_m * np.arange(bins, dtype=np.float64)

        # Blackman's side lobes, 58 dB down, keep the wandering coupling out of the gate.
        window = np.blackman(band.count + 2)[1:-1]
        # The phase ramp makes the FFT's first bin fall on the start of the gate.
        delay_s = array.time_zero_s + 2 * self.first_m / LIGHT_M_PER_S
        ramp = np.exp(2j * np.pi * band.tones_hz * delay_s)
        self._window = (window / window.mean() * ramp).astype(np.complex64)
        self._twiddles = np.exp(2j * np.pi * np.arange(size // 2) / size).astype(np.complex64)
        digits = size.bit_length() - 1
        wanted = [*range(bins), round(-self.first_m / self.step_m) % size]
        self._places = np.array([int(f"{bin:0{digits}b}"[::-1], 2) for bin in wanted])
        self._work = aligned_zeros(size, 2, LANES)
        self.shape = (bins + 1, 2, padded(len(array.pairs)))
        self._echoes = aligned_zeros(*self.shape)

    def __call__(self, tones: Tones) -> Floats:
        """The echoes of (pairs, tones), in a buffer that the next call overwrites."""
        _transform(tones, self._window, self._twiddles, self._places, self._work, self._echoes)
        return self._echoes


@kernel()
def _inverse_fft(work: Floats, twiddles: Tones) -> None:
    """Radix 2, in place, decimating in frequency: the output is in bit-reversed order."""
    half, stride = len(work) // 2, 1
    while half:
        for butterfly in range(len(work) // 2):
            k = butterfly & (half - 1)
            a, b, turn = (
                2 * butterfly - k,
                2 * butterfly - k + half,
                twiddles[np.uint64(k * stride)],
            )
            a_re, a_im = load(work, (a, RE, 0)), load(work, (a, IM, 0))
            b_re, b_im = load(work, (b, RE, 0)), load(work, (b, IM, 0))
            store(work, (a, RE, 0), a_re + b_re)
            store(work, (a, IM, 0), a_im + b_im)
            re, im = a_re - b_re, a_im - b_im
            store(work, (b, RE, 0), re * turn.real - im * turn.imag)
            store(work, (b, IM, 0), re * turn.imag + im * turn.real)
        half, stride = half // 2, stride * 2


@kernel(
    (
        array_of(np.complex64, 2, readonly=True),
        array_of(np.complex64, 1),
        array_of(np.complex64, 1),
        array_of(np.int64, 1),
        array_of(np.float32, 3),
        array_of(np.float32, 3),
    )
)
def _transform(
    tones: Tones,
    window: Tones,
    twiddles: Tones,
    places: NDArray[np.int64],
    work: Floats,
    echoes: Floats,
) -> None:
    parts = tones.view(np.float32)
    for first in range(0, len(tones), LANES):
        work[len(window) :].fill(0)
        for k, weight in enumerate(window):
            re = load_column(parts, first, 2 * k + RE)
            im = load_column(parts, first, 2 * k + IM)
            store(work, (k, RE, 0), re * weight.real - im * weight.imag)
            store(work, (k, IM, 0), re * weight.imag + im * weight.real)
        _inverse_fft(work, twiddles)
        for bin, place in enumerate(places):
            store(echoes, (bin, RE, first), load(work, (place, RE, 0)))
            store(echoes, (bin, IM, first), load(work, (place, IM, 0)))
