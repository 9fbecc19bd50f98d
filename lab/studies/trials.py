"""A trial is one job of a study. Its file holds rows of results, and pictures for the report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec
import numpy as np

from clearecho.stream.files import read_npz
from clearecho.stream.messages import Floats

_Row = TypeVar("_Row")


def write_trial(file: IO[bytes], rows: Sequence[object], pictures: Mapping[str, Floats]) -> None:
    arrays: dict[str, Any] = {
        "rows": np.frombuffer(msgspec.msgpack.encode(rows), np.uint8),
        **pictures,
    }
    np.savez(file, **arrays)


def read_trial(path: Path, rows: type[_Row]) -> tuple[_Row, dict[str, Floats]]:
    pictures = read_npz(path, limit_bytes=1 << 30)
    return msgspec.msgpack.decode(pictures.pop("rows").tobytes(), type=rows), pictures
