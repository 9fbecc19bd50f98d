"""The frontal image, its denoised version and the simulator's truth, on one scale."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter

from clearecho.hw.sim.clean import clean_image
from clearecho.nodes.viewer.feed import Moment
from clearecho.nodes.viewer.layout import Layout
from clearecho.nodes.viewer.panels.bar import ColourBar
from clearecho.nodes.viewer.panels.base import Panel
from clearecho.nodes.viewer.plot import Pixels, Plot, Span, packed, paint_pixels, paint_words
from clearecho.nodes.viewer.theme import TEXT
from clearecho.stream.colours import LEVELS, RANGES, SPAN_DB, shades, to_decibels
from clearecho.stream.messages import ANGLES_DEG, Floats

NAMES = ("Image", "Denoised", "Truth")
EDGE_DEG = float(ANGLES_DEG[-1] + (ANGLES_DEG[1] - ANGLES_DEG[0]) / 2)
AXIS_ROOM_PX = 30
_LEVEL_PIXELS = packed(LEVELS)
_RANGE_PIXELS = packed((RANGES[:, None] * np.linspace(0, 1, 256)[:, None]).astype(np.uint8))


class Images(Panel):
    title, topics = "Frontal view", ("truth",)

    def __init__(self, look: Layout) -> None:
        super().__init__(look)
        self._layers: dict[str, tuple[Floats, Floats]] = {}  # each pixel's level and range
        self._pixels: dict[str, Pixels] = {}
        self._excuses: dict[str, str] = {}
        for name in NAMES:
            plot = Plot("azimuth (°)", "elevation (°)", partial(self._paint, name), to_scale=True)
            self.add(plot).set_spans((-EDGE_DEG, EDGE_DEG), (-EDGE_DEG, EDGE_DEG))
            for axis in (plot.x_axis, plot.y_axis):
                axis.setTickSpacing(levels=[(45, 0), (15, 0)])
        self.plots[-1].hide()
        self.bar = ColourBar(self.plots[0])
        self.row.addWidget(self.bar)
        self.setMinimumWidth(self.minimumSizeHint().width())  # which the margins must not raise

    def resizeEvent(self, _: object = None) -> None:
        """Keep the images together in the middle, where the eye can compare them."""
        shown = sum(not plot.isHidden() for plot in self.plots)
        spare_px = self.width() - self.bar.width() - shown * (self.height() + AXIS_ROOM_PX)
        self.row.setContentsMargins(max(0, spare_px // 2), 0, max(0, spare_px // 2), 0)

    def suits(self, moment: Moment) -> bool:
        return moment.frame.image is not None

    def forget(self) -> None:
        self._layers, self._pixels, self._excuses = {}, {}, {}

    def take(self, moment: Moment) -> None:
        frame, truth = moment.frame, moment.beside.get("truth")
        assert frame.image is not None
        assert frame.peak_range_m is not None
        self._layers = {"Image": (frame.image, frame.peak_range_m)}
        if frame.denoised is not None:
            self._layers["Denoised"] = frame.denoised, frame.peak_range_m
        if truth and (clean := clean_image(truth, frame)):
            self._layers["Truth"] = clean
        self._excuses = {"Denoised": f"Not denoised: {frame.note}"}
        if self.plots[-1].isHidden() == (frame.header.source == "simulated"):
            self.plots[-1].setVisible(frame.header.source == "simulated")
            self.resizeEvent()

        range_m = frame.range_m
        near_m, far_m = frame.header.controls.gate_m or (0, np.inf)
        near_m = max(near_m, float(range_m[0]))
        span_m = near_m, max(min(far_m, float(range_m[-1])), near_m + 0.01)
        self._pixels = {name: self._colour(*layer, span_m) for name, layer in self._layers.items()}
        if self.look.by_range:
            self.bar.set_scale(RANGES, span_m, "range (m)")
        elif self.look.decibels:
            self.bar.set_scale(LEVELS, (-SPAN_DB, 0), "level (dB)")
        else:
            self.bar.set_scale(LEVELS, (0, 1), "amplitude")

    def _colour(self, level: Floats, range_m: Floats, span_m: Span) -> Pixels:
        shade = shades(1 + to_decibels(level) / SPAN_DB if self.look.decibels else level)[::-1]
        if not self.look.by_range:
            return _LEVEL_PIXELS.take(shade)
        hue = shades((range_m - span_m[0]) / (span_m[1] - span_m[0]))[::-1]
        return np.ascontiguousarray(_RANGE_PIXELS[hue, shade])

    def _paint(self, name: str, painter: QPainter) -> None:
        if name in self._pixels:
            paint_pixels(painter, self._pixels[name], smooth=True)
        else:
            painter.fillRect(painter.window(), Qt.GlobalColor.black)
            if not self.plots[0].notice:
                paint_words(painter, self._excuses.get(name, ""))
        title = painter.fontMetrics().boundingRect(name).adjusted(-6, -2, 6, 2)
        title.moveTo(0, 0)
        painter.fillRect(title, Qt.GlobalColor.black)  # a bright echo may lie under it
        painter.setPen(TEXT)
        painter.drawText(title, Qt.AlignmentFlag.AlignCenter, name)

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        pixel = tuple(np.abs(ANGLES_DEG - angle_deg).argmin() for angle_deg in (y, x))
        parts = [f"azimuth {ANGLES_DEG[pixel[1]]:+.0f}°", f"elevation {ANGLES_DEG[pixel[0]]:+.0f}°"]
        if under := self._layers.get(NAMES[self.plots.index(plot)]):
            parts.append(f"range {under[1][pixel]:.2f} m")
        for name, (level, _) in self._layers.items():
            parts.append(f"{name.lower()} {level[pixel]:.2f} ({to_decibels(level)[pixel]:.1f} dB)")
        return "   ".join(parts)
