"""Traces to tones and back. A trace is the inverse FFT of stepped tones, and holds nothing else.

    tones = rfft(trace)[bins] · 2 / samples

So an echo of height A in the trace has tones of A / count.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.arrays import MAX_TONES, Band
from clearecho.stream.messages import Tones

MIN_TONES = 8
MIN_CONTRAST = 3.0  # of the band's median power over that of the whole spectrum


class NoBandError(ValueError):
    """No run of tones stands out from the rest of the spectrum."""


def measure_bins(traces: NDArray[Any]) -> range:
    """The FFT bins that hold the tones of these (traces, samples)."""
    power = (np.abs(np.fft.rfft(np.asarray(traces, np.float64))) ** 2).mean(axis=0)
    power[0] = 0  # an offset is no tone
    floor, peak = np.median(power), np.sort(power)[-MIN_TONES]
    # Halfway up in decibels, but near enough to the floor to keep the faint tones at the edges.
    # The rounding error of exact data is far from white, so the lowest 100 dB never count.
    threshold = max(min(np.sqrt(floor * peak), 1000 * floor), 1e-10 * peak)
    # The run in which tones most outnumber gaps: neither a fade nor a spur moves its ends.
    lead = np.concatenate(([0], np.cumsum(np.where(power > threshold, 1, -1))))
    stop = int(np.argmax(lead - np.minimum.accumulate(lead)))
    start = stop - int(np.argmin(lead[stop::-1]))
    if not MIN_TONES <= stop - start <= MAX_TONES:
        raise NoBandError
    if np.median(power[start:stop]) < MIN_CONTRAST * floor:
        raise NoBandError
    return range(start, stop)


def band_of(bins: range, samples: int, step_s: float) -> Band:
    step_hz = float(round(1 / (samples * step_s)))
    return Band(start_hz=bins.start * step_hz, step_hz=step_hz, count=len(bins))


def to_tones(traces: NDArray[Any], bins: range) -> Tones:
    """The tones of (pairs, samples), by a full FFT."""
    spectra = np.fft.rfft(np.asarray(traces, np.float64))[..., bins.start : bins.stop]
    return np.ascontiguousarray(spectra * (2 / traces.shape[-1]), np.complex64)


def to_traces(tones: Tones, band: Band, samples: int) -> NDArray[np.float64]:
    """The (pairs, samples) that a device would give for these tones."""
    spectra = np.zeros((len(tones), samples // 2 + 1), np.complex128)
    start = round(band.start_hz / band.step_hz)
    spectra[:, start : start + band.count] = tones
    return np.fft.irfft(spectra * (samples / 2))


class ToneSampler:
    """The same tones as `to_tones`, exactly, from two sparse combs of samples.

    This is second-order bandpass sampling (Kohlenberg, 1953). A comb of M ≥ count samples folds
    each tone k onto the mirror image of one other. The second comb, `offset` samples later,
    sees the two with different phases, which tells them apart. The sensor profile needs 512 of
    its 8192 samples. Whatever lies outside the band folds in too, so check that nothing does.
    """

    def __init__(self, bins: range, samples: int) -> None:
        divisors = (size for size in range(len(bins), samples + 1) if samples % size == 0)
        self.teeth = teeth = next(divisors)
        self._stride = samples // teeth
        k = np.array(bins)
        mirrored = bins.start + (-k - bins.start) % teeth

        def turns(offset: int) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
            angle = 2j * np.pi * offset / samples
            return np.exp(angle * k), np.exp(-angle * mirrored)

        # The offset that sets the two phases furthest apart amplifies rounding error least.
        offsets = range(1, max(self._stride, 2))
        self._offset = max(offsets, key=lambda offset: np.abs(np.subtract(*turns(offset))).min())
        own, other = turns(self._offset)
        # Both combs go through one complex FFT, the first as its real part: Z = A + jB.
        # Then tone = 2 (B − other · A) / (own − other), written in Z[k] and conj(Z[−k]).
        self._places = np.array([k % teeth, -k % teeth])
        weights = np.array([-1j - other, 1j - other]) / (own - other) / teeth
        self._weights = weights.astype(np.complex64)

    def combs(self, traces: NDArray[np.float64]) -> NDArray[np.float64]:
        """A view of the samples that are needed, of shape (..., 2, teeth)."""
        rows = traces.reshape(*traces.shape[:-1], self.teeth, self._stride).swapaxes(-1, -2)
        return rows[..., : self._offset + 1 : self._offset, :]

    def __call__(self, combs: NDArray[np.float64]) -> Tones:
        """The tones of (pairs, 2, teeth)."""
        packed = np.empty((len(combs), self.teeth), np.complex128)
        packed.real, packed.imag = combs[:, 0], combs[:, 1]
        folded = np.fft.fft(packed).take(self._places, axis=1).astype(np.complex64)
        tones: Tones = folded[:, 0] * self._weights[0] + folded[:, 1].conj() * self._weights[1]
        return tones
