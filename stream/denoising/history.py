"""What the last few frames and each pixel's range say about who is a person.

In one image a ghost looks like anybody else. But a person's echo comes from about the same
range as a moment ago, which a random ghost's does not, and a mirror image lies behind someone
stronger. `observe` sorts each frame's echoes in this way, and gives the network eight views:

    IMAGE    the frame as it is
    KEPT     its steady echoes
    DOUBTED  its steady echoes that lie behind a stronger one
    LEAST    each pixel's minimum over four frames
    QUICK    the mean of KEPT over about three frames, wherever it showed
    SLOW     the same over about ten
    TRAIL    its echoes that have moved evenly for three frames, as a newcomer's do
    SHOWN    the share of those ten frames in which each pixel was kept

A beam is many pixels wide, so the views keep every second row and column: the "cells".
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.denoising import averaging, centring
from clearecho.stream.denoising.averaging import TINY
from clearecho.stream.denoising.model import NOTES, VIEWS, cell_count
from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats

IMAGE, KEPT, DOUBTED, LEAST, QUICK, SLOW, TRAIL, SHOWN = range(VIEWS)
# What the gates may let through, each with the weight that its pixels deserve; and where in the
# network's drawing each pixel is.
PICTURES = AVERAGED, TRUST, MEASURED, STEADINESS, PLACE = range(5)
DEPTH = 8  # frames remembered, with the present one
VOTERS = 3  # past frames that decide what is steady: a newcomer is, from their third frame on
# An echo is the same one if its range has moved by no more than a brisk walker's could.
WOBBLE_M, SPEED_M_PER_S, MAX_REACH_M = 0.07, 1.6, 0.5
BIN_M, BINS = 0.08, 160  # echoes are judged by range bin, so that side lobes go with their beam
BEHIND_BINS = 5  # a mirror image is at least half a metre farther
TYPICAL_SCALE = 1e-3  # of a person's image, in trace units
NOTE_GAIN = 4.0  # a note is one input among many cells, and would be slow to learn from

# The rows of `memory`: rings of past levels and ranges, and scratch.
LEVELS, RANGES = 0, DEPTH
VOTES, CHAIN, MEAN, HITS, MINIMUM, EVEN = range(2 * DEPTH, 2 * DEPTH + 6)
AGREED, WEIGHT, STRENGTH, STEADY, KEEP, TRENDS = range(6)  # the rows of `bins`

State = tuple[Floats, NDArray[np.float64], Floats, Floats]


def new_state(shape: tuple[int, int]) -> State:
    """The `memory`, `clock`, `bins` and `means` that `observe` works in."""
    memory = np.zeros((EVEN + 1, cell_count(shape)), np.float32)
    means = np.zeros((len(averaging.FADING), 2, math.prod(shape)), np.float32)
    return memory, np.zeros(DEPTH), np.zeros((TRENDS + 1, BINS), np.float32), means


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
    for cell in range(len(level)):
        views[IMAGE, cell] = level[cell] * gain
        views[KEPT, cell] *= level[cell] * gain
        views[LEAST, cell] = memory[MINIMUM, cell] * gain
        views[TRAIL, cell] = level[cell] * gain * memory[EVEN, cell]


@kernel(fast=True)
def _draw_means(means: Floats, width: int, count: int, gain: np.float32, views: Floats) -> None:
    across, fading = (width + 1) // 2, averaging.FADING[averaging.SLOW]
    per_weight = np.float32((1 - fading) / (1 - fading ** min(count + 1, 100)))
    for y in range(views.shape[1] // across):
        for x in range(across):
            cell, pixel = y * across + x, 2 * (y * width + x)
            for view, which in ((QUICK, averaging.QUICK), (SLOW, averaging.SLOW)):
                mean = averaging.mean_at(means, which, pixel)
                views[view, cell] = min(mean * gain, np.float32(2))
            share = means[averaging.SLOW, averaging.WEIGHT, pixel] * per_weight
            views[SHOWN, cell] = share if share > 0.1 else 0  # chance is not worth its weights


@kernel(fast=True)
def _peaks(
    range_m: Floats, bins: Floats, pixels: Floats, keep: Floats
) -> tuple[np.float32, np.float32, np.float32]:
    """The image's peak, that of its kept echoes, and their range. It sorts each pixel too."""
    peak = kept_peak = kept_m = np.float32(1e-6)
    for pixel in range(len(range_m)):
        bin, value = _bin(range_m[pixel]), pixels[MEASURED, pixel]
        pixels[STEADINESS, pixel], keep[pixel] = bins[STEADY, bin], bins[KEEP, bin]
        peak = max(peak, value)
        if value * keep[pixel] > kept_peak:
            kept_peak, kept_m = value * keep[pixel], range_m[pixel]
    return peak, kept_peak, kept_m


