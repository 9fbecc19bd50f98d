"""Finds the numeric arrays in a MATLAB file of version 5 to 7 (MathWorks' MAT-File Format).

`scipy.io.loadmat` can only read a variable whole, and a damaged file can crash it.
"""

import io
import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, NamedTuple, cast

import numpy as np

from clearecho.hw.importers.binary import Opener, stored_at
from clearecho.hw.importers.contents import Stored

HEADER_BYTES = 128
MATRIX, COMPRESSED = 14, 15  # types of element, as are the keys of DTYPES
DTYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}
STRUCT, NUMERIC = 2, range(6, 16)  # classes of matrix
COMPLEX_FLAG = 0x800
MAX_DESCRIPTION_BYTES = 1 << 20
CHUNK_BYTES = 1 << 16


class _Element(NamedTuple):
    type: int
    size: int
    start: int
    end: int


def mat5_arrays(opened: Opener, order: str) -> dict[str, Stored]:
    """The variables, and the fields of lone structs. `order` is the byte order, < or >."""
    arrays: dict[str, Stored] = {}
    with opened() as file:
        size, position = file.seek(0, io.SEEK_END), HEADER_BYTES
        while position < size:
            element = _element(file, position, order)
            if element.start + element.size > size:
                raise EOFError
            if element.type == COMPRESSED:
                inflated = partial(_inflating, opened, element.start)
                with inflated() as inner:
                    arrays |= _arrays(inner, inflated, _element(inner, 0, order), order)
                position = element.start + element.size  # these alone are not padded
            else:
                arrays |= _arrays(file, opened, element, order)
                position = element.end
    return arrays


def _element(file: IO[bytes], position: int, order: str) -> _Element:
    file.seek(position)
    (kind,) = struct.unpack(f"{order}I", file.read(4))
    if kind >> 16:  # up to four bytes share the tag's eight
        return _Element(kind & 0xFFFF, kind >> 16, position + 4, position + 8)
    (size,) = struct.unpack(f"{order}I", file.read(4))
    return _Element(kind, size, position + 8, position + 8 + size + -size % 8)


def _arrays(
    file: IO[bytes], opened: Opener, matrix: _Element, order: str, field: str | None = None
) -> Iterator[tuple[str, Stored]]:
    position = matrix.start

    def part() -> _Element:
        nonlocal position
        element = _element(file, position, order)
        position = element.end
        return element

    def described() -> bytes:
        return file.read(min(part().size, MAX_DESCRIPTION_BYTES))

    if matrix.type != MATRIX or not matrix.size:
        return
    (flags,) = struct.unpack_from(f"{order}I", described())
    if flags & 0xFF not in (STRUCT, *NUMERIC):
        return
    shape = tuple(np.frombuffer(described(), f"{order}u4").tolist())
    name = described().decode("latin-1")
    if flags & 0xFF in NUMERIC:
        data = part()
        dtype = np.dtype(order + DTYPES[data.type])
        if math.prod(shape) * dtype.itemsize != data.size:
            raise ValueError("the shape does not match the data")
        dtype = np.dtype(complex) if flags & COMPLEX_FLAG else dtype  # refused before it is read
        yield field or name, stored_at(opened, data.start, shape, dtype, fortran=True)
    elif field is None and math.prod(shape) == 1:
        (width,), names = struct.unpack(f"{order}I", described()), described()
        for start in range(0, len(names), width):
            name = names[start : start + width].partition(b"\0")[0].decode("latin-1")
            yield from _arrays(file, opened, part(), order, name)


class _Inflater(io.RawIOBase):
    """A zlib stream as a file that can seek forwards."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._zlib, self._position = file, zlib.decompressobj(), 0
        self._ready = bytearray()

    def read(self, size: int = -1) -> bytes:
        # Reading ahead reaches the stream's end, and so its checksum, with the last value.
        while len(self._ready) < size + CHUNK_BYTES and not self._zlib.eof:
            packed = self._zlib.unconsumed_tail or self._file.read(CHUNK_BYTES)
            more = self._zlib.decompress(packed, 16 * CHUNK_BYTES)
            if not (packed or more or self._zlib.eof):
                raise EOFError
            self._ready += more
        data = bytes(self._ready[:size])
        del self._ready[:size]
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        while self._position < offset and self.read(min(offset - self._position, CHUNK_BYTES)):
            pass
        if self._position != offset:
            raise EOFError
        return offset

    def tell(self) -> int:
        return self._position


@contextmanager
def _inflating(opened: Opener, start: int) -> Iterator[IO[bytes]]:
    with opened() as file:
        file.seek(start)
        yield cast("IO[bytes]", _Inflater(file))
