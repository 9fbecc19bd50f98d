"""What sets a real unit apart from the ideal array, and what a calibration must undo."""

import numpy as np
from msgspec.structs import replace

from clearecho.stream.arrays import RadarArray
from clearecho.stream.messages import Tones

MAX_DELAY_S = 0.1e-9  # of a pair, either way
MAX_TIME_ZERO_ERROR_S = 0.2e-9
MAX_GAIN_DB = 3.0


def pair_flaws(array: RadarArray, seed: int) -> Tones:
    """Factors for the tones, (pairs, tones): a random gain, phase and delay for each pair."""
    rng = np.random.default_rng(seed)
    gain, phase, delay = rng.uniform(-1, 1, (3, len(array.pairs), 1))
    delays_s = delay * MAX_DELAY_S + rng.uniform(-1, 1) * MAX_TIME_ZERO_ERROR_S
    angles = np.pi * phase - 2 * np.pi * array.band.tones_hz * delays_s
    return np.asarray(10 ** (gain * MAX_GAIN_DB / 20) * np.exp(1j * angles), np.complex64)


def mirror_image(array: RadarArray) -> RadarArray:
    """The array as it is if the board's x runs the other way."""
    return replace(array, antennas_m=tuple((-x, y) for x, y in array.antennas_m))
