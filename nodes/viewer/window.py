"""The window: a status strip, the controls, the panels, and a replay's timeline."""

import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import QBuffer, QEvent, QSize, Qt, QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QPixmap
from PySide6.QtWidgets import QHBoxLayout, QToolBar, QVBoxLayout, QWidget

from clearecho.nodes.viewer.actions import add_action, add_menu, ask_for_file
from clearecho.nodes.viewer.board import Board
from clearecho.nodes.viewer.controls import ControlBar
from clearecho.nodes.viewer.feed import Moment
from clearecho.nodes.viewer.layout import load_layout, save_layout
from clearecho.nodes.viewer.opened import Opened
from clearecho.nodes.viewer.panels import SIDE_TOPICS
from clearecho.nodes.viewer.strip import Strip
from clearecho.nodes.viewer.theme import ALARM, FAINT, GREY, plain_label
from clearecho.nodes.viewer.timeline import Timeline
from clearecho.nodes.viewer.watch import Watch
from clearecho.stream.errors import UserError
from clearecho.stream.files import new_file

WORDS_S = 0.2  # figures that changed with every frame could not be read
MESSAGE_MS = 10_000
FIRST_SIZE = QSize(1280, 800)


class Window(QWidget):
    def __init__(self, bus: str, connect: str | None) -> None:
        super().__init__()
        self._home = bus, connect
        self.watch = Watch(bus, connect, SIDE_TOPICS)
        self.opened: Opened | None = None
        self.look = load_layout()
        self.shown: Moment | None = None
        self._notice, self._words_at_s, self._words_for = "", 0.0, object()

        self.strip, self.board = Strip(), Board(self.look)
        self.controls, self.timeline = ControlBar(lambda: self.watch), Timeline(lambda: self.watch)
        self.message, self.read_out = plain_label(), plain_label(elastic=True)
        self.message.setWordWrap(True)
        self.message.hide()
        self._message_timer = QTimer(self, singleShot=True, interval=MESSAGE_MS)
        self._message_timer.timeout.connect(self.message.hide)
        self.read_out.setStyleSheet(f"color: {FAINT}; padding: 2px 8px")
        self.read_out.setFixedHeight(self.fontMetrics().height() + 6)
        bars = QHBoxLayout()
        bars.addWidget(self.controls, stretch=1)
        bars.addWidget(self._view_bar())
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.strip)
        column.addLayout(bars)
        for widget in (self.message, self.board, self.timeline, self.read_out):
            column.addWidget(widget, stretch=widget is self.board)

        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.resize(self.screen().availableSize().boundedTo(FIRST_SIZE))
        self.restoreGeometry(self.look.geometry)
        self.board.restoreState(self.look.docks)
        self.board.draw(None)
        self._show_words()

    def _view_bar(self) -> QToolBar:
        bar = QToolBar("View")
        for text, key, name in (("dB", "D", "decibels"), ("Colour by range", "C", "by_range")):
            action = add_action(bar, text, key, partial(self._set_look, name), checkable=True)
            action.setChecked(getattr(self.look, name))
        _, self.panels = add_menu(bar, "Panels")
        for number, panel in enumerate(self.board.docks, 1):
            show = partial(self._show_panel, panel.title)
            action = add_action(self.panels, panel.title, f"Ctrl+{number}", show, checkable=True)
            action.setChecked(panel.title not in self.look.hidden)
        add_action(self.panels, "Reset the layout", "Ctrl+0", lambda _: self._reset_layout())
        kinds = "Recordings (*.mcap);;All files (*)"
        add_action(
            bar, "Open…", "Ctrl+O", lambda _: ask_for_file(self, "Replay", kinds, self.open_file)
        )
        self._close_file = add_action(bar, "Close file", "Ctrl+W", lambda _: self.open_file(None))
        add_action(bar, "Save PNG…", "Ctrl+S", lambda _: self._ask_where_to_save())
        add_action(self, "Quit", "Ctrl+Q", lambda _: self.close())
        full = Qt.WindowState.WindowFullScreen
        add_action(self, "Full", "F11", lambda _: self.setWindowState(self.windowState() ^ full))
        return bar

    def refresh(self) -> None:
        """Draw the newest frame, if there is one, and say how fresh it is."""
        try:
            self.watch.poll()
        except UserError as error:  # a gateway refuses us
            self.say(str(error), ALARM)
        if self.watch.feed.moment is not self.shown:
            self.shown = self.watch.feed.moment
            self.board.draw(self.shown)
        silent_s = self.watch.silent_s()
        if bool(silent_s) != bool(self._notice):
            self._notice = _no_frames_since(silent_s) if silent_s else ""
            self.board.grey_out(self._notice)
        self.read_out.setText(self.board.read_out() or self._footnote())
        # What the frames are must change on the screen together with the frames.
        kind = self._notice, self.shown and self.shown.frame.header.label
        if kind != self._words_for or time.monotonic() >= self._words_at_s:
            self._words_for, self._words_at_s = kind, time.monotonic() + WORDS_S
            self._show_words()

    def _show_words(self) -> None:
        if self.opened and (failure := self.opened.failure()):
            self.open_file(None)
            self.say(failure, ALARM)
        if self.watch.line.refusals:
            self.say(self.watch.line.refusals.pop(), ALARM)
        self.strip.show_state(self.watch, self._notice, self._why_waiting())
        self.controls.show_state()
        self.timeline.show_state()
        self._close_file.setVisible(self.opened is not None)
        name = [self.opened.path.name] if self.opened else []
        self.setWindowTitle(" – ".join([self.strip.source.text(), *name, "Clearecho"]))

    def _why_waiting(self) -> str:
        watch = self.watch
        if self.opened:
            return f"Opening {self.opened.path.name}"
        if watch.status:
            return "The replay is paused" if watch.playback and watch.playback.paused else "Waiting"
        if watch.connect:
            host = watch.connect.partition("@")[2]
            return f"Nothing from {host}. Is its chain running, and your key allowed there?"
        return f"Start `clearecho run` on the bus {watch.bus!r}, or drop a recording here"

    def _footnote(self) -> str:
        sensor = self.watch.sensor
        return f"Recording to {sensor.recording}" if sensor and sensor.recording else ""

    def say(self, text: str, colour: str = GREY) -> None:
        self.message.setText(text)
        self.message.setStyleSheet(f"background: {colour}; color: white; padding: 5px 10px")
        self.message.show()
        self._message_timer.start()

    def _set_look(self, name: str, on: bool) -> None:
        setattr(self.look, name, on)
        self.board.draw(self.shown)

    def _show_panel(self, title: str, on: bool) -> None:
        self.look.hidden = self.look.hidden - {title} if on else self.look.hidden | {title}
        self.board.draw(self.shown)

    def _reset_layout(self) -> None:
        self.look.hidden = set()
        for action in self.panels.actions():
            action.setChecked(True)
        self.board.arrange()
        self.board.draw(self.shown)

    def open_file(self, path: Path | None) -> None:
        """Replay a recording here, or with None go back to the chain. That runs on meanwhile."""
        self.let_go()
        self.message.hide()
        self.opened = Opened(path) if path else None
        bus, connect = (self.opened.bus, None) if self.opened else self._home
        self.watch = Watch(bus, connect, SIDE_TOPICS)

    def let_go(self) -> None:
        self.watch.close()
        if self.opened:
            self.opened.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        if len(urls) == 1 and urls[0].isLocalFile():
            event.setDropAction(Qt.DropAction.CopyAction)  # after a move, the sender may delete it
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self.open_file(Path(event.mimeData().urls()[0].toLocalFile()))

    def _ask_where_to_save(self) -> None:
        """The picture is of the moment of the click, and of the whole window with its strip."""
        name = time.strftime("clearecho-%Y%m%d-%H%M%S.png")
        ask_for_file(self, "Save", "Pictures (*.png)", partial(self._save, self.grab()), name)

    def _save(self, picture: QPixmap, path: Path) -> None:
        png = QBuffer()
        picture.save(png, "PNG")
        try:
            with new_file(path, force=True) as file:
                file.write(png.data().data())
        except (OSError, UserError) as error:
            self.say(f"The picture is not saved. {error}", ALARM)
        else:
            self.say(f"Saved {path}.")

    def closeEvent(self, _: QEvent) -> None:
        self.look.geometry = bytes(self.saveGeometry().data())
        self.look.docks = bytes(self.board.saveState().data())
        save_layout(self.look)


def _no_frames_since(silent_s: float) -> str:
    return time.strftime("No frames since %a %H:%M:%S", time.localtime(time.time() - silent_s))
