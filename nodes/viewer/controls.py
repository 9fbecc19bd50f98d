"""The operator's controls: sensor, recording, background, range gate and model."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QInputDialog, QLabel, QToolBar

from clearecho.nodes.viewer.actions import add_action, add_menu, ask_for_file
from clearecho.nodes.viewer.watch import Watch
from clearecho.stream.control import Record, Relearn, SetGate, SetModel
from clearecho.stream.denoising.model import shipped_models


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
        for box in self.gate:
            box.setRange(0, 99)
            box.setSingleStep(0.1)
            box.setSuffix(" m")
            box.setKeyboardTracking(False)
            box.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
            box.valueChanged.connect(self._set_gate)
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
        if moment and imaging and not any(box.hasFocus() for box in self.gate):
            gate_m = (sensor and sensor.controls.gate_m) or moment.frame.header.controls.gate_m
            for box, edge_m in zip(self.gate, gate_m or moment.frame.range_m[[0, -1]], strict=True):
                if box.value() != round(edge_m, 2):
                    box.blockSignals(True)
                    box.setValue(edge_m)
                    box.blockSignals(False)

    def _choose_sensor(self, index: int) -> None:
        if (status := self._watch().status) and index < len(status.sensors):
            self._watch().choose(status.sensors[index])

    def _set_gate(self) -> None:
        near, far = self.gate
        self._watch().send(SetGate(gate_m=(near.value(), far.value())))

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
