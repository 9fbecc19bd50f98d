"""The operator's controls: sensor, recording, background, range gate and model."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QInputDialog, QLabel, QToolBar

from clearecho.nodes.viewer.actions import add_action, add_menu, ask_for_file
from clearecho.nodes.viewer.watch import Watch
from clearecho.stream.control import Record, Relearn, SetGate, SetModel
from clearecho.stream.denoising.loading import shipped_models

MAX_GATE_M = 99.0


class ControlBar(QToolBar):
    """Each control shows the chain's own state, so that several viewers agree."""

    def __init__(self, watch: Callable[[], Watch]) -> None:
        super().__init__("Controls")
        self._watch = watch
        self.sensors = QComboBox()
        self.sensors.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.sensors.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.sensors.activated.connect(self._choose_sensor)
        self._sensor_slot = self.addWidget(self.sensors)
        self.record = add_action(
            self, "● Record", "Ctrl+R", lambda on: watch().send(Record(on=on)), checkable=True
        )
        self.relearn = add_action(
            self,
            "Relearn",
            "Ctrl+B",
            lambda _: watch().send(Relearn()),
            tip="Learn the background again. The room should be empty for a second",
        )
        self._steering = [self.record, self.relearn, self.addWidget(QLabel(" Gate "))]
        self.gate = QDoubleSpinBox(), QDoubleSpinBox()
        for edge, box in enumerate(self.gate):
            box.setRange(0, MAX_GATE_M)
            box.setSingleStep(0.1)
            box.setSuffix(" m")
            box.setKeyboardTracking(False)
            box.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            box.valueChanged.connect(partial(self._set_gate, edge))
            box.editingFinished.connect(box.clearFocus)  # which gives the keys back to the window
            self._steering.append(self.addWidget(box))
        button, self.models = add_menu(self, "Model")
        self._steering.append(button)
        for name in shipped_models():
            add_action(self.models, name, "", partial(self._set_model, name))
        add_action(self.models, "From a file…", "Ctrl+M", lambda _: self._ask_for_model())

    def show_state(self) -> None:
        watch = self._watch()
        status, sensor, moment = watch.status, watch.sensor, watch.feed.moment
        names = [one.name for one in status.sensors] if status else []
        if names != [self.sensors.itemText(index) for index in range(self.sensors.count())]:
            self.sensors.clear()
            self.sensors.addItems(names)
        self._sensor_slot.setVisible(len(names) > 1)
        imaging = not moment or moment.frame.range_step_m > 0  # else there are only signatures
        for action in (*self._steering, *self.models.actions()):
            action.setEnabled(watch.may_control and (imaging or action is self.record))
        starting = any((n.type, n.state) == ("recorder", "starting") for n in watch.nodes)
        self.record.setChecked(bool(sensor and sensor.recording) or starting)
        if sensor:
            self.sensors.setCurrentText(sensor.name)
        for box, edge_m in zip(self.gate, self._gate_m(), strict=True):
            if imaging and not box.hasFocus() and box.value() != round(edge_m, 2):
                with QSignalBlocker(box):
                    box.setValue(edge_m)

    def _gate_m(self) -> list[float]:
        """As last set, or as recorded, or else all the ranges that there are."""
        sensor, moment = self._watch().sensor, self._watch().feed.moment
        if sensor and sensor.controls.gate_m:
            return list(sensor.controls.gate_m)
        if moment is None:
            return [0.0, MAX_GATE_M]
        return list(moment.frame.header.controls.gate_m or moment.frame.range_m[[0, -1]].tolist())

    def _choose_sensor(self, index: int) -> None:
        if (status := self._watch().status) and index < len(status.sensors):
            self._watch().choose(status.sensors[index])

    def _set_gate(self, edge: int, edge_m: float) -> None:
        gate_m = self._gate_m()  # the other box may be a moment behind
        gate_m[edge] = edge_m
        self._watch().send(SetGate(gate_m=(gate_m[0], gate_m[1])))

    def _set_model(self, model: object, _: bool = False) -> None:
        self._watch().send(SetModel(model=str(model)))

    def _ask_for_model(self) -> None:
        if not self._watch().connect:
            ask_for_file(self, "Choose a model", "All files (*)", self._set_model)
            return
        dialog = QInputDialog(self)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setWindowTitle("Choose a model")
        dialog.setLabelText("The path of a model file on the sensor's host:")
        dialog.textValueSelected.connect(self._set_model)
        dialog.open()
