"""Finds the traces, and what describes them, among a file's named arrays."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.importers.contents import Contents, Stored
from clearecho.hw.importers.pairs import checked_pairs
from clearecho.hw.importers.settings import ImportSettings
from clearecho.hw.importers.time_axis import rises, split_time_axis, time_step_s
from clearecho.hw.walabot.profiles import TRACE_LENGTHS, snapped
from clearecho.stream.arrays import MAX_PAIRS, Pair
from clearecho.stream.errors import UserError

TIME_NAMES = ("time", "t", "time_axis")
MIN_VALUES = 256  # a smaller array describes the data, and is not the data
MAX_DESCRIPTION_VALUES = 1 << 24


def gather(path: Path, arrays: dict[str, Stored], settings: ImportSettings) -> Contents:
    name = _choose(path, arrays, settings.variable)
    values = arrays[name]
    if values.dtype.kind not in "fiu" or not values.shape or 0 in values.shape:
        raise UserError(
            f"{path}: {name} is {values.dtype} of shape {values.shape}. Save the traces as one "
            "array of real numbers, as GetSignal gives them."
        )
    described = {
        key: _numbers(path, key, arrays[key])
        for key in ("pairs", "dt", *TIME_NAMES)
        if key in arrays and key != name
    }
    step_s = _step_s(path, described["dt"]) if "dt" in described else None
    times_s = next((described[key].ravel() for key in TIME_NAMES if key in described), None)

    def place(sample: int) -> str:
        return f"{path}, sample {sample + 1}"

    if times_s is not None and len(times_s) == max(values.shape) and _is_sample_axis(times_s):
        step_s, times_s = step_s or time_step_s(times_s, place), None
    if sorted(values.shape) in [[2, samples] for samples in TRACE_LENGTHS]:
        # Perhaps what GetSignal returns: a trace and its time axis.
        rows = np.array(list(values.slices(values.shape.index(2))), np.float64)
        traces, _, axis_step_s = split_time_axis(rows, place)
        if len(traces) == 1:
            values, step_s = Stored.holding(traces[0]), step_s or axis_step_s
    named = "pairs" in described and not settings.pairs
    pairs = _pairs(path, described["pairs"]) if named else None
    return Contents(path=path, values=values, pairs=pairs, step_s=step_s, times_s=times_s)


def _choose(path: Path, arrays: dict[str, Stored], wanted: str | None) -> str:
    if (wanted or "signals") in arrays:
        return wanted or "signals"
    large = [
        name
        for name, array in arrays.items()
        if math.prod(array.shape) >= MIN_VALUES and name not in ("pairs", *TIME_NAMES)
    ]
    candidates = large if len(arrays) > 1 else list(arrays)
    if len(candidates) == 1 and not wanted:
        return candidates[0]
    held = ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
    raise UserError(
        f"{path} has no array named {wanted or 'signals'}. It holds {held}. "
        "Name the one with the traces in --variable."
    )


def _numbers(path: Path, name: str, array: Stored) -> NDArray[np.float64]:
    if array.dtype.kind in "fiu" and 0 < math.prod(array.shape) <= MAX_DESCRIPTION_VALUES:
        values = array.whole().astype(np.float64)
        if np.isfinite(values).all():
            return values
    raise UserError(f"{path}: {name} must hold finite numbers. Save it again, or leave it out.")


def _is_sample_axis(times: NDArray[np.float64]) -> bool:
    """Whether these are the times within a trace, of under 1 µs, and not those of frames."""
    return len(times) >= MIN_VALUES and rises(times) and bool(times[-1] - times[0] < 1e-6)


def _step_s(path: Path, dt: NDArray[np.float64]) -> float:
    if dt.size != 1 or not 1e-13 < dt.item() < 1e-9:
        raise UserError(
            f"{path}: dt is {dt.ravel()[:3]}. Save it as one number, the seconds between a trace's "
            "samples: 9.765625e-12 for the sensor profile."
        )
    return snapped(dt.item())


def _pairs(path: Path, numbers: NDArray[np.float64]) -> tuple[Pair, ...]:
    if numbers.shape[-1:] != (2,) and numbers.shape[:1] == (2,):
        numbers = numbers.T
    if numbers.shape[-1:] != (2,) or numbers.size > 2 * MAX_PAIRS:
        raise UserError(f"{path}: pairs has shape {numbers.shape}. Save it as (pairs, 2).")
    return checked_pairs(numbers.ravel().tolist(), f"{path}: pairs")
