"""Starts Qt, and refreshes the window in step with the screen."""

import logging
import os
import time

from PySide6.QtCore import QMessageLogContext, Qt, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Viewer
from clearecho.nodes.viewer import cannot_start
from clearecho.nodes.viewer.theme import apply_theme
from clearecho.nodes.viewer.window import Window
from clearecho.stream.errors import log

FASTEST_MS, SLOWEST_MS = 2, 8


def _on_qt_message(kind: QtMsgType, _: QMessageLogContext, text: str) -> None:
    if kind == QtMsgType.QtFatalMsg:  # Qt would abort as soon as we return
        log.error("error: %s", cannot_start(text.split(".")[0]))
        os._exit(1)
    log.debug("Qt: %s", text)


class _NoRepeats(logging.Filter):
    """Each topic has its own link to a gateway, and all of them complain alike."""

    last = ""

    def filter(self, record: logging.LogRecord) -> bool:
        last, self.last = self.last, record.getMessage()
        return self.last != last


def start_qt() -> QApplication:
    qInstallMessageHandler(_on_qt_message)
    app = QApplication(["clearecho"])
    apply_theme(app)
    return app


def refresh_timer(window: Window) -> QTimer:
    """It runs at twice the screen's rate, as it can't be told just when the screen refreshes."""
    period_ms = int(500 / (window.screen().refreshRate() or 60))
    timer = QTimer(window, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(window.refresh)
    timer.start(min(max(period_ms, FASTEST_MS), SLOWEST_MS))
    return timer


def show(settings: Viewer, node: Node) -> None:
    log.addFilter(_NoRepeats())
    app = start_qt()
    window = Window(node.wiring.bus, settings.connect)

    def report() -> None:
        if window.shown and window.shown.frame.header is not node.meter.last:
            node.meter.add(window.shown.frame.header, time.monotonic_ns())
        if node.should_stop():
            window.close()
            app.exit()  # even if a dialog is open

    refresh_timer(window).timeout.connect(report)
    window.show()
    node.ready()
    app.exec()
    window.let_go()
