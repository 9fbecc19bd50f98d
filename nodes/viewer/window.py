"""The window: a status strip, the image beside its denoised version, and the range profile."""

import time

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QLabel, QVBoxLayout, QWidget

from clearecho.stream.messages import ANGLES_DEG, Denoised, Floats

import pyqtgraph as pg  # isort: skip  (after PySide6, so that it picks that binding)

STALE_S = 1.0
STALE_OPACITY = 0.25
GREY = "#4a4f57"
SOURCE_COLOURS = {"live": "#1a7f37", "simulated": "#b35900", "replay": "#1f5fbf"}
PROFILE_SPAN_DB = 50


class ImagePanel:
    """One frontal image, with axes in degrees."""

    def __init__(self, title: str) -> None:
        edge = float(ANGLES_DEG[-1] + (ANGLES_DEG[1] - ANGLES_DEG[0]) / 2)
        self._rect = QRectF(-edge, -edge, 2 * edge, 2 * edge)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.plot = pg.PlotItem(
            title=title, labels={"bottom": "azimuth (°)", "left": "elevation (°)"}, enableMenu=False
        )
        self.plot.addItem(self.image)
        self.plot.setAspectLocked()
        self.plot.setRange(self._rect, padding=0)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()

    def draw(self, pixels: Floats | None) -> None:
        if pixels is None:
            self.image.clear()
        else:
            self.image.setImage(pixels, autoLevels=False, rect=self._rect)


class Window(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("Clearecho")
        self.resize(1100, 720)
        self.status = QLabel()
        self.status.setTextFormat(Qt.TextFormat.PlainText)  # names in it are users' text
        self.status.setWordWrap(True)
        self.input, self.output = ImagePanel("Image"), ImagePanel("Denoised")
        self._profile_plot = pg.PlotItem(
            labels={"bottom": "range (m)", "left": "echo (dB)"}, enableMenu=False
        )
        self._profile_plot.setMouseEnabled(False, False)
        self._profile_plot.hideButtons()
        self.profile = self._profile_plot.plot(pen="#f8c24a")
        bar = pg.ColorBarItem((0, 1), colorMap="viridis", interactive=False, label="amplitude")
        bar.setImageItem([self.input.image, self.output.image])
        bar.getAxis("bottom").setHeight(36)
        bar.setTitle(" ")

        panels = pg.GraphicsLayoutWidget()
        for item in (self.input.plot, self.output.plot, bar):
            panels.addItem(item)
        panels.addItem(self._profile_plot, row=1, col=0, colspan=3)
        panels.ci.layout.setRowStretchFactor(0, 5)
        panels.ci.layout.setRowStretchFactor(1, 2)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.status)
        layout.addWidget(panels, stretch=1)

        self.frame: Denoised | None = None
        self._top_db = -np.inf
        self._colour = ""
        self._set_status("Waiting for frames. Start a chain with `clearecho run`.", GREY)

    def refresh(self, frame: Denoised | None) -> None:
        """Draw `frame` if there is a new one, and say in any case how fresh the picture is."""
        if frame is not None:
            self._draw(frame)
            self.frame = frame
        if self.frame is None:
            return
        header = self.frame.header
        stale = header.age_s > STALE_S
        for item in (self.input.image, self.output.image, self.profile):
            item.setOpacity(STALE_OPACITY if stale else 1.0)
        if stale:
            since = time.strftime("%X", time.localtime(time.time() - header.age_s))
            self._set_status(f"NO FRAMES since {since}  ·  was {header.label}", GREY)
        elif frame is not None:
            doing = "learning the background" if frame.learning else frame.note
            parts = (header.label, header.sensor, f"{header.time_s:.1f} s", doing)
            self._set_status("  ·  ".join(parts), SOURCE_COLOURS[header.source])

    def _draw(self, frame: Denoised) -> None:
        self.input.draw(frame.image)
        self.output.draw(frame.denoised)
        level_db = 20 * np.log10(np.maximum(frame.range_profile, 1e-9))
        self.profile.setData(frame.range_m, level_db)
        # The axis grows to the strongest echo of the run, and otherwise holds still.
        top_db = 10 * np.ceil(level_db.max() / 10)
        new_run = self.frame is None or self.frame.header.run_id != frame.header.run_id
        if new_run or top_db > self._top_db:
            self._top_db = top_db
            self._profile_plot.setRange(
                xRange=(0, frame.range_m[-1]), yRange=(top_db - PROFILE_SPAN_DB, top_db)
            )

    def _set_status(self, text: str, colour: str) -> None:
        self.status.setText(text)
        if colour != self._colour:
            self._colour = colour
            self.status.setStyleSheet(
                f"background: {colour}; color: white; font: bold 12pt; padding: 8px"
            )
