"""The two transforms, on arrays. An echo of amplitude A peaks at the power A² in both."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import scipy  # which imports each of its parts on first use
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clearecho.stream.arrays import LIGHT_M_PER_S, MAX_TONES, Band
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Floats, SignatureKind, Tones

SPAN_DB: dict[SignatureKind, float] = {"doppler": 50.0, "range": 40.0}  # as in the paper's figures
BLOCK_VALUES = 1 << 16  # are transformed at once, so that they stay in the cache
MAX_RESULT_VALUES = 1 << 28
MAX_MATRIX_VALUES = 1 << 16  # up to here, one matrix product is quicker than three FFTs
MIN_WINDOW = 16

Vector = NDArray[np.float64]


class Spectrogram(NamedTuple):
    time_s: Vector  # of the middle of each window
    doppler_hz: Vector  # positive when approaching
    power_db: Floats  # (doppler, time)


class RangeProfiles(NamedTuple):
    time_s: Vector
    range_m: Vector
    power_db: Floats  # (range, time)


def decibels(power: NDArray[Any]) -> Floats:
    return np.asarray(10 * np.log10(np.maximum(power, 1e-30)), np.float32)


def as_image(power: Floats, kind: SignatureKind, peaks: Floats | None = None) -> Floats:
    """(..., rows, columns) in 0..1: the `SPAN_DB` below each picture's peak. Silence is dark."""
    if peaks is None:
        peaks = np.maximum(power.max(axis=(-2, -1), keepdims=True), np.float32(1e-24))
    return np.ascontiguousarray((1 + decibels(power / peaks) / SPAN_DB[kind]).clip(0), np.float32)


def _taper(count: int) -> Floats:
    hann = np.hanning(count + 2)[1:-1]
    return np.asarray(hann / hann.sum(), np.float32)


def _power(values: NDArray[Any]) -> Floats:
    return np.asarray(values.real**2 + values.imag**2, np.float32)


def doppler_power(windows: NDArray[Any], rows: int, *, keep_static: bool = True) -> Floats:
    """Equation 25: from (..., sweeps) to (..., rows), the most negative shift first."""
    taper = _taper(windows.shape[-1])
    if not keep_static:
        windows = windows - (windows @ taper)[..., None]
    return np.fft.fftshift(_power(scipy.fft.fft(windows * taper, rows)), axes=-1)


