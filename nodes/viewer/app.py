"""Starts Qt, and feeds the window from the bus."""

import os

from PySide6.QtCore import QMessageLogContext, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Viewer
from clearecho.nodes.viewer import cannot_start
from clearecho.nodes.viewer.window import Window
from clearecho.stream.bus.subscriber import Subscriber
from clearecho.stream.errors import log
from clearecho.stream.messages import Denoised

REFRESH_MS = 16


def _on_qt_message(kind: QtMsgType, _: QMessageLogContext, text: str) -> None:
    if kind == QtMsgType.QtFatalMsg:  # Qt would abort as soon as we return
        log.error("error: %s", cannot_start(text.split(".")[0]))
        os._exit(1)
    log.debug("Qt: %s", text)


def show(settings: Viewer, node: Node) -> None:
    qInstallMessageHandler(_on_qt_message)
    app = QApplication(["clearecho"])
    window = Window()
    subscriber: Subscriber[Denoised] = Subscriber(
        "denoised", "latest", bus=node.wiring.bus, connect=settings.connect
    )

    def refresh() -> None:
        if node.should_stop():
            app.quit()
        window.refresh(subscriber.receive(0))

    timer = QTimer(interval=REFRESH_MS)
    timer.timeout.connect(refresh)
    timer.start()
    window.show()
    node.ready()
    with subscriber:
        app.exec()
