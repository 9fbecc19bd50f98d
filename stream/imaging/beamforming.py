"""Echoes to a frontal image: the array's 2D Fourier transform, and its peak over range.

    image[el, az] = max over r of |Σ_pairs w · echo[r] · focus[r] · exp(−jk(x sin az + y sin el))|

This is the zero-padded FFT over both array axes, evaluated only at the 31×31 angles in view.
The sixteen angles from 0° to 45° fill the lanes; each one's negative shares its products.
No cube is stored: every range bin goes straight into the running peak.
"""

from typing import Any

import numpy as np
from numba import float64, int64, types
from numpy.typing import ArrayLike, NDArray

from clearecho.stream.arrays import RadarArray
from clearecho.stream.imaging.grid import VirtualGrid
from clearecho.stream.imaging.ranging import IM, RE
from clearecho.stream.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    array_of,
    kernel,
    load,
    padded,
    repeat,
    store,
    where_greater,
)
from clearecho.stream.messages import ANGLES_DEG, IMAGE_SIDE, Floats

CENTRE = IMAGE_SIDE // 2
SLOTS = 12  # range bins worked on together: as many as stay in the first-level cache
COS, SIN = 0, 1
POWER, RANGE = 0, 1
TINY = np.float32(1e-15)  # the least scale, so that an image of nothing is zero
# The types of `Beamformer.tables`: six tables, then four work spaces.
TABLES = types.Tuple(
    (
        array_of(np.float32, 3),
        array_of(np.uint64, 1),
        array_of(np.int64, 1),
        *(array_of(np.float32, ndim) for ndim in (3, 3, 1, 2, 4, 6, 5)),
    )
)


