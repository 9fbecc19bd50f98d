"""From a network's output to the image.

A model with history puts out five gates after its drawing of the people. They let it leave
alone what needs no mending, which no narrow network could redraw as well:

    x = drawing
    x += (running mean − x) · trust · AVERAGE
    x += (image − x) · (ALL + (1 − ALL) · steadiness · min(4 · LIT · drawing, 1))
    x̃ = PRESENT · BRIGHTNESS · x
"""

import math

import numpy as np

from clearecho.stream.denoising.history import AVERAGED, MEASURED, PLACE, STEADINESS, TRUST
from clearecho.stream.denoising.model import GATES
from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats

PRESENT, BRIGHTNESS, ALL, LIT, AVERAGE = range(GATES)
LIT_GAIN = 4.0
MOST_CARRIED, ALIKE = 0.45, 0.04  # the share carried over falls to 1/e at a change of this NMSE


@kernel()
def apply_gates(output: Floats, pixels: Floats, denoised: Floats) -> None:
    """`output` is the drawing and then the gates. `pixels` is as `observe` gives it."""
    gates, one = output[len(denoised) :], np.float32(1)
    everything, lit = gates[ALL], np.float32(LIT_GAIN) * gates[LIT]
    brightness, average = gates[PRESENT] * gates[BRIGHTNESS], gates[AVERAGE]
    for pixel in range(len(denoised)):
        denoised[pixel] = output[np.uint32(pixels[PLACE, pixel])]
    for pixel in range(len(denoised)):
        x = denoised[pixel]
        steady = pixels[STEADINESS, pixel] * min(lit * x, one)
        x += (pixels[AVERAGED, pixel] - x) * pixels[TRUST, pixel] * average
        x += (pixels[MEASURED, pixel] - x) * (everything + (one - everything) * steady)
        denoised[pixel] = min(brightness * x, one)


@kernel()
def smooth(output: Floats, denoised: Floats, before: Floats) -> None:
    """Lean on the last frame's result. A small change from it is mostly noise, and a large one is
    news. Where the ALL gate says that there is no noise, nothing is carried over."""
    change, energy = np.float32(0), np.float32(1e-9)
    for pixel in range(0, len(denoised), 3):  # a beam is far wider than this step
        change += (denoised[pixel] - before[pixel]) ** 2
        energy += denoised[pixel] ** 2
    noisy = 1 - output[len(denoised) + ALL]
    carried = np.float32(MOST_CARRIED * noisy * math.exp(-float(change / energy) / ALIKE))
    for pixel in range(len(denoised)):
        denoised[pixel] += carried * (before[pixel] - denoised[pixel])
