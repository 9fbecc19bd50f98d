"""Echo against range: as it is now, and over the last seconds. Every stream has these."""

import math

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from clearecho.nodes.viewer.feed import Moment
from clearecho.nodes.viewer.layout import Layout
from clearecho.nodes.viewer.panels.bar import ColourBar
from clearecho.nodes.viewer.panels.base import Panel
from clearecho.nodes.viewer.plot import Plot, Span, packed, paint_pixels
from clearecho.nodes.viewer.theme import ACCENT, RAISED
from clearecho.stream.colours import LEVELS, SPAN_DB, shades, to_decibels
from clearecho.stream.messages import Denoised, Floats, Header

HISTORY_S, COLUMNS_PER_S = 15, 30
LONGEST_HOLD_S = 1.0  # a frame stands for the time since the one before, unless that was a gap
PROFILE_SPAN_DB, PROFILE_STEP_DB, WATERFALL_STEP_DB = 50, 10, 2
_PIXELS = packed(LEVELS)


def _span_m(frame: Denoised) -> Span:
    step_m = frame.range_step_m or 1.0
    start_m = frame.first_range_m - step_m / 2
    return start_m, start_m + step_m * len(frame.range_profile)


def _top_db(peak: float, step_db: int) -> int:
    """The top of a scale. It moves in steps, so that it mostly holds still."""
    return step_db * math.ceil(20 * math.log10(max(peak, 1e-9)) / step_db)


def _reading(frame: Denoised, profile: Floats, range_m: float) -> str:
    bin = np.abs(frame.range_m - range_m).argmin()
    level = f"{to_decibels(profile)[bin]:.1f} dB" if profile.any() else "unknown"
    return f"range {frame.range_m[bin]:.2f} m   echo {level}"


class Profile(Panel):
    title = "Range profile"

    def __init__(self, look: Layout) -> None:
        super().__init__(look)
        self._plot = self.add(Plot("range (m)", "echo (dB)", self._paint))
        self._pen = QPen(QColor(ACCENT), 1)  # Qt has a fast path for lines of one pixel
        self.forget()

    def forget(self) -> None:
        self._frame: Denoised | None = None
        self._peak, self._peak_s = 0.0, 0.0

    def take(self, moment: Moment) -> None:
        self._frame = frame = moment.frame
        # The axis holds still until its strongest echo is long past.
        peak, time_s = float(frame.range_profile.max()), frame.header.time_s
        if peak >= self._peak or abs(time_s - self._peak_s) > HISTORY_S:
            self._peak, self._peak_s = peak, time_s
        top_db = _top_db(self._peak, PROFILE_STEP_DB)
        self._plot.set_spans(_span_m(frame), (top_db - PROFILE_SPAN_DB, top_db))

    def _paint(self, painter: QPainter) -> None:
        frame, plot = self._frame, self._plot
        if frame and frame.header.controls.gate_m:
            near, far = (plot.to_px(edge_m, 0)[0] for edge_m in frame.header.controls.gate_m)
            painter.fillRect(painter.window(), RAISED)
            painter.fillRect(QRectF(near, 0, far - near, self.height()), Qt.GlobalColor.black)
        else:
            painter.fillRect(painter.window(), Qt.GlobalColor.black)
        if frame:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(self._pen)
            painter.drawPolyline(plot.polyline(frame.range_m, to_decibels(frame.range_profile)))

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        return _reading(self._frame, self._frame.range_profile, x) if self._frame else ""


class Waterfall(Panel):
    title = "Range over time"

    def __init__(self, look: Layout) -> None:
        super().__init__(look)
        self._plot = self.add(Plot("time (s)", "range (m)", self._paint))
        self._plot.set_spans((-HISTORY_S, 0), (0, 5))
        self.bar = ColourBar(self._plot)
        self.row.addWidget(self.bar)
        self.forget()

    def forget(self, bins: int = 1) -> None:
        self._frame: Denoised | None = None
        self._echoes = np.zeros((HISTORY_S * COLUMNS_PER_S, bins), np.float32)  # oldest first
        self._peaks = np.zeros(len(self._echoes), np.float32)
        self._pixels = np.full(self._echoes.shape[::-1], _PIXELS[0])
        self._scale: tuple[int, bool] | None = None

    def take(self, moment: Moment) -> None:
        frame = moment.frame
        if self._frame is None or _axis(frame) != _axis(self._frame):
            self.forget(len(frame.range_profile))
            self._plot.set_spans((-HISTORY_S, 0), _span_m(frame))
        fresh = self._scroll(frame.header, (self._frame or frame).header)
        self._frame = frame
        self._echoes[-fresh:], self._peaks[-fresh:] = frame.range_profile, frame.range_profile.max()

        top_db = _top_db(float(self._peaks.max()), WATERFALL_STEP_DB)
        if self._scale != (top_db, self.look.decibels):
            self._scale, fresh = (top_db, self.look.decibels), len(self._echoes)
        share: Floats
        if self.look.decibels:
            share = 1 + (to_decibels(self._echoes[-fresh:]) - top_db) / SPAN_DB
            self.bar.set_scale(LEVELS, (top_db - SPAN_DB, top_db), "echo (dB)")
        else:
            share = self._echoes[-fresh:] / np.float32(10 ** (top_db / 20))
            self.bar.set_scale(LEVELS, (0, 1), "amplitude")
        self._pixels[::-1, -fresh:] = _PIXELS.take(shades(share)).T

    def _scroll(self, header: Header, last: Header) -> int:
        """Move on, or back after a seek. Returns how many columns the new frame fills."""
        shift = round(header.time_s * COLUMNS_PER_S) - round(last.time_s * COLUMNS_PER_S)
        for table, blank in ((self._echoes, 0), (self._peaks, 0), (self._pixels.T, _PIXELS[0])):
            if shift > 0:
                table[:-shift], table[-shift:] = table[shift:], blank
            elif shift < 0:
                table[-shift:], table[:-shift] = table[:shift], blank
        unbroken = header.sequence == last.sequence + 1 or shift <= LONGEST_HOLD_S * COLUMNS_PER_S
        return max(1, shift) if unbroken else 1

    def _paint(self, painter: QPainter) -> None:
        paint_pixels(painter, self._pixels, smooth=False)

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        if self._frame is None:
            return ""
        column = min(int((x + HISTORY_S) * COLUMNS_PER_S), len(self._echoes) - 1)
        return f"{-x:.1f} s ago   {_reading(self._frame, self._echoes[column], y)}"


def _axis(frame: Denoised) -> object:
    return frame.first_range_m, frame.range_step_m, len(frame.range_profile)
