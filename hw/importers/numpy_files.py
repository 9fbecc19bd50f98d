"""The arrays in .npy and .npz files, read a slice at a time. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from clearecho.hw.importers.binary import Opener, stored_at
from clearecho.hw.importers.contents import Stored
from clearecho.stream.files import reading_numpy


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


def _stored(opened: Opener, size_bytes: int) -> Stored:
    with opened() as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, fortran, dtype = read(file)
        start = file.tell()
        needed_bytes = 0 if dtype.hasobject else math.prod(shape) * dtype.itemsize
        if min(shape, default=0) < 0 or start + needed_bytes > size_bytes:
            raise EOFError
    return stored_at(opened, start, shape, dtype, fortran=fortran)
