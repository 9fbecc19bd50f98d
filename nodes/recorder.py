"""Writes every `raw` frame to a recording, and with them the imager's background."""

import time

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Recorder
from clearecho.stream.errors import UserError, log
from clearecho.stream.imaging.snapshot_file import SnapshotFile
from clearecho.stream.messages import Header, Snapshot
from clearecho.stream.recording.segments import LiveRecording

SYNC_S = 0.4  # with a wait for the next frame and the fsync itself, still under a second
LOOK_S = 0.2  # of the stream's own time, between looks for a new background


def run(settings: Recorder, node: Node) -> None:
    output = settings.output
    try:
        with LiveRecording(
            output, settings.recording, resume=node.wiring.restarts > 0
        ) as recording:
            if recording.path != output:
                log.warning("%s is kept as it is. Recording goes on in %s.", output, recording.path)
            _record(recording, node)
    except OSError as error:
        raise UserError(
            f"Recording to {output} has STOPPED: {error.strerror}. All that was written before "
            "still opens. Make room or choose another place, and record again."
        ) from error
    if recording.frames:
        log.info(
            "Recorded %d frames to %s.",
            recording.frames,
            output if output.is_dir() else recording.path,
        )
    node.report.sent = recording.frames


def _record(recording: LiveRecording, node: Node) -> None:
    background = SnapshotFile(node.wiring.bus)
    waiting: Snapshot | None = None  # until we have reached the frame that it was made after
    looked: Header | None = None
    synced_s, missed = time.monotonic(), 0
    for frame in node.frames(idle=True):
        if frame is not None and not frame.header.preroll:
            header = frame.header
            if looked is None or abs(header.time_s - looked.time_s) >= LOOK_S:
                looked, waiting = header, waiting or background.read_if_new()
            if waiting and waiting.header.run_id != header.run_id:
                waiting = None
            if waiting and waiting.header.sequence < header.sequence:
                recording.note(waiting)
                waiting = None
            recording.write(frame)
        if time.monotonic() - synced_s > SYNC_S and recording.frames > node.report.sent:
            synced_s = time.monotonic()
            recording.sync()
            node.report.sent = recording.frames  # those that are safe on the disk
            if node.report.missed > missed:
                missed = node.report.missed
                log.warning("%d frames so far did not reach the recording.", missed)
    if node.input and node.input.ended:
        recording.note(node.input.ended)
