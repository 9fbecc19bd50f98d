"""What the last few frames and each pixel's range say about who is a person.

In one image a ghost looks like anybody else. But a person's echo comes from about the same
range as a moment ago, which a random ghost's does not, and a mirror image lies behind someone
stronger. `observe` sorts each frame's echoes in this way, and gives the network seven views:

    IMAGE    the frame as it is
    KEPT     its steady echoes
    DOUBTED  its steady echoes that lie behind a stronger one
    LEAST    each pixel's minimum over four frames
    QUICK    the mean of KEPT over about three frames, wherever it showed
    SLOW     the same over about ten
    TRAIL    its echoes that have moved evenly for three frames, as a newcomer's do

A beam is many pixels wide, so the views keep every second row and column: the "cells".
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.denoising.model import NOTES, VIEWS, cell_count
from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats

IMAGE, KEPT, DOUBTED, LEAST, QUICK, SLOW, TRAIL = range(VIEWS)
DEPTH = 8  # frames remembered, with the present one
VOTERS = 3  # past frames that decide what is steady: a newcomer is, from their third frame on
FADING = (0.6, 0.9)  # the weight that the past keeps in QUICK and SLOW
# An echo is the same one if its range has moved by no more than a brisk walker's could.
WOBBLE_M, SPEED_M_PER_S, MAX_REACH_M = 0.07, 1.6, 0.5
BIN_M, BINS = 0.08, 160  # echoes are judged by range bin, so that side lobes go with their beam
BEHIND_BINS = 5  # a mirror image is at least half a metre farther
TYPICAL_SCALE = 1e-3  # of a person's image, in trace units
NOTE_GAIN = 4.0  # a note is one input among many cells, and would be slow to learn from
TINY = np.float32(1e-30)

# The rows of `memory`: rings of past levels and ranges, running sums, and scratch.
LEVELS, RANGES, SUMS = 0, DEPTH, 2 * DEPTH
VOTES, CHAIN, MEAN, HITS, MINIMUM, EVEN = range(SUMS + 4, SUMS + 10)
AGREED, WEIGHT, STRENGTH, STEADY, KEEP, TRENDS = range(6)  # the rows of `bins`


def new_state(shape: tuple[int, int]) -> tuple[Floats, NDArray[np.float64], Floats]:
    """The `memory`, `clock` and `bins` that `observe` works in."""
    memory = np.zeros((EVEN + 1, cell_count(shape)), np.float32)
    return memory, np.zeros(DEPTH), np.zeros((TRENDS + 1, BINS), np.float32)


@kernel(inline=True)
def ramp(value: float | np.floating[Any], low: float, high: float) -> np.float32:
    """0 up to `low`, 1 from `high` on, and straight between."""
    return np.float32(min(max((value - low) / (high - low), 0.0), 1.0))


@kernel(inline=True)
def _bin(range_m: float) -> np.uint64:
    return np.uint64(min(max(range_m * (1 / BIN_M), 1.0), BINS - 2.0))


@kernel(inline=True)
def _ratio(a: np.float32, b: np.float32) -> np.float32:
    return min(a, b) / (max(a, b) + TINY)


@kernel(fast=True)
def _remember(image: Floats, range_m: Floats, unit: np.float32, memory: Floats, now: int) -> None:
    across = (image.shape[1] + 1) // 2
    for y in range(memory.shape[1] // across):
        for x in range(across):
            memory[LEVELS + now, y * across + x] = image[2 * y, 2 * x] * unit
            memory[RANGES + now, y * across + x] = range_m[2 * y, 2 * x]


@kernel(fast=True)
def _compare(memory: Floats, clock: NDArray[np.float64], count: int, notes: Floats) -> None:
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
def _judge(memory: Floats, now: int, unit: np.float32, bins: Floats) -> None:
    """Fill `bins[STEADY]` and `bins[KEEP]`, each 0..1, from the cells' votes."""
    bins[:STEADY] = 0
    for cell in range(memory.shape[1]):
        bin = _bin(memory[RANGES + now, cell])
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


@kernel(fast=True)
def _draw(memory: Floats, now: int, bins: Floats, gain: np.float32, views: Floats) -> None:
    """Fill the views. `gain` brings the people's peak to 1."""
    level, keep = memory[LEVELS + now], views[KEPT]
    for cell in range(len(level)):
        bin = _bin(memory[RANGES + now, cell])
        keep[cell] = bins[KEEP, bin]
        views[DOUBTED, cell] = (bins[STEADY, bin] - bins[KEEP, bin]) * level[cell] * gain
    for view in range(len(FADING)):
        sums, weights = memory[SUMS + 2 * view], memory[SUMS + 2 * view + 1]
        fading = np.float32(FADING[view])
        for cell in range(len(level)):
            weight = fading * weights[cell] + keep[cell]
            total = fading * sums[cell] + keep[cell] * level[cell]
            seen = np.float32(weight > 0.02)  # else forgotten, so that nothing decays for ever
            weights[cell], sums[cell] = seen * weight, seen * total
            mean = sums[cell] * gain / max(weight, np.float32(0.5))
            views[QUICK + view, cell] = min(mean, np.float32(2))
    for cell in range(len(level)):
        views[IMAGE, cell] = level[cell] * gain
        views[KEPT, cell] *= level[cell] * gain
        views[LEAST, cell] = memory[MINIMUM, cell] * gain
        views[TRAIL, cell] = level[cell] * gain * memory[EVEN, cell]


