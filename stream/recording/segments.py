"""A recording that goes on for long: one file, or a folder of segments that each stand alone."""

import fcntl
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import count, islice, takewhile
from pathlib import Path

from clearecho.stream.codec import MalformedError, decode
from clearecho.stream.errors import UserError, log
from clearecho.stream.files import check_output
from clearecho.stream.messages import Capture, End, Frame, Snapshot
from clearecho.stream.recording.scan import Scanner
from clearecho.stream.recording.settings import RecordingSettings
from clearecho.stream.recording.writer import RecordingWriter, Timeline

SEGMENT_PATTERN = "[0-9]" * 8 + ".mcap"


class LiveRecording:
    """Opens nothing before the first frame: a run that never starts leaves and harms no file.

    With `resume`, a file that an earlier life of this recorder began is kept, not refused.
    """

    def __init__(self, output: Path, settings: RecordingSettings, *, resume: bool = False) -> None:
        self.path, self.frames = output, 0
        self._output, self._settings = output, settings
        self._in_segments = settings.in_segments(output)
        self._overwrite = settings.force and not resume
        self._lock, self._open = ExitStack(), ExitStack()
        self._writer: RecordingWriter | None = None
        self._timeline, self._opened_ns = Timeline(), 0
        self._snapshot: Snapshot | None = None
        self._origin: str | None = None
        if self._in_segments:
            self._claim_folder()
        elif resume:
            self.path = next(path for path in _with_parts(output) if not path.exists())
            self._go_on_from(parts_of(output) if output.exists() else [])
        else:
            check_output(output, force=settings.force)

    def _claim_folder(self) -> None:
        folder = self._output
        if folder.exists() and not folder.is_dir():
            raise UserError(f"{folder} is a file, but segments need a folder. Choose another name.")
        folder.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
        self._lock.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"Another recorder writes to {folder}. Choose another.") from None
        if strangers := set(folder.glob("*.mcap")) - set(self._segments()):
            raise UserError(
                f"{folder} holds other recordings, such as {min(strangers).name}, which would be "
                "read as part of this one. Give a new folder, or the name of an .mcap file."
            )
        self._go_on_from(self._segments())

    def _go_on_from(self, files: list[Path]) -> None:
        for file in reversed(files):
            with Scanner(file) as scanner:
                if last := scanner.last_entry_before(math.inf):
                    self._timeline = Timeline(not_before_ns=last.log_time_ns + 1)
                    first = scanner.entry_from(0) or last
                    with suppress(MalformedError):
                        if isinstance(frame := decode(first.data), Frame):
                            self._origin = frame.header.origin
                    return

    def _segments(self) -> list[Path]:
        return sorted(self._output.glob(SEGMENT_PATTERN))

    def write(self, frame: Capture) -> None:
        self._origin = self._origin or frame.header.origin
        if frame.header.origin != self._origin:
            raise UserError(
                f"{self._output} holds {self._origin} frames, and {frame.header.origin} ones must "
                "not pass for those. Record to another place."
            )
        now_ns = self._timeline.advance(frame.header)
        if self._writer is None or (self._in_segments and self._is_full(now_ns)):
            self._writer, self._opened_ns = self._roll(), now_ns
            if self._snapshot and self._snapshot.header.run_id == frame.header.run_id:
                self._writer.write(self._snapshot)
        self._writer.write(frame)
        self.frames += 1

    def note(self, message: Snapshot | End) -> None:
        """Store something beside the frames. Each new segment begins with the last snapshot."""
        if isinstance(message, Snapshot):
            self._snapshot = message
        if self._writer:
            self._writer.write(message)

    def sync(self) -> None:
        if self._writer:
            self._writer.sync()

    def _is_full(self, now_ns: int) -> bool:
        limit_bytes, limit_s = self._settings.segment_limits
        return self._file.tell() >= limit_bytes or now_ns - self._opened_ns >= limit_s * 1e9

    def _roll(self) -> RecordingWriter:
        self._open.close()
        if self._in_segments:
            older = self._segments()
            self.path = self._output / f"{int(older[-1].stem) + 1 if older else 0:08d}.mcap"
        elif self._overwrite:
            self.path.unlink(missing_ok=True)
        descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        self._file = self._open.enter_context(os.fdopen(descriptor, "wb"))
        folder = os.open(self.path.parent, os.O_RDONLY)
        os.fsync(folder)  # or a power cut could lose the file's name
        os.close(folder)
        if self._in_segments:
            self._retire(older)
        return self._open.enter_context(RecordingWriter(self._file, self._timeline))

    def _retire(self, older: list[Path]) -> None:
        """Delete the oldest segments, as far as a rule of the user's says so."""
        rule = self._settings
        if rule.keep_gb is None and rule.keep_segments is None:
            return
        room = (rule.keep_gb or math.inf) * 1e9 - rule.segment_limits[0]
        for kept, segment in enumerate(reversed(older), start=2):
            with suppress(FileNotFoundError):
                room -= segment.stat().st_size
                if room < 0 or kept > (rule.keep_segments or math.inf):
                    segment.unlink()
                    log.info("Deleted %s, as the retention rule says.", segment)

    def __enter__(self) -> "LiveRecording":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: object
    ) -> None:
        with self._lock:
            self._open.__exit__(kind, error, None)


def parts_of(path: Path) -> list[Path]:
    """A single file, and those in which a restarted recorder went on with it."""
    files, stop_ns = [path], None
    for part in takewhile(Path.exists, islice(_with_parts(path), 1, None)):
        with Scanner(files[-1]) as before, Scanner(part) as scanner:
            if last := before.last_entry_before(math.inf):
                stop_ns = last.log_time_ns
            first = scanner.entry_from(0)
        if first and first.log_time_ns > (stop_ns or 0):  # else an older run left it
            files.append(part)
    return files


def _with_parts(path: Path) -> Iterator[Path]:
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}.part{number}")
