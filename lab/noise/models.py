"""Models of a site's noise. Each draws patches of levels in decibels, the size of a picture."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from clearecho.lab.noise.idle import SAMPLE, Idle
from clearecho.lab.noise.settings import NoiseName
from clearecho.stream.messages import Floats

NoiseModel = Callable[[int, np.random.Generator], Floats]  # to (n, rows, columns)
NOISE_LABELS: dict[NoiseName, str] = {
    "real": "real patches",
    "gan": "WGAN-GP",
    "awgn": "AWGN",
    "mix": "mixture",
    "shaped": "shaped AWGN",
}
UNIFORM_SHARE = 0.5


def noise_model(
    name: NoiseName, idle: Idle, gan_steps: int, seed: int, checkpoints: Path | None = None
) -> NoiseModel:
    if name == "real":
        return idle.patches
    if name == "gan":
        from clearecho.lab.noise.gan import trained_gan

        return trained_gan(idle, gan_steps, seed, checkpoints)
    return _independent(idle, UNIFORM_SHARE if name == "mix" else 0.0, shaped=name == "shaped")


def _independent(idle: Idle, uniform_share: float, *, shaped: bool) -> NoiseModel:
    """Each pixel on its own, Gaussian or uniform, with the mean and variance of the site's.

    If `shaped`, those are each place's own. That tells how much a model owes to texture alone.
    """
    sample, alike = idle.patches(SAMPLE), idle.site.view.alike if shaped else None
    mean_db, sigma_db = sample.mean(alike, keepdims=True), sample.std(alike, keepdims=True)

    def draw(count: int, rng: np.random.Generator) -> Floats:
        shape = (count, *sample.shape[1:])
        values = rng.standard_normal(shape, np.float32)
        if uniform_share:
            uniform = math.sqrt(12) * (rng.random(shape, np.float32) - 0.5)
            values = np.where(rng.random(shape, np.float32) < uniform_share, uniform, values)
        return np.asarray(mean_db + sigma_db * values, np.float32)

    return draw
