"""An array that lies as plain bytes in a stream, read a slice at a time."""

import io
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.importers.contents import Stored

BLOCK_BYTES = 32 << 20
Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def stored_at(
    opened: Opener, start: int, shape: tuple[int, ...], dtype: np.dtype[Any], *, fortran: bool
) -> Stored:
    def slices(axis: int) -> Iterator[NDArray[Any]]:
        with opened() as file:
            file.seek(start)
            if fortran:
                backwards = _slices(file, shape[::-1], dtype, len(shape) - 1 - axis)
                yield from (values.T for values in backwards)
            else:
                yield from _slices(file, shape or (1,), dtype, axis)

    return Stored(shape, dtype, slices)


def _slices(
    file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any], axis: int
) -> Iterator[NDArray[Any]]:
    """Along the first axis, one read after another. Along others, a block at a time."""
    outer, count = math.prod(shape[:axis]), shape[axis]
    piece_bytes = math.prod(shape[axis + 1 :]) * dtype.itemsize
    block = 1 if outer == 1 else max(1, BLOCK_BYTES // (outer * piece_bytes))
    with ExitStack() as stack:
        start = file.tell()
        if outer > 1 and block < count and not isinstance(file, io.BufferedReader):
            # Each block takes a pass over the data, so unpack it only once.
            packed, file, start = file, stack.enter_context(tempfile.TemporaryFile()), 0
            shutil.copyfileobj(packed, file)
        for first in range(0, count, block):
            size_bytes = min(block, count - first) * piece_bytes
            data = bytearray()
            for index in range(outer):
                file.seek(start + (index * count + first) * piece_bytes)
                data += file.read(size_bytes)
            if len(data) != outer * size_bytes:
                raise EOFError
            values = np.frombuffer(data, dtype).reshape(*shape[:axis], -1, *shape[axis + 1 :])
            yield from np.moveaxis(values, axis, 0)
