"""What the window expects of a panel."""

from typing import ClassVar

from PySide6.QtWidgets import QHBoxLayout, QWidget

from clearecho.nodes.viewer.feed import Moment
from clearecho.nodes.viewer.layout import Layout
from clearecho.nodes.viewer.plot import Plot


class Panel(QWidget):
    title: ClassVar[str]
    topics: ClassVar[tuple[str, ...]] = ()  # what it wants in `Moment.beside`
    usual: ClassVar[bool] = True  # whether it shows before the first frame

    def __init__(self, look: Layout) -> None:
        super().__init__()
        self.look = look
        self.plots: list[Plot] = []
        self.row = QHBoxLayout(self)
        self.row.setContentsMargins(0, 0, 0, 0)
        self.row.setSpacing(0)

    def add(self, plot: Plot) -> Plot:
        self.plots.append(plot)
        self.row.addWidget(plot, stretch=1)
        return plot

    def suits(self, moment: Moment) -> bool:
        """Whether the stream has anything for it. If not, it makes room for the others."""
        return moment.frame.range_step_m > 0

    def take(self, moment: Moment) -> None:
        """Get ready to paint a moment. The same one comes again when the look changes."""
        raise NotImplementedError

    def forget(self) -> None:
        """Drop all that is shown: what follows is of another stream."""
        raise NotImplementedError

    def read_out(self, plot: Plot, x: float, y: float) -> str:
        """What lies under the cursor."""
        raise NotImplementedError
