"""Reads a recording, whole or cut short, one frame at a time."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from msgspec.structs import replace

from clearecho.stream.codec import MAX_MESSAGE_BYTES, MalformedError, VersionError, decode, encode
from clearecho.stream.errors import UserError, log
from clearecho.stream.messages import Capture, Header
from clearecho.stream.recording import FORMAT_VERSION, METADATA_NAME, TOPIC

_DAMAGE = (McapError, struct.error, ValueError, OverflowError, MemoryError)


class Recording:
    """The frames of a recording, marked as a replay, with `time_s` counted from the first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = sorted(path.glob("*.mcap")) if path.is_dir() else [path]
        first = next(self._stored(quiet=True), None)
        if first is None:
            raise UserError(
                f"{path} holds no whole frame of a Clearecho recording. Make a recording with "
                "`clearecho run --record`, or from other files with `clearecho import`."
            )
        self.first = first

    def count_hint(self) -> int:
        """About how many frames there are, judged by size."""
        return sum(file.stat().st_size for file in self.files) // len(encode(self.first))

    def __iter__(self) -> Iterator[Capture]:
        last: Header | None = None
        origin_s = 0.0
        for frame in self._stored(quiet=False):
            header = frame.header
            if last is None:
                origin_s = header.time_s
            elif header.run_id != last.run_id or header.time_s < last.time_s:
                # The source started again, and its clock with it. Keep the pause between runs.
                pause_s = max(0, header.wall_ns - last.wall_ns) / 1e9
                origin_s += header.time_s - last.time_s - pause_s
            last = header
            time_s = max(0.0, header.time_s - origin_s)
            yield replace(frame, header=replace(header, source="replay", time_s=time_s))

    def _stored(self, *, quiet: bool) -> Iterator[Capture]:
        malformed = 0
        for file in self.files:
            count = 0
            for data in _messages(file):
                if data is None:
                    if not quiet:
                        log.warning("%s is cut short or damaged after %d frames.", file, count)
                    break
                try:
                    frame = decode(data)
                except VersionError as error:
                    raise UserError(f"{file}: {error}. Upgrade Clearecho.") from error
                except MalformedError:
                    frame = None
                if isinstance(frame, Capture):
                    count += 1
                    yield frame
                else:
                    malformed += 1
        if malformed and not quiet:
            log.warning("Dropped %d malformed frames of %s.", malformed, self.path)


def _messages(path: Path) -> Iterator[bytes | None]:
    """The encoded frames in one file, and then None if it breaks off."""
    channels = set()
    with path.open("rb") as file:
        reader = StreamReader(file, validate_crcs=True, record_size_limit=2 * MAX_MESSAGE_BYTES)
        try:
            for record in reader.records:
                match record:
                    case records.Message() if record.channel_id in channels:
                        yield record.data
                    case records.Channel() if record.topic == TOPIC:
                        channels.add(record.id)
                    case records.Metadata() if record.name == METADATA_NAME:
                        _check_version(path, record.metadata.get("format_version"))
        except _DAMAGE:
            yield None


def _check_version(path: Path, version: str | None) -> None:
    if version != str(FORMAT_VERSION):
        raise UserError(
            f"{path} has recording format {version!r}, and this release reads format "
            f"{FORMAT_VERSION}. Upgrade Clearecho."
        )


def open_recording(path: str | os.PathLike[str]) -> Recording:
    """Open an `.mcap` file, or a folder of them in name order, and iterate over its frames."""
    return Recording(Path(path))
