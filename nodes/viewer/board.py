"""The panels, in docks that the user can resize, move and hide."""

from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow

from clearecho.nodes.viewer.feed import Moment
from clearecho.nodes.viewer.layout import Layout
from clearecho.nodes.viewer.panels import ROWS
from clearecho.nodes.viewer.panels.base import Panel

FIRST_ROW_SHARE = 1.3


class Board(QMainWindow):
    def __init__(self, look: Layout) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setDockNestingEnabled(True)
        self._look = look
        self._stream: object = None
        self._rows = [[self._dock(kind(look)) for kind in row] for row in ROWS]
        self.docks = {panel: dock for row in self._rows for panel, dock in row}
        self.arrange()

    def _dock(self, panel: Panel) -> tuple[Panel, QDockWidget]:
        dock = QDockWidget(panel.title, self)
        dock.setObjectName(panel.title)
        dock.setWidget(panel)
        # None may float: away from the strip, nothing would say that its frames are not live.
        dock.setFeatures(QDockWidget.DockWidgetFeature.DockWidgetMovable)
        return panel, dock

    def arrange(self) -> None:
        """Put every panel in its first place."""
        rows = [[dock for _, dock in row] for row in self._rows]
        for row in rows:
            self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, row[0])
            row[0].show()
        for row in rows:
            for left, right in pairwise(row):
                self.splitDockWidget(left, right, Qt.Orientation.Horizontal)
                right.show()
            self.resizeDocks(row, [1000] * len(row), Qt.Orientation.Horizontal)
        heights = [round(1000 * FIRST_ROW_SHARE), *[1000] * (len(rows) - 1)]
        self.resizeDocks([row[0] for row in rows], heights, Qt.Orientation.Vertical)

    def draw(self, moment: Moment | None) -> None:
        """Show a moment, or with None show nothing."""
        header = moment and moment.frame.header
        # A replay puts a new prefix on the run id at every seek, and is still the same stream.
        stream = header and (header.source, header.run_id.rpartition("-")[2])
        for panel, dock in self.docks.items():
            suits = panel.suits(moment) if moment else panel.usual
            wanted = suits and panel.title not in self._look.hidden
            if stream != self._stream or wanted == dock.isHidden():
                panel.forget()
                dock.setVisible(wanted)
            if wanted:
                if moment:
                    panel.take(moment)
                for plot in panel.plots:
                    plot.canvas.update()
        self._stream = stream

    def grey_out(self, notice: str) -> None:
        """Put a notice over every plot, or with "" take it away."""
        for panel in self.docks:
            for plot in panel.plots:
                plot.notice = notice
                plot.canvas.update()

    def read_out(self) -> str:
        for panel in self.docks:
            for plot in panel.plots:
                if place := plot.cursor_at():
                    return panel.read_out(plot, *place)
        return ""
