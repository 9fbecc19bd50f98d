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
SEAM_ROWS = 3


def noise_model(
    name: NoiseName, idle: Idle, gan_steps: int, seed: int, checkpoints: Path | None = None
) -> NoiseModel:
    if name == "real":
        return _spliced(idle) if idle.site.view.axes else idle.patches
    if name == "gan":
        from clearecho.lab.noise.gan import trained_gan

        return trained_gan(idle, gan_steps, seed, checkpoints)
    return _independent(idle, UNIFORM_SHARE if name == "mix" else 0.0, shaped=name == "shaped")


def _spliced(idle: Idle) -> NoiseModel:
    """The upper rows of one real patch over the lower rows of another, each forwards or back.

    Where windows overlap, minutes hold few independent patches, and a network learns them by heart.
    """

    def draw(count: int, rng: np.random.Generator) -> Floats:
        lower, upper = idle.patches(count, rng), idle.patches(count, rng)
        for patches in (lower, upper):
            back = rng.random(count) < 0.5
            patches[back] = patches[back, :, ::-1]
        rows = lower.shape[1]
        above = np.arange(rows)[:, None] - rng.uniform(0, rows, (count, 1, 1))
        return np.asarray(
            lower + (0.5 + above / SEAM_ROWS).clip(0, 1) * (upper - lower), np.float32
        )

    return draw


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
