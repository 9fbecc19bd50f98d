"""The imager's last background, kept beside the sockets for its next life and for recorders."""

from contextlib import suppress

from clearecho.stream.bus.address import runtime_file
from clearecho.stream.codec import MalformedError, decode, encode
from clearecho.stream.messages import Snapshot


class SnapshotFile:
    def __init__(self, bus: str, topic: str = "image") -> None:
        self._path = runtime_file(bus, f"{topic}.background")
        self._seen_ns = 0

    def write(self, snapshot: Snapshot) -> None:
        draft = self._path.with_suffix(".draft")
        with suppress(OSError):  # a full disk must not stop the images
            draft.write_bytes(encode(snapshot))
            draft.replace(self._path)

    def read_if_new(self) -> Snapshot | None:
        with suppress(OSError, MalformedError):
            if (written_ns := self._path.stat().st_mtime_ns) != self._seen_ns:
                self._seen_ns = written_ns
                if isinstance(snapshot := decode(self._path.read_bytes()), Snapshot):
                    return snapshot
        return None

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)
