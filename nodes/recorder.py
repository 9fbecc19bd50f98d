"""Writes every `raw` frame to a recording."""

import os
import time
from itertools import chain

from clearecho.nodes.loop import Node
from clearecho.nodes.settings import Recorder
from clearecho.stream.errors import UserError, log
from clearecho.stream.files import check_output
from clearecho.stream.recording.writer import RecordingWriter

SYNC_S = 0.5


def run(settings: Recorder, node: Node) -> None:
    path = settings.output
    check_output(path, force=settings.force)
    node.ready()
    frames = node.frames("raw")
    # A run that never gets going leaves no empty file, and spares the one that --force named.
    first = next(filter(None, frames), None)
    if first is None:
        return
    if settings.force:
        path.unlink(missing_ok=True)
    count, synced_s = 0, time.monotonic()
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file, RecordingWriter(file) as writer:
            for frame in chain([first], frames):
                if frame is not None:
                    writer.write(frame)
                    count += 1
                if time.monotonic() - synced_s > SYNC_S:
                    synced_s = time.monotonic()
                    writer.sync()
    except OSError as error:
        raise UserError(
            f"Recording to {path} stopped: {error.strerror}. What was written before still "
            "opens. Record again to a new file on a disk with room."
        ) from error
    log.info("Recorded %d frames to %s.", count, path)
