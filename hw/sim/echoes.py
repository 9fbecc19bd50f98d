"""Point scatterers, and the tones that their echoes give."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.sim.scenes import Wall
from clearecho.stream.arrays import LIGHT_M_PER_S, Band, RadarArray
from clearecho.stream.messages import ANGLES_DEG, Tones

# The height in a trace of the echo of 1 m² at 1 m. It puts a person's echo at the noise floor
# of one pair near 4 m, the reach that the paper reports.
RADAR_CONSTANT = 0.012
# The paper draws false alarms binomially with a chance of 0.06, and gets about five an image.
CLUTTER_CELLS, CLUTTER_CHANCE = 84, 0.06


class Scatterers(NamedTuple):
    points_m: NDArray[np.float64]  # (n, 3)
    amplitudes: NDArray[np.complex128]  # (n,): each echo's height in a trace, and its phase

    @property
    def power(self) -> float:
        return float(np.vdot(self.amplitudes, self.amplitudes).real)


NOTHING = Scatterers(np.zeros((0, 3)), np.zeros(0, np.complex128))


def together(groups: Iterable[Scatterers]) -> Scatterers:
    points, amplitudes = zip(NOTHING, *groups, strict=True)
    return Scatterers(np.concatenate(points), np.concatenate(amplitudes))


def lit(points_m: NDArray[np.float64], cross_sections_m2: NDArray[np.float64]) -> Scatterers:
    """The radar equation, with antennas that fade as the cosine and see nothing behind them."""
    range_m = np.maximum(np.sqrt((points_m**2).sum(axis=1)), 0.1)
    pattern = np.maximum(points_m[:, 2], 0) / range_m
    amplitudes = RADAR_CONSTANT * np.sqrt(cross_sections_m2) * pattern / range_m**2
    return Scatterers(points_m, amplitudes.astype(np.complex128))


def mirrored(scatterers: Scatterers, wall: Wall) -> Scatterers:
    """The ghost that follows: the image in the wall of what is on the sensor's side of it."""
    normal = np.array([math.sin(wall.bearing_rad), 0.0, math.cos(wall.bearing_rad)])
    clearance_m = wall.distance_m - scatterers.points_m @ normal
    points_m = scatterers.points_m + 2 * np.outer(clearance_m, normal)
    seen = (clearance_m > 0) & (points_m[:, 2] > 0)
    return Scatterers(points_m[seen], -scatterers.amplitudes[seen] * 10 ** (-wall.loss_db / 20))


def point_at(
    azimuth_deg: NDArray[np.float64],
    elevation_deg: NDArray[np.float64],
    range_m: NDArray[np.float64],
) -> NDArray[np.float64]:
    """The (n, 3) points with these image coordinates."""
    x, y = np.sin(np.radians(azimuth_deg)), np.sin(np.radians(elevation_deg))
    z = np.sqrt(np.maximum(0, 1 - x**2 - y**2))
    return np.column_stack((x * range_m, y * range_m, z * range_m))


def points_in_view(rng: np.random.Generator, count: int) -> NDArray[np.float64]:
    azimuth_deg, elevation_deg = rng.uniform(ANGLES_DEG[0], ANGLES_DEG[-1], (2, count))
    return point_at(azimuth_deg, elevation_deg, rng.uniform(0.6, 4.4, count))


def random_clutter(rng: np.random.Generator, power: float) -> Scatterers:
    """The paper's clutter: about five points of random place and phase, `power` in all."""
    count = max(1, rng.binomial(CLUTTER_CELLS, CLUTTER_CHANCE))
    amplitudes = math.sqrt(power / count) * np.exp(2j * np.pi * rng.random(count))
    return Scatterers(points_in_view(rng, count), amplitudes)


def echo_tones(array: RadarArray, scatterers: Scatterers) -> Tones:
    """Every pair's tones, (pairs, tones), with each echo at its exact bistatic delay."""
    delays_s = array.time_zero_s + array.paths_m(scatterers.points_m) / LIGHT_M_PER_S
    return delayed_tones(array.band, delays_s, scatterers.amplitudes)


def delayed_tones(
    band: Band, delays_s: NDArray[np.float64], amplitudes: NDArray[np.complex128]
) -> Tones:
    """Σ amplitude · exp(−j2πf · delay) / tones, over the last axis of (pairs, echoes)."""
    # Writing f as coarse + fine turns the sum into a product of two small matrices.
    side = math.isqrt(band.count - 1) + 1
    fine_hz = band.step_hz * np.arange(side)
    coarse = phasors(delays_s[:, None, :] * (band.start_hz + side * fine_hz)[:, None])
    coarse *= (amplitudes / band.count).astype(np.complex64)[..., None, :]
    tones = coarse @ phasors(delays_s[:, :, None] * fine_hz)
    return np.ascontiguousarray(tones.reshape(len(delays_s), -1)[:, : band.count])


def phasors(cycles: NDArray[np.float64]) -> Tones:
    """exp(−j2π · cycles). With the whole turns gone, the fast float32 sine is exact enough."""
    angles = (np.rint(cycles) - cycles).astype(np.float32) * np.float32(math.tau)
    values = np.empty(angles.shape, np.complex64)
    values.real, values.imag = np.cos(angles), np.sin(angles)
    return values
