"""SSIM, NMSE and PSNR of images in 0..1."""

import math
from typing import Any, NamedTuple

import numpy as np

from clearecho.lab.data.pairs import batches
from clearecho.stream.messages import Floats

SIGMA, TAPS = 1.5, 11
C1, C2 = 0.01**2, 0.03**2


class Score(NamedTuple):
    ssim: float  # Wang's, with population covariance, averaged over the images
    nmse: float  # the total squared error over the clean images' total energy
    psnr_db: float  # of the mean squared error, against a peak of 1


def gaussian_windows(shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """For each axis, (pixels, windows): the weights of every window that fits in the image."""
    matrices = []
    for side in shape:
        taps = min(TAPS, side)
        offset = np.arange(side)[:, None] - np.arange(side - taps + 1) - (taps - 1) / 2
        weights = np.exp(-0.5 * (offset / SIGMA) ** 2) * (np.abs(offset) < taps / 2)
        matrices.append((weights / weights.sum(axis=0)).astype(np.float32))
    return matrices[0], matrices[1]


def loss_windows(shape: tuple[int, int]) -> list[Floats]:
    """Windows overlap so much that every second one makes as good a loss."""
    return [each[:, ::2] for each in gaussian_windows(shape)]


def ssim_map(a: Any, b: Any, down: Any, across: Any) -> Any:
    """Local SSIM of (n, height, width) images. It takes torch tensors too, and so is the loss."""
    mean_a, mean_b, squares, product = (down.T @ x @ across for x in (a, b, a * a + b * b, a * b))
    cross, own = mean_a * mean_b, mean_a * mean_a + mean_b * mean_b
    return (2 * cross + C1) * (2 * (product - cross) + C2) / ((own + C1) * (squares - own + C2))


def score(images: Floats, clean: Floats) -> Score:
    windows = gaussian_windows((clean.shape[1], clean.shape[2]))
    ssim = error = energy = 0.0
    for rows in batches(clean):
        ssim += float(ssim_map(images[rows], clean[rows], *windows).mean(axis=(1, 2)).sum())
        error += float(np.square(images[rows] - clean[rows]).sum(dtype=np.float64))
        energy += float(np.square(clean[rows]).sum(dtype=np.float64))
    return Score(
        ssim / len(clean),
        error / energy if energy else math.nan,
        10 * math.log10(clean.size / error) if error else math.inf,
    )
