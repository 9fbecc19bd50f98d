"""Finds echoes in range and angle at a constant false-alarm rate.

Each peak of the range profile is beamformed alone, so people behind one another stay apart.
The threshold stands on the noise, which is an order statistic over range, and on a clutter
map: a share of the static echo at that range, which is what drift can leave behind.
"""

import math
from typing import Any

import numpy as np
from numba import float64, int64

from clearecho.stream.imaging.beamforming import POWER, RANGE, TABLES, form_image
from clearecho.stream.lanes import array_of, kernel
from clearecho.stream.messages import HALF_VIEW_DEG, IMAGE_SIDE, Floats

OVER_NOISE = 20.0  # as a power: noise passes it in one cell of e²⁰, about 3 frames in a million
OF_STATIC = 0.01**2
RANGE_SIDE_LOBES = 0.005  # as amplitudes, with a margin: of the strongest range,
ANGLE_SIDE_LOBES = 0.35  # and of the strongest angle at one range
MAX_DETECTIONS = 64


@kernel(inline=True)
def _vertex(before: float, peak: float, after: float) -> float:
    """Where the parabola through three samples peaks, from the middle one."""
    return 0.5 * (before - after) / min(before - 2 * peak + after, -1e-30)


@kernel(inline=True)
def _sine(line: Floats, at: int) -> float:
    """The sine of the angle of a peak in one row or column of an image."""
    inside = 0 < at < IMAGE_SIDE - 1
    place = at + (_vertex(line[at - 1], line[at], line[at + 1]) if inside else 0.0)
    return math.sin(math.radians(HALF_VIEW_DEG) * (2 * place / (IMAGE_SIDE - 1) - 1))


@kernel(
    (
        array_of(np.float32, 3),
        array_of(np.float32, 3),
        array_of(np.float32, 1),
        float64,
        float64,
        float64,
        int64,
        int64,
        TABLES,
    )
)
def detect(
    echoes: Floats,
    static: Floats,
    profile: Floats,
    noise_power: float,
    noise_gain: float,
    range_step_m: float,
    start: int,
    stop: int,
    tables: Any,
) -> Floats:
    """Rows of x, y and z in metres and amplitude over a beam's noise, nearest first."""
    found, count = np.empty((MAX_DETECTIONS, 4), np.float32), 0
    out = np.empty((2, IMAGE_SIDE, IMAGE_SIDE), np.float32)
    image, beam_noise = out[POWER], noise_power * noise_gain + 1e-24
    # An echo at the threshold lifts the profile's power by this much, give or take the noise.
    least = max(
        math.sqrt(noise_power + 0.5 * OVER_NOISE * beam_noise), RANGE_SIDE_LOBES * profile.max()
    )
    for bin in range(max(start, 1), min(stop, len(profile) - 1)):
        before, peak, after = profile[bin - 1], profile[bin], profile[bin + 1]
        if peak <= least or peak <= before or peak < after:
            continue
        scale = form_image(echoes, bin, bin + 1, tables, 0.0, out)
        clutter = OF_STATIC * noise_gain * np.sum(static[bin] ** 2)
        threshold = max(math.sqrt(OVER_NOISE * beam_noise + clutter) / scale, ANGLE_SIDE_LOBES)
        range_m = out[RANGE].max() + range_step_m * _vertex(before, peak, after)
        for row in range(IMAGE_SIDE):
            for column in range(IMAGE_SIDE):
                level = image[row, column]
                if level <= threshold or count == MAX_DETECTIONS:
                    continue
                if level < image[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].max():
                    continue
                x, y = _sine(image[row], column), _sine(image[:, column], row)
                found[count, 0], found[count, 1] = range_m * x, range_m * y
                found[count, 2] = range_m * math.sqrt(max(0.0, 1 - x * x - y * y))
                found[count, 3] = min(level * scale / math.sqrt(beam_noise), 1e6)
                count += 1
    return found[:count]