class Beamformer:
    def __init__(self, array: RadarArray, grid: VirtualGrid, range_m: NDArray[np.float64]) -> None:
        self.aperture = aperture = grid.aperture
        pairs = len(array.pairs)

        # Near the array the wavefront is curved. Straightening it for each range also makes
        # angles count from the centre of the board rather than from that of the antennas.
        boresight_m = np.outer(range_m, (0, 0, 1))
        excess_m = array.paths_m(boresight_m).T - 2 * range_m[:, None]
        weights = grid.weights * np.exp(2j * np.pi * excess_m / array.band.wavelength_m)
        focus = aligned_zeros(len(range_m), 2, padded(pairs))
        focus[:, RE, :pairs], focus[:, IM, :pairs] = weights.real, weights.imag
        # The mean square of a beam's noise, relative to that of one pair's.
        self.noise_gain = float(np.sum(grid.weights**2))

        by_column = np.lexsort((grid.row, grid.column)).astype(np.uint64)
        column_ends = np.cumsum(np.bincount(grid.column))
        pitch_x, pitch_y = aperture.pitch_wavelengths
        elevation = _steering(grid.row[by_column] * pitch_y)
        left_half = np.arange((aperture.columns + 1) // 2) - (aperture.columns - 1) / 2
        azimuth = _steering(left_half * pitch_x)
        if aperture.columns % 2:
            azimuth[-1] /= 2  # the middle column is its own mirror image, and counts twice
        work = (
            aligned_zeros(2, padded(pairs)),
            aligned_zeros(aperture.columns, 2, 2, LANES),
            aligned_zeros(2, SLOTS, len(left_half), 2, 2, LANES),
            aligned_zeros(2, LANES, 2, 2, LANES),
        )
        self.tables = (
            focus,
            by_column,
            column_ends,
            elevation,
            azimuth,
            range_m.astype(np.float32),
            *work,
        )

    def __call__(
        self, echoes: Floats, min_scale: float, gate: tuple[int, int] | None = None
    ) -> tuple[Floats, Floats, float]:
        """The image, each pixel's range, and the scale: the peak or `min_scale` if larger.

        `gate` is the first range bin to use and the one after the last.
        """
        start, stop = gate or (0, len(echoes) - 1)
        out = np.empty((2, IMAGE_SIDE, IMAGE_SIDE), np.float32)
        scale = form_image(echoes, start, stop, self.tables, min_scale, out)
        return out[POWER], out[RANGE], scale


def _steering(positions_wavelengths: ArrayLike) -> Floats:
    """Shape (positions, COS and SIN, angles from 0° up)."""
    phase = (
        2
        * np.pi
        * np.outer(np.asarray(positions_wavelengths), np.sin(np.radians(ANGLES_DEG[CENTRE:])))
    )
    table = aligned_zeros(len(phase), 2, LANES)
    table[:, COS], table[:, SIN] = np.cos(phase), np.sin(phase)
    return table


@kernel(inline=True)
def _steer_elevation(
    focused: Floats,
    by_column: NDArray[np.uint64],
    column_ends: NDArray[np.int64],
    elevation: Floats,
    columns: Floats,
) -> None:
    """Sum each column's pairs into `columns`: (column, up and down, RE and IM, elevations)."""
    start = 0
    for column, end in enumerate(column_ends):
        re_cos = im_cos = re_sin = im_sin = repeat(0)
        for k in range(start, end):
            pair = by_column[np.uint64(k)]
            cos, sin = load(elevation, (k, COS, 0)), load(elevation, (k, SIN, 0))
            re_cos += focused[RE, pair] * cos
            im_cos += focused[IM, pair] * cos
            re_sin += focused[RE, pair] * sin
            im_sin += focused[IM, pair] * sin
        store(columns, (column, 0, RE, 0), re_cos + im_sin)
        store(columns, (column, 0, IM, 0), im_cos - re_sin)
        store(columns, (column, 1, RE, 0), re_cos - im_sin)
        store(columns, (column, 1, IM, 0), im_cos + re_sin)
        start = end


@kernel(inline=True)
def _fold(columns: Floats, folded: Floats, slot: int) -> None:
    """Each column's sum with its mirror image, which meets cosines, and difference: sines."""
    for a in range(folded.shape[2]):
        b = len(columns) - 1 - a
        for down in range(2):
            for part in range(2):
                left, right = load(columns, (a, down, part, 0)), load(columns, (b, down, part, 0))
                store(folded, (down, slot, a, COS, part, 0), left + right)
                store(folded, (down, slot, a, SIN, part, 0), left - right)


@kernel(inline=True)
def _keep_peak(peak: tuple[Lanes, Lanes], re: Lanes, im: Lanes, range_m: float) -> Any:
    power, (best, best_m) = re * re + im * im, peak
    return where_greater(power, best, power, best), where_greater(power, best, range_m, best_m)


@kernel(inline=True)
def _steer_azimuth(
    terms: int, folded: Floats, azimuth: Floats, range_m: Floats, peaks: Floats
) -> None:
    """Sum the columns at a few ranges, and keep any new peak.

    `peaks` is (up and down, azimuths, right and left, POWER and RANGE, elevations).
    """
    for down in range(2):
        for angle in range(LANES):
            right = load(peaks, (down, angle, 0, POWER, 0)), load(peaks, (down, angle, 0, RANGE, 0))
            left = load(peaks, (down, angle, 1, POWER, 0)), load(peaks, (down, angle, 1, RANGE, 0))
            for slot in range(len(range_m)):
                re_cos = im_cos = re_sin = im_sin = repeat(0)
                for a in range(terms):
                    cos, sin = azimuth[a, COS, angle], azimuth[a, SIN, angle]
                    re_cos += cos * load(folded, (down, slot, a, COS, RE, 0))
                    im_cos += cos * load(folded, (down, slot, a, COS, IM, 0))
                    re_sin += sin * load(folded, (down, slot, a, SIN, RE, 0))
                    im_sin += sin * load(folded, (down, slot, a, SIN, IM, 0))
                right = _keep_peak(right, re_cos + im_sin, im_cos - re_sin, range_m[slot])
                left = _keep_peak(left, re_cos - im_sin, im_cos + re_sin, range_m[slot])
            for side, peak in enumerate((right, left)):
                store(peaks, (down, angle, side, POWER, 0), peak[POWER])
                store(peaks, (down, angle, side, RANGE, 0), peak[RANGE])


@kernel((array_of(np.float32, 3), int64, int64, TABLES, float64, array_of(np.float32, 3)))
def form_image(
    echoes: Floats, start: int, stop: int, tables: Any, min_scale: float, out: Floats
) -> float:
    """Fill `out` (POWER and RANGE, elevation, azimuth) from some range bins. Returns the scale."""
    focus, by_column, column_ends, elevation, azimuth, range_m, focused, columns, folded, peaks = (
        tables
    )
    peaks.fill(0)
    for bin in range(start, stop):
        for first in range(0, echoes.shape[2], LANES):
            re, im = load(echoes, (bin, RE, first)), load(echoes, (bin, IM, first))
            cos, sin = load(focus, (bin, RE, first)), load(focus, (bin, IM, first))
            store(focused, (RE, first), re * cos - im * sin)
            store(focused, (IM, first), re * sin + im * cos)
        _steer_elevation(focused, by_column, column_ends, elevation, columns)
        slot = (bin - start) % SLOTS
        _fold(columns, folded, slot)
        if slot == SLOTS - 1 or bin == stop - 1:
            slots_m = range_m[bin - slot : bin + 1]
            if len(azimuth) == 3:  # as on the Walabot: given a constant, the compiler unrolls
                _steer_azimuth(3, folded, azimuth, slots_m, peaks)
            else:
                _steer_azimuth(len(azimuth), folded, azimuth, slots_m, peaks)

    for row in range(IMAGE_SIDE):
        down, lane = int(row < CENTRE), abs(row - CENTRE)
        for layer in range(2):
            for angle in range(LANES):
                out[layer, row, CENTRE - angle] = peaks[down, angle, 1, layer, lane]
                out[layer, row, CENTRE + angle] = peaks[down, angle, 0, layer, lane]
    pixels = out[POWER].reshape(-1)
    top = 0  # floats of one sign order as their bits do, and integers compare faster
    for bits in pixels.view(np.int32):
        top = max(top, bits)
    scale = max(np.sqrt(np.int32(top).view(np.float32)), np.float32(min_scale), TINY)
    for k in range(len(pixels)):
        pixels[k] = np.sqrt(pixels[k]) / scale
    return float(scale)
