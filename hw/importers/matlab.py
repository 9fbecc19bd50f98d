"""The arrays in MATLAB files."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from clearecho.hw.importers.contents import Stored
from clearecho.hw.importers.mat5 import HEADER_BYTES, mat5_arrays
from clearecho.stream.errors import UserError, needs_extra

_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    KeyError,
    RuntimeError,
    struct.error,
    zlib.error,
)


def mat_arrays(path: Path) -> dict[str, Stored]:
    @contextmanager
    def opened() -> Iterator[IO[bytes]]:
        with path.open("rb") as file, _reading(path):
            yield file

    with opened() as file:
        match file.read(HEADER_BYTES)[-4:]:  # the version, and the byte order
            case b"\x00\x01IM":
                return mat5_arrays(opened, "<")
            case b"\x01\x00MI":
                return mat5_arrays(opened, ">")
            case b"\x00\x02IM":
                return _hdf5_arrays(path)
    raise UserError(f"{path} is not a MATLAB file of version 5 or later. Save it with -v7.")


def _hdf5_arrays(path: Path) -> dict[str, Stored]:
    """Version 7.3 is HDF5, with the axes in reverse."""
    with needs_extra("lab"):
        import h5py

    def slices(name: str, axis: int) -> Iterator[NDArray[Any]]:
        with _reading(path), h5py.File(path) as file:
            data = file[name]
            for index in range(data.shape[-1 - axis]):
                yield data[(..., index, *[slice(None)] * axis)].T

    with h5py.File(path) as file:
        groups = [file, *(item for item in file.values() if isinstance(item, h5py.Group))]
        return {
            name: Stored(data.shape[::-1], data.dtype, partial(slices, data.name))
            for group in groups
            for name, data in group.items()
            if isinstance(data, h5py.Dataset) and data.shape and "#" not in data.name
        }


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise UserError(
            f"{path} is not a whole MATLAB file. If it was cut short, copy it again."
        ) from error
