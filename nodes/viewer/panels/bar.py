"""A colour bar with its scale."""

import numpy as np
from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from clearecho.nodes.viewer.plot import Plot, Span, packed, paint_pixels
from clearecho.nodes.viewer.theme import FAINT
from clearecho.stream.colours import LEVELS, Colours

BAR_PX = 12


class ColourBar(QWidget):
    """It is as tall as the canvas of the plot `beside` it."""

    def __init__(self, beside: Plot) -> None:
        super().__init__()
        self._beside = beside
        self._ramp, self.span, self.label = LEVELS, (0.0, 1.0), ""
        metrics = self.fontMetrics()
        self._numbers_px = metrics.horizontalAdvance("-0.000")
        self.setFixedWidth(BAR_PX + self._numbers_px + metrics.height() + 8)

    def set_scale(self, ramp: Colours, span: Span, label: str) -> None:
        if (span, label) != (self.span, self.label):
            self._ramp, self.span, self.label = ramp, span, label
            self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        canvas, line_px = self._beside.canvas, self.fontMetrics().height()
        top, height = canvas.y(), canvas.height()
        with QPainter(self) as painter:
            painter.setPen(FAINT)
            for share in np.linspace(0, 1, 3):
                value = self.span[0] + share * (self.span[1] - self.span[0])
                place = QRectF(BAR_PX + 4, top + (1 - share) * height - line_px / 2, 99, line_px)
                painter.drawText(place, f"{value:.3g}")
            painter.save()
            painter.translate(BAR_PX + 4 + self._numbers_px, top + height)
            painter.rotate(-90)
            painter.drawText(QRect(0, 0, height, line_px), Qt.AlignmentFlag.AlignCenter, self.label)
            painter.restore()
            painter.setViewport(0, top, BAR_PX, height)
            paint_pixels(painter, packed(self._ramp[::-1, None]), smooth=False)
