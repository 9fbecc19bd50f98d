"""Publishes a recording's frames on `raw`, with their recorded timing."""

import secrets
from collections.abc import Iterator

from msgspec.structs import replace

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Replay
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Capture
from clearecho.stream.recording.reader import Recording, open_recording

LOOP_PAUSE_S = 0.1


def run(settings: Replay, node: Node) -> None:
    recording = open_recording(settings.recording)
    raw = node.publisher("raw")
    while not node.stopping:
        wait = None
        run_ids: dict[str, str] = {}  # new ones on each pass, so that the imager starts afresh
        for frame in _from_start(recording, settings.start_s):
            header = frame.header
            wait = wait or node.pacer(settings.speed)  # the clock starts when the seek is over
            if not wait(header.time_s - settings.start_s):
                return
            if header.run_id not in run_ids:
                run_ids = {header.run_id: secrets.token_hex(8)}
            header = replace(header, run_id=run_ids[header.run_id]).sent_now()
            raw.send(replace(frame, header=header))
        if not settings.loop:
            return
        node.pacer(settings.speed)(LOOP_PAUSE_S)


def _from_start(recording: Recording, start_s: float) -> Iterator[Capture]:
    last_s = 0.0
    for frame in recording:
        last_s = frame.header.time_s
        if last_s >= start_s:
            yield frame
    if last_s < start_s:
        raise UserError(f"{recording.path} lasts only {last_s:.1f} s. Give an earlier --start.")
