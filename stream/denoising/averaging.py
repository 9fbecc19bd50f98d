"""Running means of the kept echoes, pixel by pixel.

Noise differs in every frame and a slow person hardly does, so a mean over frames shows them
better than any one frame. A pixel counts only in the frames in which a person's echo was its
strongest, so no ghost gets into it.

`means` is (LAST, QUICK and SLOW; SUM and WEIGHT; pixels).
"""

import math

import numpy as np

from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats

LAST, QUICK, SLOW = range(3)
FADING = (0.0, 0.6, 0.9)  # the weight that the past keeps in each
SUM, WEIGHT = range(2)
FORGOTTEN = np.float32(0.02)  # a smaller weight is dropped, so that nothing decays for ever
# A pixel that seldom shows does so only when noise lifts it, and its mean is too high.
SELDOM, OFTEN = np.float32(0.2), np.float32(0.7)
TINY = np.float32(1e-30)


@kernel(inline=True)
def mean_at(means: Floats, which: int, pixel: int) -> np.float32:
    return np.float32(means[which, SUM, pixel] / max(means[which, WEIGHT, pixel], np.float32(0.5)))


@kernel(fast=True)
def surprise(image: Floats, keep: Floats, means: Floats, which: int) -> float:
    """How unlike a mean of the earlier frames this one is: the sine of the angle between them.

    Whichever mean is least surprised is the one that best suits the person's pace.
    """
    new = old = both = 0.0
    for pixel in range(0, len(image), 3):  # a beam is far wider than this step
        weight = np.float64(keep[pixel] * means[LAST, WEIGHT, pixel])
        now, before = image[pixel], mean_at(means, which, pixel)
        new += weight * now * now
        old += weight * before * before
        both += weight * now * before
    return math.sqrt(max(1 - both * both / (new * old + 1e-100), 0.0))


@kernel(fast=True)
def add_frame(image: Floats, unit: np.float32, keep: Floats, means: Floats) -> None:
    for which in range(len(FADING)):
        sums, weights, fading = means[which, SUM], means[which, WEIGHT], np.float32(FADING[which])
        for pixel in range(len(image)):
            weight = fading * weights[pixel] + keep[pixel]
            total = fading * sums[pixel] + keep[pixel] * (image[pixel] * unit)
            seen = np.float32(weight > FORGOTTEN)
            weights[pixel], sums[pixel] = seen * weight, seen * total


@kernel(fast=True)
def show(means: Floats, which: int, picture: Floats, trust: Floats) -> None:
    """One mean, relative to its own peak, and how far to trust each of its pixels, in 0..1."""
    weights, most, peak = means[which, WEIGHT], np.float32(1), TINY
    for pixel in range(len(picture)):
        most = max(most, weights[pixel])
    slope, first = np.float32(1) / (most * (OFTEN - SELDOM)), SELDOM / (OFTEN - SELDOM)
    for pixel in range(len(picture)):
        trust[pixel] = min(max(weights[pixel] * slope - first, np.float32(0)), np.float32(1))
        picture[pixel] = mean_at(means, which, pixel)
    for pixel in range(len(picture)):
        peak = max(peak, picture[pixel] * trust[pixel])
    for pixel in range(len(picture)):
        picture[pixel] = min(picture[pixel], peak) / peak
