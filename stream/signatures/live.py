"""Signatures frame by frame: each raw frame adds one column. Nodes and files share these."""

from collections import deque

import numpy as np

from clearecho.stream.arrays import RadarArray
from clearecho.stream.errors import UserError
from clearecho.stream.messages import (
    Capture,
    Floats,
    Header,
    Raw,
    Signature,
    SignatureAxes,
    SignatureKind,
    Tones,
)
from clearecho.stream.signatures.settings import SignatureSettings
from clearecho.stream.signatures.transforms import (
    SPAN_DB,
    RangeRows,
    as_image,
    decibels,
    doppler_axis_hz,
    doppler_power,
)

RATE_FRAMES = 64  # the frame rate is measured over this many
STATIC_FRAMES = 64  # a range profile's background is the mean of about this many
MAX_WINDOW_VALUES = 1 << 24


class _Columns:
    """History starts afresh with each run, and after a gap: a transform needs even steps."""

    kind: SignatureKind

    def __init__(self, settings: SignatureSettings) -> None:
        self.settings = settings
        self.power = np.zeros((settings.rows, settings.columns), np.float32)
        self._times_s: deque[float] = deque(maxlen=RATE_FRAMES)
        self._last: Header | None = None
        self._array: RadarArray | None = None

    def process(self, frame: Capture) -> Signature:
        if not isinstance(frame, Raw):
            raise UserError("Signatures need raw traces, and the vendor's images have no phase.")
        header, last, array = frame.header, self._last, frame.array
        expected = last and (last.run_id, last.sequence + 1)
        if array != self._array or (header.run_id, header.sequence) != expected:
            pairs = len(set(array.pairs))
            self._sweeps = len(array.pairs) // pairs
            if array.pairs != array.pairs[:pairs] * self._sweeps:
                raise UserError("Each sweep of a frame must list the same pairs in the same order.")
            self._start(array, pairs)
            self._times_s.clear()
            self.power[:] = 0
        self._last, self._array = header, array
        self._times_s.append(header.time_s)
        period_s = max(header.time_s - self._times_s[0], 0) / max(len(self._times_s) - 1, 1)

        self.power[:, :-1] = self.power[:, 1:]
        self.power[:, -1] = self._column(frame.tones.reshape(self._sweeps, -1, array.band.count))
        first, step = self._rows(period_s)
        return Signature(
            header=header,
            axes=SignatureAxes(
                kind=self.kind,
                first=first,
                step=step,
                column_s=period_s,
                carrier_hz=array.band.centre_hz,
            ),
            peak_db=float(decibels(self.power.max())),
            span_db=SPAN_DB[self.kind],
            image=as_image(self.power, self.kind),
        )

    def _gate(self, array: RadarArray) -> RangeRows:
        (near_m, far_m), limit_m = self.settings.gate_m, array.band.unambiguous_range_m
        if far_m > 1.001 * limit_m:
            raise UserError(f"With {array.band}, ranges end at {limit_m:.2f} m. Lower the gate.")
        return RangeRows(array.band, (near_m, far_m), self.settings.rows, array.time_zero_s)

    def _start(self, array: RadarArray, pairs: int) -> None:
        raise NotImplementedError

    def _column(self, sweeps: Tones) -> Floats:
        """The power in each row, given the frame's (sweeps, pairs, tones)."""
        raise NotImplementedError

    def _rows(self, period_s: float) -> tuple[float, float]:
        """The first row's value, and the step."""
        raise NotImplementedError


class DopplerSignature(_Columns):
    """The spectrum of the last `window` sweeps: the pairs' mean, at whichever range is loudest."""

    kind = "doppler"

    def __init__(self, settings: SignatureSettings) -> None:
        if settings.window > settings.rows:
            raise UserError(f"A window of {settings.window} sweeps needs as many `rows` or more.")
        super().__init__(settings)

    def _start(self, array: RadarArray, pairs: int) -> None:
        self._ranges = None if self.settings.narrowband else self._gate(array)
        self._window: Tones | None = None  # (pairs, ranges, sweeps)

    def _column(self, sweeps: Tones) -> Floats:
        settings, middle = self.settings, sweeps.shape[2] // 2
        echoes = self._ranges.echoes(sweeps) if self._ranges else sweeps[..., middle : middle + 1]
        echoes = np.moveaxis(echoes, 0, -1)
        if self._window is None:  # as if nothing had moved before
            if echoes[..., 0].size * settings.rows > MAX_WINDOW_VALUES:
                raise UserError("That spectrogram is too large. Narrow the gate, or lower `rows`.")
            self._window = np.repeat(echoes[..., :1], settings.window, axis=-1)
        self._window = np.concatenate((self._window, echoes), axis=-1)[..., -settings.window :]
        power = doppler_power(self._window, settings.rows, keep_static=settings.keep_static)
        return np.asarray(power.mean(axis=0).max(axis=0))

    def _rows(self, period_s: float) -> tuple[float, float]:
        rows_hz = doppler_axis_hz(self.settings.rows, self._sweeps / period_s if period_s else 0)
        return float(rows_hz[0]), float(rows_hz[1] - rows_hz[0])


class RangeSignature(_Columns):
    """The range profile of each frame's last sweep: the mean of the pairs' powers."""

    kind = "range"

    def _start(self, array: RadarArray, pairs: int) -> None:
        self._ranges = self._gate(array)
        self._static = np.zeros((pairs, array.band.count), np.complex64)

    def _column(self, sweeps: Tones) -> Floats:
        if not self.settings.keep_static:
            self._static += (sweeps[-1] - self._static) / min(len(self._times_s), STATIC_FRAMES)
        return np.asarray(self._ranges.power(sweeps[-1] - self._static).mean(axis=0))

    def _rows(self, period_s: float) -> tuple[float, float]:
        return float(self._ranges.range_m[0]), self._ranges.step_m


SIGNATURES: dict[SignatureKind, type[DopplerSignature | RangeSignature]] = {
    "doppler": DopplerSignature,
    "range": RangeSignature,
}
