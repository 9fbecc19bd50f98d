"""Finds the stored messages in one file, from any byte on, with no use of MCAP's index.

A file that is cut, damaged or still growing has no index to trust. But messages are in time
order and each proves itself by its checksum, so one search serves for seeking and for salvage.
"""

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from clearecho.stream.codec import MAX_MESSAGE_BYTES
from clearecho.stream.recording import SEAL_BYTES, seal

MAGIC = b"\x89MCAP0\r\n"
MESSAGE, CHUNK, FOOTER, LAST_OPCODE = 0x05, 0x06, 0x02, 0x0F
CHUNK_HEAD_BYTES = 49  # with no compression, a chunk's records follow as they are
WINDOW_BYTES = 1 << 16

_RECORD = struct.Struct("<BQ")  # opcode, length
_MESSAGE = struct.Struct("<BQHIQQ")  # those, channel, sequence, log time, publish time
_HEAD_BYTES = _MESSAGE.size + SEAL_BYTES
_LOOKS_LIKE_MESSAGE = re.compile(rb"\x05.{4}\0{4}.\0.{20}\x92\xce", re.DOTALL)


class Entry(NamedTuple):
    start: int
    stop: int
    channel: int
    sequence: int
    log_time_ns: int
    data: bytes


class Damage(NamedTuple):
    """Bytes that are not what they should be."""

    path: Path
    start: int
    stop: int
    at_end: bool  # then the file was cut short, or is still being written

    def __str__(self) -> str:
        if self.at_end:
            return f"{self.path} is cut short or damaged after byte {self.start:,}"
        return f"{self.path} is damaged between bytes {self.start:,} and {self.stop:,}"


class Scanner:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("rb", buffering=0)
        self._size = os.fstat(self._file.fileno()).st_size

    def _read(self, start: int, count: int) -> bytes:
        return os.pread(self._file.fileno(), count, start)

    def entries(self, start: int = 0) -> Iterator[Entry | Damage]:
        """From the beginning, or from an entry's start, to the end of the file."""
        while entry := self.entry_from(start):
            if entry.start > start and self._skip_structure(start) != entry.start:
                yield Damage(self.path, start, entry.start, at_end=False)
            yield entry
            start = entry.stop
        if self._skip_structure(start) != -1:
            yield Damage(self.path, start, self._size, at_end=True)

    def entry_from(self, start: int) -> Entry | None:
        """The first sound message that begins at or after a byte."""
        if entry := self._entry_at(start):
            return entry
        for base in range(start, self._size, WINDOW_BYTES):
            window, at = self._read(base, WINDOW_BYTES + _HEAD_BYTES), 0
            while match := _LOOKS_LIKE_MESSAGE.search(window, at):
                if entry := self._entry_at(base + match.start()):
                    return entry
                at = match.start() + 1
        return None

    def last_entry_before(self, time_ns: float) -> Entry | None:
        """By bisection over the file's bytes."""
        found, low, high = None, 0, self._size
        while low < high:
            middle = (low + high) // 2
            entry = self.entry_from(middle)
            if entry and entry.log_time_ns < time_ns:
                found, low = entry, entry.stop
            else:
                high = middle
        return found

    def _entry_at(self, start: int) -> Entry | None:
        head = self._read(start, _HEAD_BYTES)
        if len(head) < _HEAD_BYTES or head[0] != MESSAGE:
            return None
        _, length, channel, sequence, log_time_ns, _ = _MESSAGE.unpack_from(head)
        stop = start + _RECORD.size + length
        count = stop - start - _HEAD_BYTES
        if not 0 < count <= MAX_MESSAGE_BYTES or stop > self._size:
            return None
        data = self._read(start + _HEAD_BYTES, count)
        if head[_MESSAGE.size :] != seal(channel, log_time_ns, data):
            return None
        return Entry(start, stop, channel, sequence, log_time_ns, data)

    def _skip_structure(self, at: int) -> int:
        """Step over MCAP's own records. Returns where they end, or -1 at a proper end of file."""
        if at == 0 and self._read(0, len(MAGIC)) == MAGIC:
            at = len(MAGIC)
        while at + _RECORD.size <= self._size:
            opcode, length = _RECORD.unpack(self._read(at, _RECORD.size))
            if opcode == MESSAGE or not 0 < opcode <= LAST_OPCODE:
                break
            at += CHUNK_HEAD_BYTES if opcode == CHUNK else _RECORD.size + length
            if opcode == FOOTER and at + len(MAGIC) == self._size:
                return -1 if self._read(at, len(MAGIC)) == MAGIC else at
        return at

    def __enter__(self) -> "Scanner":
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
