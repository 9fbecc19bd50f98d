"""A spectrogram or range profiles over the last seconds, beside their denoised version."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from clearecho.nodes.viewer.feed import Moment
from clearecho.nodes.viewer.layout import Layout
from clearecho.nodes.viewer.panels.bar import ColourBar
from clearecho.nodes.viewer.panels.base import Panel
from clearecho.nodes.viewer.plot import Plot, packed, paint_pixels
from clearecho.nodes.viewer.theme import TEXT
from clearecho.stream.colours import LEVELS, shades
from clearecho.stream.messages import Signature

COLUMNS = 180
LEAST_SPAN_DB, SPAN_STEP_DB = 15, 5
WALKING_M_PER_S = 1.5
_PIXELS = packed(LEVELS)


class _SignaturePanel(Panel):
    usual = False
    quantity: str
    unit: str

    def __init__(self, look: Layout) -> None:
        super().__init__(look)
        for layer in range(2):
            self.add(
                Plot("time (s)", f"{self.quantity} ({self.unit})", partial(self._paint, layer))
            )
        self.bar = ColourBar(self.plots[0])
        self.row.addWidget(self.bar)
        self.forget()

    def suits(self, moment: Moment) -> bool:
        return self.topics[0] in moment.beside

    def forget(self, rows: int = 1) -> None:
        self._frame: Signature | None = None
        self._span_db = 0
        self._layers = np.zeros((2, rows, COLUMNS), np.float32)  # as given, and denoised

    def take(self, moment: Moment) -> None:
        frame: Signature = moment.beside[self.topics[0]]
        shift = frame.header.sequence - self._frame.header.sequence if self._frame else -1
        if shift < 0 or len(frame.image) != self._layers.shape[1]:
            self.forget(len(frame.image))
        elif shift:
            self._layers[..., :-shift], self._layers[..., -shift:] = self._layers[..., shift:], 0
        self._frame = frame
        # A column stays as it was in the middle of a picture, with a past and a future around it.
        fresh = min(frame.image.shape[1] // 2 + max(shift, 1), frame.image.shape[1], COLUMNS)
        for layer, image in zip(self._layers, (frame.image, frame.denoised), strict=True):
            layer[:, -fresh:] = 0 if image is None else image[:, -fresh:]

        # Measured rates jitter, and axes that followed them would be drawn anew for each frame.
        step, column_s = (float(f"{x:.3g}") or 1.0 for x in (frame.axes.step, frame.axes.column_s))
        low = step * (round(frame.axes.first / (frame.axes.step or 1), 1) - 0.5)
        for plot in self.plots:
            plot.set_spans((-COLUMNS * column_s, 0), (low, low + step * len(frame.image)))
        self.plots[1].setVisible(bool(frame.note))
        # With no denoised picture to share the scale, it starts at the noise.
        noise_db = 0 if frame.note else float(np.median(frame.image)) * frame.span_db
        wanted_db = max(frame.span_db - noise_db, LEAST_SPAN_DB)
        if abs(wanted_db - self._span_db) > SPAN_STEP_DB:
            self._span_db = SPAN_STEP_DB * round(wanted_db / SPAN_STEP_DB)
        self.bar.set_scale(LEVELS, (-self._span_db, 0), "dB below the recent peak")

    def caption(self, frame: Signature) -> str:
        return "As received"

    def _paint(self, layer: int, painter: QPainter) -> None:
        painter.fillRect(painter.window(), Qt.GlobalColor.black)
        if frame := self._frame:
            share = 1 + (self._layers[layer, ::-1] - 1) * np.float32(frame.span_db / self._span_db)
            paint_pixels(painter, _PIXELS.take(shades(share)), smooth=False)
            words = f"Denoised: {frame.note}" if layer else self.caption(frame)
            place = painter.window().adjusted(6, 4, -6, 0)
            flags = Qt.AlignmentFlag.AlignTop | Qt.TextFlag.TextWordWrap
            painter.fillRect(painter.boundingRect(place, flags, words), Qt.GlobalColor.black)
            painter.setPen(TEXT)
            painter.drawText(place, flags, words)

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        if (frame := self._frame) is None:
            return ""
        row = np.abs(frame.rows - y).argmin()
        column = min(int((1 - x / plot.x_span[0]) * COLUMNS), COLUMNS - 1)
        level_db = (self._layers[self.plots.index(plot), row, column] - 1) * frame.span_db
        return f"{-x:.1f} s ago   {frame.rows[row]:.2f} {self.unit}   {level_db:.1f} dB"


class DopplerPanel(_SignaturePanel):
    title, topics = "Doppler signature", ("doppler",)
    quantity, unit = "Doppler", "Hz"

    def caption(self, frame: Signature) -> str:
        limit = frame.unambiguous_m_per_s
        use = ": fit for breathing, not for walking" * (limit < WALKING_M_PER_S)
        return f"Unambiguous to ±{limit:.2g} m/s{use}" if limit else "Measuring the frame rate"


class RangePanel(_SignaturePanel):
    title, topics = "Range signature", ("range",)
    quantity, unit = "range", "m"
