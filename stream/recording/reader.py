"""Reads a recording, whole or damaged, from any time on, one frame at a time."""

import math
import os
import struct
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice, takewhile
from pathlib import Path

from mcap.exceptions import McapError
from mcap.records import Metadata
from mcap.stream_reader import StreamReader
from msgspec.structs import replace

from clearecho.stream.codec import MalformedError, VersionError, decode, encode
from clearecho.stream.errors import UserError, log
from clearecho.stream.gaps import GapCounter
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Capture, End, Header, Snapshot
from clearecho.stream.recording import BACKGROUND, FORMAT_VERSION, FRAMES, METADATA_NAME
from clearecho.stream.recording.scan import Damage, Entry, Scanner
from clearecho.stream.recording.segments import parts_of

SECOND_NS = 1_000_000_000
SNAPSHOT_BEFORE_NS = 7 * SECOND_NS  # the imager makes one every 5 s
SNAPSHOT_AFTER_NS = 6 * SECOND_NS // 10  # any sooner than learning takes, and it was given
ROUNDING_NS = 10
BREAK_S = 2.0
# With no snapshot, the recording's first second and the time before a seek rebuild the background.
LEARNING_NS, CATCH_UP_NS = SECOND_NS, 20 * SECOND_NS


class Recording:
    """The frames of a recording, marked as a replay, with `time_s` counted from the first."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = sorted(path.glob("*.mcap")) if path.is_dir() else parts_of(path)
        for file in {*self.files[:1], *self.files[-1:]}:
            _check_version(file)
        for entry in self._sound(0):
            if isinstance(first := self.message(entry), Capture):
                self.first, self.start_ns = first, entry.log_time_ns
                return
        raise UserError(
            f"{path} holds no whole frame of a Clearecho recording. Make a recording with "
            "`clearecho run --record`, or from other files with `clearecho import`."
        )

    @cached_property
    def duration_s(self) -> float:
        return self.time_before(math.inf)

    def time_before(self, time_s: float) -> float:
        """The time of the last frame before `time_s`, or 0."""
        time_ns = self.start_ns + round(min(time_s, 1e10) * 1e9)
        for file in reversed(self.files[: self._file_at(time_ns) + 1]):
            with Scanner(file) as scanner:
                if entry := scanner.last_entry_before(time_ns):
                    return max(0, entry.log_time_ns - self.start_ns) / 1e9
        return 0.0

    def count_hint(self) -> int:
        """About how many frames there are, judged by size."""
        return sum(file.stat().st_size for file in self.files) // len(encode(self.first))

    def __iter__(self) -> Iterator[Capture]:
        """Every frame that can be saved. What is lost is logged."""
        return self._frames(0, math.inf, quiet=False)

    def play(
        self, start_s: float = 0.0, imaging: ImagingSettings | None = None
    ) -> Iterator[Capture | Snapshot]:
        """The frames from `start_s` on, after a preroll that sets up the imager's background.

        Stored backgrounds that an imager with these settings could not use are passed over.
        """
        start_ns = self.start_ns + round(start_s * 1e9)
        snapshot, from_ns = self._snapshot_for(start_ns, SNAPSHOT_BEFORE_NS, imaging)
        if snapshot:
            yield snapshot
        else:
            from_ns = max(start_ns - CATCH_UP_NS, self.start_ns)
            yield from self._frames(0, min(from_ns, self.start_ns + LEARNING_NS), preroll=True)
        preroll = self._frames(from_ns, start_ns, preroll=True)
        last: Header | None = None
        for frame in chain(
            preroll, self._frames(start_ns if start_s else 0, math.inf, quiet=False)
        ):
            header = frame.header
            if last and (header.run_id != last.run_id or header.time_s - last.time_s > BREAK_S):
                # The live imager had a background here that these frames can't tell of.
                now_ns = self.start_ns + round(header.time_s * 1e9)
                yield from filter(None, self._snapshot_for(now_ns, 0, imaging)[:1])
            last = header
            yield frame

    def entries(self, from_ns: int = 0) -> Iterator[Entry | Damage]:
        """What is stored from a log time on."""
        for file in self.files[self._file_at(from_ns) :]:
            # A recorder may have deleted its oldest segment meanwhile. The gap is reported.
            with suppress(FileNotFoundError), Scanner(file) as scanner:
                before = scanner.last_entry_before(from_ns) if from_ns else None
                yield from scanner.entries(before.stop if before else 0)
                from_ns = 0

    def message(self, entry: Entry) -> object:
        """An entry's message, or None if it is malformed."""
        try:
            return decode(entry.data)
        except VersionError as error:
            raise UserError(f"{self.path}: {error}. Upgrade Clearecho.") from error
        except MalformedError:
            return None

    def _sound(self, from_ns: int) -> Iterator[Entry]:
        return (entry for entry in self.entries(from_ns) if isinstance(entry, Entry))

    def _file_at(self, time_ns: int) -> int:
        """The index of the last file that starts before a log time."""

        def starts_ns(index: int) -> int:
            for file in self.files[index:]:  # one with no frame counts as the next
                with suppress(FileNotFoundError), Scanner(file) as scanner:
                    if entry := scanner.entry_from(0):
                        return entry.log_time_ns
            return time_ns

        if not time_ns:
            return 0
        return max(0, bisect_left(range(len(self.files)), time_ns, key=starts_ns) - 1)

    def _snapshot_for(
        self, start_ns: int, before_ns: int, imaging: ImagingSettings | None
    ) -> tuple[Snapshot | None, int]:
        """The snapshot to start from, and the log time from which frames must follow it."""
        found = None
        nearby = takewhile(
            lambda entry: entry.log_time_ns <= start_ns + SNAPSHOT_AFTER_NS,
            self._sound(max(1, start_ns - before_ns)),
        )
        for entry in nearby:
            # One from a little earlier leaves the denoiser and tracker some frames to settle on.
            settled = entry.log_time_ns <= start_ns - SNAPSHOT_AFTER_NS
            if entry.channel == BACKGROUND and (found is None or settled):
                found = entry
        if not found or not isinstance(snapshot := self.message(found), Snapshot):
            return None, start_ns
        if imaging and (imaging.calibration or imaging.ranges_m != snapshot.ranges_m):
            return None, start_ns
        # It was stored a little after the frame that it follows. The next frame tells how long.
        made_ns = found.log_time_ns
        for entry in islice(self._sound(found.log_time_ns), 3):
            frame = self.message(entry)
            if isinstance(frame, Capture) and frame.header.run_id == snapshot.header.run_id:
                made_ns = entry.log_time_ns - round(
                    (frame.header.time_s - snapshot.header.time_s) * 1e9
                )
                break
        time_s = max(0, made_ns - self.start_ns) / 1e9
        header = replace(snapshot.header, source="replay", preroll=True, time_s=time_s)
        return replace(snapshot, header=header), min(made_ns + ROUNDING_NS, start_ns)

    def _frames(
        self, from_ns: int, to_ns: float, *, preroll: bool = False, quiet: bool = True
    ) -> Iterator[Capture]:
        gaps, malformed = GapCounter(), 0
        origin_ns, last_ns = self.start_ns, self.start_ns
        for entry in self.entries(from_ns):
            if isinstance(entry, Damage):
                if not quiet:
                    log.warning("%s. Every whole frame is used.", entry)
                continue
            if entry.log_time_ns >= to_ns:
                break
            message = self.message(entry)
            if isinstance(message, End) and message.last:
                gaps.see(message.last, arrived=False)
            elif isinstance(message, Capture):
                gaps.see(message.header)
                origin_ns -= max(0, last_ns - entry.log_time_ns)  # files from different recorders
                last_ns = entry.log_time_ns
                time_s = (last_ns - origin_ns) / 1e9
                header = replace(message.header, source="replay", time_s=time_s, preroll=preroll)
                yield replace(message, header=header)
            elif entry.channel == FRAMES:
                malformed += 1
        if not quiet and (gaps.missing or malformed):
            log.warning(
                "%s lacks %d frames%s. `clearecho info` lists the gaps.",
                self.path,
                max(gaps.missing, malformed),
                f", {malformed} of them malformed" if malformed else "",
            )


def _check_version(path: Path) -> None:
    # If the head is damaged, each message's own version is still checked.
    with path.open("rb") as file, suppress(McapError, struct.error, ValueError):
        for record in islice(StreamReader(file, record_size_limit=4096).records, 2):
            if isinstance(record, Metadata) and record.name == METADATA_NAME:
                version = record.metadata.get("format_version", "")
                if version.isdecimal() and int(version) > FORMAT_VERSION:
                    raise UserError(
                        f"{path} has recording format {version}, and this release reads format "
                        f"{FORMAT_VERSION}. Upgrade Clearecho."
                    )


def open_recording(path: str | os.PathLike[str]) -> Recording:
    """Open an `.mcap` file, or a folder of segments, and iterate over its frames."""
    return Recording(Path(path))
