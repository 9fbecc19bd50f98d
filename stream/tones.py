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
