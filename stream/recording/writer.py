"""Writes a recording."""

import os
from typing import IO

from mcap.writer import CompressionType, Writer

from clearecho.stream.codec import encode
from clearecho.stream.messages import Capture
from clearecho.stream.recording import FORMAT_VERSION, METADATA_NAME, TOPIC


class RecordingWriter:
    """Use it in a `with` block: leaving the block writes the index that completes the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        # Radar data is mostly noise, which does not compress.
        self._mcap = Writer(file, compression=CompressionType.NONE)
        self._mcap.start(library="clearecho")
        self._mcap.add_metadata(METADATA_NAME, {"format_version": str(FORMAT_VERSION)})
        self._channel = self._mcap.register_channel(TOPIC, "msgpack", schema_id=0)
        self._start_ns: int | None = None

    def write(self, frame: Capture) -> None:
        header = frame.header
        elapsed_ns = round(header.time_s * 1e9)
        if self._start_ns is None:
            self._start_ns = max(0, header.wall_ns - elapsed_ns)
        self._mcap.add_message(
            self._channel,
            log_time=self._start_ns + elapsed_ns,  # steady, whatever the wall clock does
            publish_time=header.wall_ns,
            sequence=header.sequence & 0xFFFFFFFF,
            data=encode(frame),
        )

    def sync(self) -> None:
        """Put every frame written so far on the disk."""
        self._mcap.flush()  # type: ignore[no-untyped-call]
        os.fsync(self._file.fileno())

    def __enter__(self) -> "RecordingWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._mcap.finish()  # type: ignore[no-untyped-call]
        os.fsync(self._file.fileno())
