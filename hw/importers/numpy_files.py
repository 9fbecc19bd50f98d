"""The arrays in .npy and .npz files, read a slice at a time. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.importers.contents import Stored
from clearecho.stream.files import reading_numpy

BLOCK_BYTES = 64 << 20
_Opener = Callable[[], AbstractContextManager[IO[bytes]]]


def npy_arrays(path: Path) -> dict[str, Stored]:
    @contextmanager
    def opened() -> Iterator[IO[bytes]]:
        with reading_numpy(path, ".npy"), path.open("rb") as file:
            yield file

    return {"array": _stored(opened, path.stat().st_size)}


def npz_arrays(path: Path) -> dict[str, Stored]:
    @contextmanager
    def opened(name: str) -> Iterator[IO[bytes]]:
        with (
            reading_numpy(path, ".npz"),
            zipfile.ZipFile(path) as zipped,
            zipped.open(name) as file,
        ):
            yield file

    with reading_numpy(path, ".npz"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
    return {
        member.filename.removesuffix(".npy"): _stored(
            partial(opened, member.filename), member.file_size
        )
        for member in members
    }


def _stored(opened: _Opener, size_bytes: int) -> Stored:
    with opened() as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = read(file)
        start = file.tell()
        needed_bytes = 0 if dtype.hasobject else math.prod(shape) * dtype.itemsize
        if min(shape, default=0) < 0 or start + needed_bytes > size_bytes:
            raise EOFError
    on_disk = shape[::-1] if fortran else shape

    def slices(axis: int) -> Iterator[NDArray[Any]]:
        with opened() as file:
            along = len(shape) - 1 - axis if fortran else axis
            for values in _slices(file, start, on_disk or (1,), dtype, max(along, 0)):
                yield values.T if fortran else values

    return Stored(shape, dtype, slices)


def _slices(
    file: IO[bytes], start: int, shape: tuple[int, ...], dtype: np.dtype[Any], axis: int
) -> Iterator[NDArray[Any]]:
    """Along the first axis this is one read after another; along others, a pass for each block."""
    outer, count, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    block = 1 if outer == 1 else max(1, BLOCK_BYTES // (outer * inner * dtype.itemsize))
    for first in range(0, count, block):
        values = np.empty((outer, min(block, count - first) * inner), dtype)
        for index, piece in enumerate(values):
            file.seek(start + (index * count + first) * inner * dtype.itemsize)
            piece[:] = np.frombuffer(file.read(piece.nbytes), dtype, piece.size)
        yield from np.moveaxis(values.reshape(*shape[:axis], -1, *shape[axis + 1 :]), axis, 0)