@kernel(fast=True)
def _centre(views: Floats, width: int, scratch: Floats, notes: Floats) -> tuple[int, int]:
    """Put the strongest person in the middle. Returns by how many cells, up and left."""
    strongest, most, across = 0, np.float32(0), (width + 1) // 2
    for cell in range(len(scratch)):
        level = views[KEPT, cell] + views[QUICK, cell] + np.float32(0.1) * views[IMAGE, cell]
        if level > most:
            strongest, most = cell, level
    down = len(scratch) // across
    up, left = strongest // across - down // 2, strongest % across - across // 2
    centring.roll(views, across, up, left, scratch)
    notes[0], notes[1] = (2 * up + 1) / down, (2 * left + 1) / across  # beams widen off axis
    notes[2], notes[3] = abs(notes[0]), abs(notes[1])
    return up, left


@kernel(fast=True)
def observe(
    image: Floats,
    range_m: Floats,
    scale: float,
    time_s: float,
    count: int,
    centred: bool,
    memory: Floats,
    clock: NDArray[np.float64],
    bins: Floats,
    means: Floats,
    row: Floats,
    pixels: Floats,
) -> None:
    """Take in a frame that `count` others came before, and write the network's input to `row`.

    That is the views, and then notes on the frame as a whole. A `scale` of 0 says that the
    ranges are zeros, and the scale and time unknown. `pixels` becomes (PICTURES, pixels), with
    each picture relative to the people's peak.
    """
    known, now, cells = scale > 0, count % DEPTH, memory.shape[1]
    unit = np.float32(min(max(scale / TYPICAL_SCALE, 1e-9), 1e9) if known else 1)
    clock[now] = time_s if known else 0
    views = row[: VIEWS * cells].reshape(VIEWS, cells)
    notes, trends = row[VIEWS * cells : VIEWS * cells + NOTES], bins[TRENDS]
    flat, keep = pixels[MEASURED], pixels[TRUST]  # the second is scratch for now
    notes[:] = 0
    if count == 0:
        means[:] = trends[:] = 0
    for pixel, value in enumerate(image.reshape(-1)):
        flat[pixel] = min(max(value, np.float32(0)), np.float32(1))  # no frame may poison the sums

    _remember(flat.reshape(image.shape), range_m, unit, memory, now)
    _compare(memory, clock, count, notes)
    _judge(memory, now, unit, bins)
    peak, kept_peak, kept_m = _peaks(range_m.reshape(-1), bins, pixels, keep)
    gain = np.float32(1 / max(kept_peak, 0.4 * peak))
    surprises, usual_surprises = notes[36:], notes[39:]
    for which in range(len(means)):
        surprises[which] = min(4 * averaging.surprise(flat, keep, means, which), 2)
    averaging.add_frame(flat, unit, keep, means)
    averaging.show(means, averaging.SLOW, pixels[AVERAGED], pixels[TRUST])
    _draw(memory, now, bins, gain / unit, views)
    _draw_means(means, image.shape[1], count, gain / unit, views)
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
    for which in range(len(means)):
        trends[7 + which] += (surprises[which] - trends[7 + which]) * share
        usual_surprises[which] = trends[7 + which]
    up, left = _centre(views, image.shape[1], memory[VOTES], notes[42:]) if centred else (0, 0)
    centring.find_places(image.shape[0], image.shape[1], up, left, pixels[PLACE])
    for note in range(NOTES):
        notes[note] *= NOTE_GAIN


@kernel()
def observe_all(
    images: Floats,
    range_m: Floats,
    scale: NDArray[np.float64],
    time_s: NDArray[np.float64],
    counts: NDArray[np.int64],
    centred: bool,
    state: State,
    rows: Floats,
    pixels: Floats,
) -> None:
    """`observe` for many frames, as training needs it."""
    for k in range(len(images)):
        frame = images[k], range_m[k], scale[k], time_s[k], counts[k]
        observe(*frame, centred, *state, rows[k], pixels[k])
