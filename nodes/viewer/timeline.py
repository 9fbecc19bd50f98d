"""A replay's controls: play and pause, step, the timeline, speed and loop."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QComboBox, QSlider, QStyle, QToolBar

from clearecho.nodes.viewer.actions import add_action
from clearecho.nodes.viewer.theme import plain_label
from clearecho.nodes.viewer.watch import Watch
from clearecho.stream.control import Loop, Pause, Seek, SetSpeed, Step

SPEEDS = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, None)
JUMP_S = 5.0
NOTCHES = 100_000


class _Slider(QSlider):
    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Bring the handle to the click, as media players do, rather than move it by a page."""
        place = round(event.position().x())
        self.setValue(QStyle.sliderValueFromPosition(0, NOTCHES, place, self.width()))
        super().mousePressEvent(event)
        self.sliderMoved.emit(self.value())


class Timeline(QToolBar):
    def __init__(self, watch: Callable[[], Watch]) -> None:
        super().__init__("Timeline")
        self._watch = watch
        add_action(self, "|◀", "Left ,", lambda _: self._step(-1), tip="One frame back")
        self.play = add_action(self, "Pause", "Space K", self._play_or_pause, tip="Play or pause")
        self.widgetForAction(self.play).setMinimumWidth(5 * self.fontMetrics().height())
        add_action(self, "▶|", "Right .", lambda _: self._step(1), tip="One frame on")
        self.slider = _Slider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, NOTCHES)
        self.slider.sliderMoved.connect(self._scrub)
        self.clock, self.speed = plain_label(), QComboBox()
        self.speed.addItems([_speed_text(speed) for speed in SPEEDS])
        self.speed.setToolTip("Speed  (- and +)")
        self.speed.activated.connect(lambda index: watch().send(SetSpeed(speed=SPEEDS[index])))
        for widget in (self.slider, self.clock, self.speed):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.addWidget(widget)
        self.loop = add_action(
            self, "Loop", "L", lambda on: watch().send(Loop(on=on)), checkable=True
        )
        # These have keys and no buttons.
        add_action(self.slider, "Back", "Shift+Left PgUp", lambda _: self._jump(-JUMP_S))
        add_action(self.slider, "On", "Shift+Right PgDown", lambda _: self._jump(JUMP_S))
        add_action(self.slider, "Start", "Home", lambda _: self._scrub(0))
        add_action(self.slider, "End", "End", lambda _: self._scrub(NOTCHES))
        add_action(self.slider, "Slower", "- [", lambda _: self._change_speed(-1))
        add_action(self.slider, "Faster", "+ = ]", lambda _: self._change_speed(1))

    def show_state(self) -> None:
        watch = self._watch()
        playback = watch.playback
        self.setVisible(playback is not None)
        self.setEnabled(watch.may_control)
        if playback is None:
            return
        self.play.setText("Play" if playback.paused else "Pause")
        self.loop.setChecked(playback.loop)
        self.speed.setPlaceholderText(_speed_text(playback.speed))
        if not self.speed.view().isVisible():
            self.speed.setCurrentIndex(self.speed.findText(_speed_text(playback.speed)))
        self.clock.setText(f" {_clock(self._time_s())} / {_clock(playback.duration_s)} ")
        if not self.slider.isSliderDown():
            self.slider.setValue(
                round(NOTCHES * min(self._time_s() / (playback.duration_s or 1), 1))
            )

    def _time_s(self) -> float:
        moment = self._watch().feed.moment
        return moment.frame.header.time_s if moment else 0.0

    def _play_or_pause(self, _: bool) -> None:
        if playback := self._watch().playback:
            self._watch().send(Pause(on=not playback.paused))

    def _step(self, frames: int) -> None:
        self._watch().send(Step(frames=frames))

    def _jump(self, by_s: float) -> None:
        self._watch().send(Seek(time_s=max(0.0, self._time_s() + by_s)))

    def _scrub(self, notch: int) -> None:
        if playback := self._watch().playback:
            self._watch().send(Seek(time_s=playback.duration_s * notch / NOTCHES))

    def _change_speed(self, steps: int) -> None:
        if playback := self._watch().playback:
            now = playback.speed or float("inf")
            slower = sum(speed is not None and speed < now for speed in SPEEDS)
            index = slower + (steps < 0 or playback.speed in SPEEDS) * steps
            self._watch().send(SetSpeed(speed=SPEEDS[min(max(index, 0), len(SPEEDS) - 1)]))


def _speed_text(speed: float | None) -> str:
    return "max" if speed is None else f"{speed:g}×"


def _clock(time_s: float) -> str:
    minutes, hundredths = divmod(round(100 * time_s), 6000)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{hundredths / 100:05.2f}"