def doppler_axis_hz(rows: int, rate_hz: float) -> Vector:
    return (np.arange(rows, dtype=np.float64) - rows // 2) * rate_hz / rows


def spectrogram(
    iq: NDArray[Any],
    rate_hz: float,
    *,
    window: int | None = None,
    hop: int | None = None,
    keep_static: bool = True,
) -> Spectrogram:
    """Of complex (sweeps,) or (sweeps, channels). The channels' powers are averaged.

    `window` and `hop` count sweeps. By default they are the paper's 0.1 s (but at least 16
    sweeps), and a quarter of that.
    """
    window = window or max(round(0.1 * rate_hz), MIN_WINDOW)
    if window > len(iq):
        raise UserError(
            f"A window of {window:,} sweeps is longer than the {len(iq):,} that there are. Put "
            "time on the first axis, check --rate, or give a shorter --window."
        )
    hop = hop or max(1, window // 4)
    windows = sliding_window_view(iq.reshape(len(iq), -1), window, axis=0)[::hop]
    return burst_spectrogram(windows.swapaxes(1, 2), rate_hz, rate_hz / hop, keep_static)


def burst_spectrogram(
    bursts: NDArray[Any], rate_hz: float, frame_rate_hz: float, keep_static: bool = True
) -> Spectrogram:
    """A column for each of (frames, sweeps, channels), whose sweeps come at `rate_hz`."""
    frames, sweeps, _ = bursts.shape
    rows = max(64, 1 << (sweeps - 1).bit_length())
    power_db = _result(rows, frames)
    for block in _blocks(frames, rows * bursts.shape[2]):
        windows = _finite(bursts[block]).swapaxes(1, 2)
        power_db[:, block] = decibels(
            doppler_power(windows, rows, keep_static=keep_static).mean(1)
        ).T
    time_s = np.arange(frames, dtype=np.float64) / frame_rate_hz + (sweeps - 1) / 2 / rate_hz
    return Spectrogram(time_s, doppler_axis_hz(rows, rate_hz), power_db)


class RangeRows:
    """Equation 26 for a band, onto `rows` equal spans of `gate_m`."""

    def __init__(
        self, band: Band, gate_m: tuple[float, float], rows: int, time_zero_s: float = 0.0
    ) -> None:
        self.step_m = (gate_m[1] - gate_m[0]) / rows
        self.range_m = gate_m[0] + self.step_m * (np.arange(rows, dtype=np.float64) + 0.5)
        # A row that is wider than an echo is sampled several times, so that none slips through.
        self._fine = math.ceil(round(self.step_m * band.count / band.unambiguous_range_m, 6))
        fine_m, turns_per_m = self.step_m / self._fine, 2 * band.step_hz / LIGHT_M_PER_S
        first_turns = (gate_m[0] + fine_m / 2) * turns_per_m + time_zero_s * band.step_hz
        w, a = np.exp(2j * np.pi * np.array([fine_m * turns_per_m, -first_turns]))
        self._zoom = scipy.signal.CZT(band.count, rows * self._fine, w, a)
        self._taper = _taper(band.count)
        small = band.count * rows * self._fine <= MAX_MATRIX_VALUES
        self._matrix = self._zoom(np.diag(self._taper)).astype(np.complex64) if small else None

    def echoes(self, tones: NDArray[Any]) -> Tones:
        """From (..., tones) to complex echoes, at least one for each row."""
        if self._matrix is not None:
            flat = tones.reshape(-1, tones.shape[-1]) @ self._matrix
            return np.asarray(flat, np.complex64).reshape(*tones.shape[:-1], -1)
        return np.asarray(self._zoom(tones * self._taper), np.complex64)

    def power(self, tones: NDArray[Any]) -> Floats:
        """From (..., tones) to (..., rows)."""
        fine = _power(self.echoes(tones))
        return reduce(np.maximum, (fine[..., k :: self._fine] for k in range(self._fine)))


def range_profiles(
    sweeps: NDArray[Any], step_hz: float, rate_hz: float, *, keep_static: bool = True
) -> RangeProfiles:
    """Of complex (sweeps, tones), `step_hz` apart and rising, over their unambiguous range."""
    if not 2 <= sweeps.shape[1] <= MAX_TONES:
        raise UserError(f"A sweep needs 2 to {MAX_TONES} tones. Put them on the second axis.")
    rows, taper = 2 * sweeps.shape[1], _taper(sweeps.shape[1])
    static = 0 if keep_static else sweeps.mean(axis=0, dtype=np.complex128)
    power_db = _result(rows, len(sweeps))
    for block in _blocks(len(sweeps), rows):
        echoes = scipy.fft.ifft(_finite(sweeps[block] - static) * taper, rows, norm="forward")
        power_db[:, block] = decibels(_power(echoes)).T
    range_m = np.arange(rows, dtype=np.float64) * LIGHT_M_PER_S / (2 * step_hz * rows)
    return RangeProfiles(np.arange(len(sweeps), dtype=np.float64) / rate_hz, range_m, power_db)


def trace_profiles(
    traces: NDArray[Any], step_s: float, rate_hz: float, *, keep_static: bool = True
) -> RangeProfiles:
    """Of real (sweeps, samples), `step_s` apart, as a pulsed radar gives: their envelopes."""
    static = 0 if keep_static else traces.mean(axis=0, dtype=np.float64)
    power_db = _result(traces.shape[1], len(traces))
    for block in _blocks(len(traces), traces.shape[1]):
        analytic = scipy.signal.hilbert(_finite(traces[block] - static).real)
        power_db[:, block] = decibels(_power(analytic)).T
    range_m = np.arange(traces.shape[1], dtype=np.float64) * step_s * LIGHT_M_PER_S / 2
    return RangeProfiles(np.arange(len(traces), dtype=np.float64) / rate_hz, range_m, power_db)


def _result(rows: int, columns: int) -> Floats:
    if rows * columns > MAX_RESULT_VALUES:
        raise UserError(
            f"The result would be {rows:,} × {columns:,} values, and the limit is "
            f"{MAX_RESULT_VALUES:,}. Cut the input into parts."
        )
    return np.empty((rows, columns), np.float32, order="F")  # it is filled column by column


def _blocks(count: int, values_each: int) -> list[slice]:
    step = max(1, BLOCK_VALUES // values_each)
    return [slice(first, first + step) for first in range(0, count, step)]


def _finite(values: NDArray[Any]) -> Tones:
    if not np.abs(values).max() < 1e15:
        raise UserError("Some samples are not finite, or are absurdly large. Drop or mend them.")
    return np.asarray(values, np.complex64)
