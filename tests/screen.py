"""A user at the real window: the X server delivers the clicks and keys, and pixels are read."""

import subprocess

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication, QMenu, QToolButton

from support import wait_for


def rgb(picture):
    image = picture.convertToFormat(QImage.Format.Format_RGBX8888)
    shape = image.height(), image.width(), 4
    return np.frombuffer(image.constBits(), np.uint8).reshape(shape)[..., :3].astype(int)


class User:
    def __init__(self, window):
        self.window = window
        self.panels = {panel.title: panel for panel in window.board.docks}
        self._focus(window)

    def until(self, condition):
        return wait_for(lambda: QApplication.processEvents() or condition(), 30)

    def _xdotool(self, *args):
        subprocess.run(["xdotool", *map(str, args)], check=True)
        QApplication.sync()

    def _focus(self, widget):
        self.until(lambda: widget.windowHandle().isExposed())
        self._xdotool("windowfocus", widget.winId())  # no window manager does it for us
        self.until(lambda: QApplication.activeWindow() is widget)

    def press(self, *keys):
        self._xdotool("key", *keys)

    def point(self, widget, place=None):
        place = widget.mapToGlobal(place or widget.rect().center())
        self._xdotool("mousemove", place.x(), place.y())

    def click(self, widget, place=None):
        self.until(lambda: widget.isVisible() and widget.isEnabled())
        self.point(widget, place)
        self._xdotool("click", 1)

    def drag_lower_edge(self, widget, down_px):
        self.point(widget, QPoint(widget.width() // 2, widget.height() + 1))
        for move in (("mousedown", 1), ("mousemove_relative", "--", 0, down_px), ("mouseup", 1)):
            self._xdotool(*move)

    def click_button(self, text):
        buttons = self.window.findChildren(QToolButton)
        self.click(self.until(lambda: next((b for b in buttons if text in b.text()), None)))

    def choose(self, button, entry):
        """From the menu under a button. That runs an event loop of its own, so it is clicked
        through before we get control again."""
        menu = next(m for m in self.window.findChildren(QMenu) if button in m.title())
        opener = next(b for b in self.window.findChildren(QToolButton) if button in b.text())
        downs = ["Down"] * (1 + [action.text() for action in menu.actions()].index(entry))
        menu.aboutToShow.connect(lambda: subprocess.run(["xdotool", "key", *downs, "Return"]))
        self.click(opener)
        menu.aboutToShow.disconnect()

    def _enter(self, text):
        self._xdotool("type", "--delay", 1, text)
        self.press("Return")

    def fill(self, box, text):
        self.click(box, QPoint(8, box.height() // 2))
        self.press("ctrl+a")
        self._enter(text)

    def answer(self, text):
        """Type into the dialog that is opening."""
        dialog = self.until(QApplication.activeModalWidget)
        self._focus(dialog)
        self._enter(text)
        self.until(lambda: QApplication.activeModalWidget() is None)
        self._focus(self.window)

    def sees(self, widget):
        """The widget's pixels, as the X server has them."""
        QApplication.sync()
        corner = widget.mapTo(self.window, QPoint())
        place = corner.x(), corner.y(), widget.width(), widget.height()
        return rgb(self.window.screen().grabWindow(self.window.winId(), *place).toImage())

    def brightest(self, plot):
        """In the units of the plot's axes. The corner with the title is left out."""
        light = self.sees(plot.canvas).sum(axis=2)
        light[:22, :80] = 0
        down, across = np.argwhere(light == light.max()).mean(axis=0) / light.shape
        return np.interp(across, (0, 1), plot.x_span), np.interp(1 - down, (0, 1), plot.y_span)

    @property
    def frame(self):
        return self.window.shown and self.window.shown.frame

    @property
    def strip(self):
        strip = self.window.strip
        labels = strip.source, strip.figures, strip.health, strip.recording
        return " | ".join(label.text() for label in labels if label.isVisible())

    @property
    def message(self):
        return self.window.message.text() if self.window.message.isVisible() else ""