@kernel(fast=True)
def _peaks(
    range_m: Floats, bins: Floats, pixels: Floats
) -> tuple[np.float32, np.float32, np.float32]:
    """The image's peak, that of its kept echoes, and their range. It fills in `pixels[1]`."""
    peak = kept_peak = kept_m = np.float32(1e-6)
    for pixel in range(len(range_m)):
        bin, value = _bin(range_m[pixel]), pixels[0, pixel]
        pixels[1, pixel], peak = bins[STEADY, bin], max(peak, value)
        if value * bins[KEEP, bin] > kept_peak:
            kept_peak, kept_m = value * bins[KEEP, bin], range_m[pixel]
    return peak, kept_peak, kept_m


@kernel(fast=True)
def observe(
    image: Floats,
    range_m: Floats,
    scale: float,
    time_s: float,
    count: int,
    memory: Floats,
    clock: NDArray[np.float64],
    bins: Floats,
    row: Floats,
    pixels: Floats,
) -> None:
    """Take in a frame that `count` others came before, and write the network's input to `row`.

    That is the views, and then notes on the frame as a whole. A `scale` of 0 says that the
    ranges are zeros, and the scale and time unknown. `pixels` becomes (2, pixels): the image
    relative to the people's peak, and each pixel's STEADY.
    """
    known, now, cells = scale > 0, count % DEPTH, memory.shape[1]
    unit = np.float32(min(max(scale / TYPICAL_SCALE, 1e-9), 1e9) if known else 1)
    clock[now] = time_s if known else 0
    views = row[: VIEWS * cells].reshape(VIEWS, cells)
    notes, trends, flat = row[VIEWS * cells : VIEWS * cells + NOTES], bins[TRENDS], pixels[0]
    notes[:] = 0
    if count == 0:
        memory[SUMS : SUMS + 2 * len(FADING)] = trends[:] = 0
    for pixel, value in enumerate(image.reshape(-1)):
        flat[pixel] = min(max(value, np.float32(0)), np.float32(1))  # no frame may poison the sums

    _remember(flat.reshape(image.shape), range_m, unit, memory, now)
    _compare(memory, clock, count, notes)
    _judge(memory, now, unit, bins)
    peak, kept_peak, kept_m = _peaks(range_m.reshape(-1), bins, pixels)
    gain = np.float32(1 / max(kept_peak, 0.4 * peak))
    _draw(memory, now, bins, gain / unit, views)
    for pixel in range(len(flat)):
        flat[pixel] *= gain

    trail_peak = trail_energy = np.float32(0)
    for trail in views[TRAIL]:
        trail_peak, trail_energy = max(trail_peak, trail), trail_energy + trail * trail
    lit, kept_share = ramp(peak, 0.2, 0.35), kept_peak / peak
    age, frame, sensor, people, trend = notes[14:], notes[17:], notes[20:], notes[24:], notes[27:]
    age[0], age[1], age[2] = count == 0, count == 1, min(count, DEPTH) / DEPTH
    frame[0], frame[1], frame[2] = peak, lit, kept_share
    if known:
        sensor[0], sensor[1] = 1, ramp(math.log10(unit), -2.0, 2.0)
        sensor[2] = ramp(math.log10(unit), -0.5, 0.5)  # where a real unit's noise sets the scale
        sensor[3] = ramp(time_s - clock[(count - 1) % DEPTH], 0.0, 0.2) if count else 0
    people[0], people[1] = 2 * ramp(kept_m, 0.0, 8.0), trail_peak
    people[2] = 4 * math.sqrt(trail_energy / cells)
    # Running means carry a person through a fade, and an empty room through a coincidence.
    share = max(1 / count, 0.1) if count else 0.0
    latest = notes[0], notes[3], notes[5], lit, kept_share, trail_peak, kept_peak * unit
    for k, value in enumerate(latest):
        trends[k] += (value - trends[k]) * share
        trend[k] = trends[k]
    trend[6] = ramp(trends[6] / (peak * unit), 0.0, 2.0)
    for note in range(NOTES):
        notes[note] *= NOTE_GAIN


@kernel()
def observe_all(
    images: Floats,
    range_m: Floats,
    scale: NDArray[np.float64],
    time_s: NDArray[np.float64],
    counts: NDArray[np.int64],
    state: tuple[Floats, NDArray[np.float64], Floats],
    rows: Floats,
    pixels: Floats,
) -> None:
    """`observe` for many frames, as training needs it."""
    for k in range(len(images)):
        observe(images[k], range_m[k], scale[k], time_s[k], counts[k], *state, rows[k], pixels[k])
