"""The arrays in MATLAB files."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
from numpy.typing import NDArray

from clearecho.hw.importers.contents import Stored
from clearecho.stream.errors import UserError, needs_extra

MAX_VALUES = 1 << 26  # before version 7.3, a variable can only be read whole: 512 MiB of doubles
_DAMAGE = (scipy.io.matlab.MatReadError, OSError, ValueError, TypeError, IndexError, zlib.error)


def mat_arrays(path: Path) -> dict[str, Stored]:
    with _reading(path):
        if scipy.io.matlab.matfile_version(path)[0] == 2:
            return _hdf5_arrays(path)
        sizes = [math.prod(shape) for _, shape, _ in scipy.io.whosmat(path)]
        if sum(sizes) > MAX_VALUES:
            raise UserError(
                f"{path} holds more than {MAX_VALUES} values, the limit for its MATLAB version. "
                "Save it with -v7.3, which has none."
            )
        variables: dict[str, Any] = dict(scipy.io.loadmat(path))
    for name, value in list(variables.items()):
        if isinstance(value, np.ndarray) and value.dtype.names and value.size == 1:  # a struct
            variables |= dict(zip(value.dtype.names, variables.pop(name).item(), strict=True))
    return {
        name: Stored.holding(value)
        for name, value in variables.items()
        if isinstance(value, np.ndarray)
    }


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
