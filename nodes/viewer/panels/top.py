"""The room from above: each tracked person, and the way that they came."""

import math
from collections import deque

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPixmap

from clearecho.nodes.viewer.feed import Moment
from clearecho.nodes.viewer.layout import Layout
from clearecho.nodes.viewer.panels.base import Panel
from clearecho.nodes.viewer.plot import Plot, paint_words
from clearecho.nodes.viewer.theme import GREY, RAISED, TEXT
from clearecho.stream.messages import HALF_VIEW_DEG, Tracks, Truth

TRAIL_S, TRAIL_STEP_S = 6.0, 0.1
DOT_PX, MAX_RINGS = 5, 8
NEAR_CURSOR_M = 0.4
COLOURS = ("#56b4e9", "#e69f00", "#2bc99b", "#f0e442", "#e58fc0")  # apart also to the colour-blind


class TopView(Panel):
    title, topics = "Top view", ("tracks", "truth")

    def __init__(self, look: Layout) -> None:
        super().__init__(look)
        self._plot = self.add(Plot("x (m)", "z (m)", self._paint, to_scale=True))
        self._floor, self._floor_for = QPixmap(), object()
        self._reach(4.7)
        self.forget()

    def _reach(self, far_m: float) -> None:
        half_m = far_m * math.sin(math.radians(HALF_VIEW_DEG))
        self._plot.set_spans((-half_m, half_m), (0, far_m))

    def suits(self, moment: Moment) -> bool:
        return moment.frame.image is not None

    def forget(self) -> None:
        self._tracks: Tracks | None = None
        self._truth: Truth | None = None
        self._excuse = ""  # why an empty room does not mean that nobody is there
        self._run_id: str | None = None  # of the trails
        self.trails: dict[int, deque[tuple[float, float, float]]] = {}  # of time, x and z

    def take(self, moment: Moment) -> None:
        self._reach(max(float(moment.frame.range_m[-1]), 0.1))
        self._tracks = tracks = moment.beside.get("tracks")
        self._truth = moment.beside.get("truth")
        if tracks is None:
            if self._run_id is None:  # else they may come just after the frame
                self._excuse = "No tracks. Run the chain with --track."
            return
        blindness = "Learning the background" if moment.frame.learning else "No tracks in this data"
        self._excuse = blindness if tracks.blind else ""
        if tracks.header.run_id != self._run_id:
            self._run_id, self.trails = tracks.header.run_id, {}
        time_s = tracks.header.time_s
        self.trails = {track.id: self.trails.get(track.id, deque()) for track in tracks.tracks}
        for track in tracks.tracks:
            trail, (x_m, _, z_m) = self.trails[track.id], track.position_m
            if not trail or time_s - trail[-1][0] >= TRAIL_STEP_S:
                trail.append((time_s, x_m, z_m))
            while time_s - trail[0][0] > TRAIL_S:
                trail.popleft()

    def _paint(self, painter: QPainter) -> None:
        plot = self._plot
        painter.drawPixmap(0, 0, self._floor_plan())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for track in self._tracks.tracks if self._tracks else ():
            colour, (x_m, _, z_m) = QColor(COLOURS[track.id % len(COLOURS)]), track.position_m
            _, across_m, ahead_m = zip(*self.trails[track.id], (0, x_m, z_m), strict=True)
            painter.setPen(colour)
            painter.drawPolyline(plot.polyline(across_m, ahead_m))
            painter.setBrush(colour)
            place = plot.point(x_m, z_m)
            painter.drawEllipse(place, DOT_PX, DOT_PX)
            painter.drawText(place + QPointF(2 * DOT_PX, -DOT_PX), str(track.id))
        painter.setPen(TEXT)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for x_m, _, z_m in self._truth.people_m.tolist() if self._truth else ():
            painter.drawEllipse(plot.point(x_m, z_m), 2 * DOT_PX, 2 * DOT_PX)
        if self._excuse and not plot.notice:
            paint_words(painter, self._excuse)

    def _floor_plan(self) -> QPixmap:
        """The field of view, with a ring for each metre. It is kept until the size changes."""
        plot, density = self._plot, self.devicePixelRatioF()
        size, far_m = plot.canvas.size(), plot.y_span[1]
        if self._floor_for == (size, density, far_m):
            return self._floor
        self._floor, self._floor_for = QPixmap(size * density), (size, density, far_m)
        self._floor.setDevicePixelRatio(density)
        self._floor.fill(Qt.GlobalColor.black)
        sector = round(16 * (90 - HALF_VIEW_DEG)), round(32 * HALF_VIEW_DEG)  # in 1/16°

        def circle(radius_m: float) -> QRectF:
            return QRectF(plot.point(-radius_m, radius_m), plot.point(radius_m, -radius_m))

        with QPainter(self._floor) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(GREY)
            painter.setBrush(QColor(RAISED))
            painter.drawPie(circle(far_m), *sector)
            for radius_m in range(0, math.ceil(far_m), math.ceil(far_m / MAX_RINGS)):
                painter.drawArc(circle(radius_m), *sector)
        return self._floor

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        azimuth_deg, range_m = math.degrees(math.atan2(x, y)), math.hypot(x, y)
        parts = [
            f"x {x:+.2f} m   z {y:.2f} m   azimuth {azimuth_deg:+.0f}°   range {range_m:.2f} m"
        ]
        for track in self._tracks.tracks if self._tracks else ():
            if math.dist(track.position_m[::2], (x, y)) < NEAR_CURSOR_M:
                parts.append(f"track {track.id} at {math.hypot(*track.velocity_m_per_s):.1f} m/s")
        return "   ".join(parts)
