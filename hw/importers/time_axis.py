"""Tells a table's time axis from its traces."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.walabot.profiles import snapped
from clearecho.stream.errors import UserError

MIN_RISING = 0.9  # a trace swings up and down, and a time axis or a row number only rises


def rises(values: NDArray[Any]) -> bool:
    return bool(np.mean(np.diff(values) > 0) > MIN_RISING)


def time_step_s(times: NDArray[Any], place: Callable[[int], str]) -> float | None:
    """The step of a time axis in s, µs, ns or ps, or None if it only counts the samples."""
    steps = np.diff(times)
    step = float(times[-1] - times[0]) / len(steps)
    uneven = np.flatnonzero(~(np.abs(steps - step) < 0.5 * step))
    if uneven.size:
        raise UserError(
            f"{place(uneven[0] + 1)}: the time jumps from {times[uneven[0]]:g} to "
            f"{times[uneven[0] + 1]:g}. Save the trace again, with every sample once and in order."
        )
    if step == 1:
        return None
    # Only one unit puts the step between 0.5 and 500 ps, where GHz tones need it.
    return snapped(step / 1000.0 ** math.floor(math.log(step / 0.5e-12, 1000)))


def split_time_axis(
    rows: NDArray[np.float64], place: Callable[[int], str]
) -> tuple[NDArray[np.float64], NDArray[np.bool_], float | None]:
    """The traces among (rows, samples), which rows those are, and the step if a row gives it."""
    is_trace = np.array([not rises(row) for row in rows])
    traces, step_s = rows[is_trace], None
    for times in rows[~is_trace]:
        if not step_s and (step_s := time_step_s(times, place)):
            # The trace wraps around, so one that starts late is the same trace, turned.
            late = times[0] / (times[-1] - times[0]) * (len(times) - 1)
            traces = np.roll(traces, round(late) % len(times), axis=1)
    return traces, is_trace, step_s
