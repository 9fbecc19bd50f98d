"""The strip that says what the frames are, and how the chain is doing."""

import time

from PySide6.QtWidgets import QHBoxLayout, QLabel, QWidget

from clearecho.nodes.viewer.theme import ALARM, GREY, plain_label
from clearecho.nodes.viewer.watch import Watch
from clearecho.stream.colours import SOURCE_COLOURS

SILENT_S = 1.0


class Strip(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.source, self.figures = plain_label(), plain_label(elastic=True)
        self.health, self.recording = plain_label(), plain_label()
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        for label in (self.source, self.figures, self.health, self.recording):
            row.addWidget(label, stretch=label is self.figures)

    def show_state(self, watch: Watch, notice: str, waiting: str) -> None:
        """`notice` says since when frames are missing, and `waiting` why none has come yet."""
        moment, sensor, nodes = watch.feed.moment, watch.sensor, watch.nodes
        colour = GREY
        if moment is None:
            source, figures = "NO FRAMES YET", waiting
        elif notice:
            source, figures = notice.upper(), f"was {moment.frame.header.label}"
        else:
            source, figures = moment.frame.header.label, _figures(watch)
            colour = SOURCE_COLOURS[moment.frame.header.source]
        _set(self.source, source, colour, "font: bold 14pt")
        _set(self.figures, figures, colour)

        unwell = [node for node in nodes if node.state not in ("running", "finished")]
        if nodes and time.monotonic() - watch.line.heard_s > SILENT_S:
            _set(self.health, "supervisor silent", GREY)
        elif unwell:
            node, more = unwell[0], len(unwell) - 1
            health = f"{node.name}: {node.state}" + f" (and {more} more)" * bool(more)
            _set(self.health, health, GREY if node.state == "starting" else ALARM)
            if node.detail and (notice or moment is None):
                _set(self.figures, f"{figures}  ·  {node.detail}", colour)
        elif nodes:
            restarts = sum(node.restarts for node in nodes)
            health = f"{len(nodes)} nodes well" + f"  ·  restarts: {restarts}" * bool(restarts)
            _set(self.health, health + "  ·  watching only" * (not watch.may_control), colour)
        else:
            _set(self.health, "no supervisor", colour)
        if sensor and sensor.recording:
            _set(self.recording, "● RECORDING", ALARM, "font-weight: bold")
        self.recording.setVisible(bool(sensor and sensor.recording))


def _figures(watch: Watch) -> str:
    assert watch.feed.moment
    frame, playback = watch.feed.moment.frame, watch.playback
    parts = [frame.header.sensor]
    if playback and playback.paused:
        parts.append("paused")
    else:
        if (rate_hz := watch.rate_hz()) is not None:
            parts.append(f"{rate_hz:.1f} Hz")
        if (latency_s := watch.latency_s()) is not None:
            parts.append(f"latency {1000 * latency_s:.0f} ms")
    if nodes := watch.nodes:
        # A frame that one node lacks is lacking in all after it, so a sum would count it again.
        parts.append(f"{max(node.drops for node in nodes)} dropped")
    parts.append("learning the background" if frame.learning else frame.note)
    return "  ·  ".join(parts)


def _set(label: QLabel, text: str, colour: str, font: str = "") -> None:
    label.setText(text)
    sheet = f"background: {colour}; color: white; padding: 5px 10px; {font}"
    if label.styleSheet() != sheet:
        label.setStyleSheet(sheet)
