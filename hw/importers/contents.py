"""What every reader makes of a file: one large array, and what the file says about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.arrays import Pair


@dataclass(frozen=True)
class Stored:
    """An array that may be too large for memory."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    slices: Callable[[int], Iterator[NDArray[Any]]]  # one after another along the given axis

    @classmethod
    def holding(cls, array: NDArray[Any]) -> "Stored":
        return cls(array.shape, array.dtype, lambda axis: iter(np.moveaxis(array, axis, 0)))

    def whole(self) -> NDArray[Any]:
        axis = int(np.argmin(self.shape or 1))  # along the shortest, to take the fewest slices
        return np.stack(list(self.slices(axis)), axis).reshape(self.shape)


@dataclass(frozen=True, kw_only=True)
class Contents:
    path: Path
    values: Stored
    pairs: tuple[Pair, ...] | None = None
    step_s: float | None = None  # between samples
    times_s: NDArray[np.float64] | None = None  # of the frames
