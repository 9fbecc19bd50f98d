"""Axes that are drawn once, around a canvas that is painted for every frame.

An item that changes inside a pyqtgraph scene has the scene traversed and its neighbours painted
again. So pyqtgraph draws only the axes, and the data go on an opaque widget that covers the view.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QVBoxLayout, QWidget

from clearecho.nodes.viewer.theme import BACKGROUND, FAINT, TEXT
from clearecho.stream.colours import Colours

import pyqtgraph as pg  # isort: skip  (after PySide6, so that it picks that binding)

Span = tuple[float, float]
Pixels = NDArray[np.uint32]  # 0xffRRGGBB, which Qt scales to the screen with no conversion

LEFT_LINES, BOTTOM_LINES, MARGIN_PX = 3.0, 2.2, 7  # around the canvas; the first two in text lines
VEIL = QColor(70, 74, 82, 215)


def packed(colours: Colours) -> Pixels:
    pixels: Pixels = colours @ np.array([1 << 16, 1 << 8, 1], np.uint32) | np.uint32(0xFF000000)
    return pixels


class Plot(QWidget):
    """`paint` fills the canvas. With `to_scale`, a unit is as long across as it is up."""

    def __init__(
        self,
        x_label: str,
        y_label: str,
        paint: Callable[[QPainter], None],
        *,
        to_scale: bool = False,
    ) -> None:
        super().__init__()
        self.x_span, self.y_span = (0.0, 1.0), (0.0, 1.0)
        self.notice = ""  # while there is one, the data are greyed out under it
        self._to_scale = to_scale
        self._view = pg.PlotWidget(background=BACKGROUND, enableMenu=False)
        self._view.setEnabled(False)  # the axes take no input
        self._item = item = self._view.getPlotItem()
        item.hideButtons()
        line_px = self.fontMetrics().height()
        self._left_px, self._bottom_px = round(LEFT_LINES * line_px), round(BOTTOM_LINES * line_px)
        self.x_axis, self.y_axis = item.getAxis("bottom"), item.getAxis("left")
        self.x_axis.setHeight(self._bottom_px)
        self.y_axis.setWidth(self._left_px)
        for axis, label in ((self.x_axis, x_label), (self.y_axis, y_label)):
            axis.setPen(FAINT)
            axis.setTextPen(FAINT)
            axis.setLabel(label)
            axis.enableAutoSIPrefix(False)
            axis.setStyle(tickLength=3, maxTickLevel=1, hideOverlappingLabels=False)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._view)
        self.canvas = _Canvas(self, paint)
        self.setMinimumSize(self._left_px + 80, self._bottom_px + 60)

    def set_spans(self, x_span: Span, y_span: Span) -> None:
        if (x_span, y_span) != (self.x_span, self.y_span):
            self.x_span, self.y_span = x_span, y_span
            self._item.setRange(xRange=x_span, yRange=y_span, padding=0)
            self._place()

    def resizeEvent(self, _: QEvent) -> None:
        self._place()

    def _place(self) -> None:
        width = room_x = self.width() - self._left_px - 3 * MARGIN_PX
        height = room_y = self.height() - self._bottom_px - 2 * MARGIN_PX
        if self._to_scale:
            shape = (self.x_span[1] - self.x_span[0]) / (self.y_span[1] - self.y_span[0])
            width, height = min(width, round(height * shape)), min(height, round(width / shape))
        left, top = (room_x - width) // 2 + MARGIN_PX, (room_y - height) // 2 + MARGIN_PX
        right, bottom = room_x - width - left + 3 * MARGIN_PX, room_y - height - top + 2 * MARGIN_PX
        self._item.layout.setContentsMargins(left, top, right, bottom)
        self.canvas.setGeometry(left + self._left_px, top, width, height)

    def to_px(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Numbers or arrays in the axes' units, as places on the canvas."""
        (left, right), (bottom, top) = self.x_span, self.y_span
        return (
            (x - left) * (self.canvas.width() / (right - left)),
            (top - y) * (self.canvas.height() / (top - bottom)),
        )

    def point(self, x: float, y: float) -> QPointF:
        return QPointF(*self.to_px(x, y))

    def polyline(self, x: ArrayLike, y: ArrayLike) -> QPolygonF:
        line: QPolygonF = pg.functions.create_qpolygonf(np.size(x))
        places = pg.functions.ndarray_from_qpolygonf(line)
        places[:, 0], places[:, 1] = self.to_px(np.asarray(x), np.asarray(y))
        return line

    def cursor_at(self) -> tuple[float, float] | None:
        """Where the mouse is, in the axes' units."""
        if self.canvas.mouse is None:
            return None
        across, down = self.canvas.mouse
        (left, right), (bottom, top) = self.x_span, self.y_span
        return left + across * (right - left), top - down * (top - bottom)


def paint_pixels(painter: QPainter, pixels: Pixels, *, smooth: bool) -> None:
    """Stretch (rows from the top, columns) over all that `painter` paints on."""
    rows, columns = pixels.shape
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
    painter.drawImage(
        painter.window(), QImage(pixels.data, columns, rows, QImage.Format.Format_RGB32)
    )


def paint_words(painter: QPainter, words: str) -> None:
    painter.setPen(TEXT)
    flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
    painter.drawText(painter.window().adjusted(8, 8, -8, -8), flags, words)


class _Canvas(QWidget):
    def __init__(self, plot: Plot, paint: Callable[[QPainter], None]) -> None:
        super().__init__(plot)
        self.mouse: tuple[float, float] | None = None  # across and down, in 0..1
        self._plot, self._paint = plot, paint
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self._paint(painter)
            if self._plot.notice:
                painter.fillRect(self.rect(), VEIL)
                paint_words(painter, self._plot.notice)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        place = event.position()
        inside = self.rect().contains(place.toPoint())
        self.mouse = (place.x() / self.width(), place.y() / self.height()) if inside else None

    def leaveEvent(self, _: QEvent) -> None:
        self.mouse = None
