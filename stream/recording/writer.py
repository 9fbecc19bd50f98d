"""Writes one file of a recording."""

import os
from typing import IO

from mcap.writer import CompressionType, Writer

from clearecho.stream.codec import encode
from clearecho.stream.messages import Capture, End, Header, Snapshot
from clearecho.stream.recording import (
    BACKGROUND,
    END,
    FORMAT_VERSION,
    FRAMES,
    METADATA_NAME,
    TOPICS,
    seal,
)


class Timeline:
    """Gives frames their log times. The wall clock sets only the first, so its jumps do no harm."""

    def __init__(self, not_before_ns: int = 0) -> None:
        self.now_ns = not_before_ns
        self._zero_ns = 0  # the log time of the run's time_s = 0
        self._last: Header | None = None

    def advance(self, header: Header) -> int:
        last, elapsed_ns = self._last, round(header.time_s * 1e9)
        if last is None:
            self._zero_ns = max(self.now_ns, header.wall_ns) - elapsed_ns
        elif header.run_id != last.run_id or header.time_s < last.time_s:
            pause_ns = max(0, header.monotonic_ns - last.monotonic_ns)
            self._zero_ns = self.now_ns + pause_ns - elapsed_ns
        self._last, self.now_ns = header, self._zero_ns + elapsed_ns
        return self.now_ns


class RecordingWriter:
    """Use it in a `with` block: leaving the block writes the index that completes the file."""

    def __init__(self, file: IO[bytes], timeline: Timeline | None = None) -> None:
        self._file = file
        self._timeline = timeline or Timeline()
        # Radar data is mostly noise, which does not compress.
        self._mcap = Writer(file, compression=CompressionType.NONE)
        self._mcap.start(library="clearecho")
        self._mcap.add_metadata(METADATA_NAME, {"format_version": str(FORMAT_VERSION)})
        for topic in TOPICS.values():  # MCAP numbers them from 1, as TOPICS does
            self._mcap.register_channel(topic, "msgpack", schema_id=0)

    def write(self, message: Capture | Snapshot | End) -> None:
        if isinstance(message, Capture):
            header = message.header
            self.add(FRAMES, self._timeline.advance(header), encode(message), header.sequence)
        else:
            channel = END if isinstance(message, End) else BACKGROUND
            self.add(channel, self._timeline.now_ns, encode(message))

    def add(self, channel: int, log_time_ns: int, data: bytes, sequence: int = 0) -> None:
        """Store a message that is already encoded and timed."""
        self._mcap.add_message(
            channel,
            log_time=log_time_ns,
            publish_time=log_time_ns,
            sequence=sequence & 0xFFFFFFFF,
            data=seal(channel, log_time_ns, data) + data,
        )

    def sync(self) -> None:
        """Put every frame written so far on the disk."""
        self._mcap.flush()  # type: ignore[no-untyped-call]
        os.fsync(self._file.fileno())

    def __enter__(self) -> "RecordingWriter":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self._mcap.finish()  # type: ignore[no-untyped-call]
            os.fsync(self._file.fileno())
