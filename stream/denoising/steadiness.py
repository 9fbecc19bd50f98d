"""Which echoes are steady, and which of those lie behind a stronger one.

In one image a ghost looks like anybody else. But a person's echo comes from about the same
range as a moment ago, which a random ghost's does not, and a mirror image lies behind someone
stronger. A beam is many pixels wide, so this looks at every second row and column: the "cells".
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.denoising.averaging import TINY
from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats

DEPTH = 8  # frames remembered, with the present one
VOTERS = 3  # past frames that decide what is steady: a newcomer is, from their third frame on
# An echo is the same one if its range has moved by no more than a brisk walker's could.
WOBBLE_M, SPEED_M_PER_S, MAX_REACH_M = 0.07, 1.6, 0.5
BIN_M, BINS = 0.08, 160  # echoes are judged by range bin, so that side lobes go with their beam
BEHIND_BINS = 5  # a mirror image is at least half a metre farther

# The rows of `memory`: rings of past levels and ranges, and scratch.
LEVELS, RANGES = 0, DEPTH
VOTES, CHAIN, MEAN, HITS, MINIMUM, EVEN = range(2 * DEPTH, 2 * DEPTH + 6)
AGREED, WEIGHT, STRENGTH, STEADY, KEEP, TRENDS = range(6)  # the rows of `bins`


@kernel(inline=True)
def ramp(value: float | np.floating[Any], low: float, high: float) -> np.float32:
    """0 up to `low`, 1 from `high` on, and straight between."""
    return np.float32(min(max((value - low) / (high - low), 0.0), 1.0))


@kernel(inline=True)
def bin_of(range_m: float) -> np.uint64:
    return np.uint64(min(max(range_m * (1 / BIN_M), 1.0), BINS - 2.0))


@kernel(inline=True)
def _ratio(a: np.float32, b: np.float32) -> np.float32:
    return min(a, b) / (max(a, b) + TINY)


@kernel(fast=True)
def remember(image: Floats, range_m: Floats, unit: np.float32, memory: Floats, now: int) -> None:
    across = (image.shape[1] + 1) // 2
    for y in range(memory.shape[1] // across):
        for x in range(across):
            memory[LEVELS + now, y * across + x] = image[2 * y, 2 * x] * unit
            memory[RANGES + now, y * across + x] = range_m[2 * y, 2 * x]


@kernel(fast=True)
def compare(memory: Floats, clock: NDArray[np.float64], count: int, notes: Floats) -> None:
    """Hold each cell against its past. The notes say how much of the image is as it was."""
    now, zero, one = count % DEPTH, np.float32(0), np.float32(1)
    level, range_m = memory[LEVELS + now], memory[RANGES + now]
    votes, chain, mean, hits = memory[VOTES], memory[CHAIN], memory[MEAN], memory[HITS]
    least, even, energy = memory[MINIMUM], memory[EVEN], TINY
    for cell in range(len(level)):
        votes[cell], chain[cell], hits[cell], even[cell] = count == 0, one, one, zero
        mean[cell] = least[cell] = level[cell]
        energy += level[cell] * level[cell]
    for age in range(1, min(count + 1, DEPTH)):
        then = (count - age) % DEPTH
        was, was_m = memory[LEVELS + then], memory[RANGES + then]
        reach_m = np.float32(
            min(WOBBLE_M + SPEED_M_PER_S * (clock[now] - clock[then]), MAX_REACH_M)
        )
        if age == 2:  # while `chain` still holds only the likeness to the frame between
            between_m = memory[RANGES + (count - 1) % DEPTH]
            for cell in range(len(level)):
                bend_m = abs(range_m[cell] - 2 * between_m[cell] + was_m[cell])
                straight = one - ramp(bend_m, WOBBLE_M, 3 * WOBBLE_M)
                even[cell] = straight * chain[cell] * _ratio(level[cell], was[cell])
        say = np.float32((age <= VOTERS) / min(count, VOTERS))
        alike = always = zero
        for cell in range(len(level)):
            same = one if abs(range_m[cell] - was_m[cell]) <= reach_m else zero
            likeness = same * _ratio(level[cell], was[cell])
            votes[cell] += say * min(one, likeness + likeness)  # people twinkle
            chain[cell] *= likeness
            alike += level[cell] * level[cell] * likeness
            always += level[cell] * level[cell] * chain[cell]
        for cell in range(len(level)):
            same = one if abs(range_m[cell] - was_m[cell]) <= reach_m else zero
            mean[cell] += same * was[cell]
            hits[cell] += same
        if age <= VOTERS:
            for cell in range(len(level)):
                least[cell] = min(least[cell], was[cell])
        notes[2 * age - 2], notes[2 * age - 1] = alike / energy, math.sqrt(always / energy)


@kernel(fast=True)
def judge(memory: Floats, now: int, unit: np.float32, bins: Floats) -> None:
    """Fill `bins[STEADY]` and `bins[KEEP]`, each 0..1, from the cells' votes."""
    bins[:STEADY] = 0
    for cell in range(memory.shape[1]):
        bin = bin_of(memory[RANGES + now, cell])
        weight = (memory[LEVELS + now, cell] / unit) ** 4  # the main lobe speaks for the echo
        bins[AGREED, bin] += weight * memory[VOTES, cell]
        bins[WEIGHT, bin] += weight
        bins[STRENGTH, bin] = max(bins[STRENGTH, bin], memory[MEAN, cell] / memory[HITS, cell])
    nearer = np.float32(0)
    for k in range(1, BINS - 1):
        if k > BEHIND_BINS:
            front = k - BEHIND_BINS
            nearer = max(nearer, bins[STRENGTH, front] * bins[STEADY, front])
        weight = bins[WEIGHT, k - 1] + bins[WEIGHT, k] + bins[WEIGHT, k + 1]
        bins[STEADY, k] = bins[KEEP, k] = 0
        if weight > 0:
            agreed = bins[AGREED, k - 1] + bins[AGREED, k] + bins[AGREED, k + 1]
            strength = max(bins[STRENGTH, k - 1], bins[STRENGTH, k], bins[STRENGTH, k + 1], TINY)
            bins[STEADY, k] = ramp(agreed / weight, 0.25, 0.55)
            # Within 3 dB of the one in front it is a person, and from 6 dB down it is in doubt.
            bins[KEEP, k] = bins[STEADY, k] * (1 - ramp(nearer / strength, 1.4, 2.0))
