"""A walk around the corner of the paper's T corridor, as a radar with one antenna hears it.

The echoes were solved beforehand, by `python -m clearecho.lab.walls.recipe`. Only noise is new.
"""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np

from clearecho.stream.arrays import Band, RadarArray
from clearecho.stream.files import read_npz
from clearecho.stream.messages import Tones
from clearecho.stream.signatures.settings import PAPER_SWEEPS

ECHOES = Path(__file__).with_suffix(".npz")


class CornerWalk:
    """The file holds each sweep as 8-bit `levels` (sweeps, tones, 2) times its own `step`."""

    def __init__(self) -> None:
        stored = read_npz(ECHOES, limit_bytes=1 << 24)
        parts = stored["levels"] * stored["steps"][:, None, None]
        self.sweeps: Tones = parts.view(np.complex64)[..., 0]
        start_hz, step_hz = stored["band_hz"].tolist()
        self.array = RadarArray(
            antennas_m=((0.0, 0.0),),
            pairs=((1, 1),) * PAPER_SWEEPS,
            band=Band(start_hz=start_hz, step_hz=step_hz, count=self.sweeps.shape[1]),
            time_zero_s=0.0,
        )

    def frames(self, snr_db: float, seed: int) -> Iterator[Tones]:
        """The walk over and over, as (sweeps of a frame, tones)."""
        rng, rms = np.random.default_rng(seed), noise_rms(self.sweeps, snr_db)
        for tones in cycle(self.sweeps.reshape(-1, PAPER_SWEEPS, self.array.band.count)):
            yield tones + rms * complex_normal(rng, *tones.shape)


def noise_rms(echo: Tones, snr_db: float) -> np.float32:
    """The SNR is the whole echo's mean power over the noise's, so quiet moments are far worse."""
    return np.float32(np.sqrt(np.mean(np.abs(echo) ** 2) / 10 ** (snr_db / 10)))


def complex_normal(rng: np.random.Generator, *shape: int) -> Tones:
    """Circular, with a mean power of 1."""
    parts = rng.standard_normal((*shape, 2), np.float32) * np.float32(0.5**0.5)
    return parts.view(np.complex64)[..., 0]
