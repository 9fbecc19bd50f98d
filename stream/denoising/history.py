"""What a network with history is told: eight views of the scene, cell by cell, and notes.

IMAGE    the frame as it is
KEPT     its steady echoes
DOUBTED  its steady echoes that lie behind a stronger one
LEAST    each pixel's minimum over four frames
QUICK    the mean of KEPT over about three frames, wherever it showed
SLOW     the same over about ten
TRAIL    its echoes that have moved evenly for three frames, as a newcomer's do
SHOWN    the share of those ten frames in which each pixel was kept
"""

import math

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.denoising import averaging, centring
from clearecho.stream.denoising.model import NOTES, VIEWS, cell_count
from clearecho.stream.denoising.steadiness import (
    BINS,
    DEPTH,
    EVEN,
    KEEP,
    LEVELS,
    MINIMUM,
    RANGES,
    STEADY,
    TRENDS,
    VOTES,
    bin_of,
    compare,
    judge,
    ramp,
    remember,
)
from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats

IMAGE, KEPT, DOUBTED, LEAST, QUICK, SLOW, TRAIL, SHOWN = range(VIEWS)
# What the gates may let through, each with the weight that its pixels deserve; and where in the
# network's drawing each pixel is.
PICTURES = AVERAGED, TRUST, MEASURED, STEADINESS, PLACE = range(5)
TYPICAL_SCALE = 1e-3  # of a person's image, in trace units
NOTE_GAIN = 4.0  # a note is one input among many cells, and would be slow to learn from
# Where each group of notes starts. Before them are `compare`'s, two for each past frame.
AGE, FRAME, SENSOR, PEOPLE, TREND, SURPRISE, USUAL_SURPRISE, SHIFT = 14, 17, 20, 24, 27, 36, 39, 42
LIT_TREND = 3  # the running mean of `is_lit`, among the trends


State = tuple[Floats, NDArray[np.float64], Floats, Floats]


def new_state(shape: tuple[int, int]) -> State:
    """The `memory`, `clock`, `bins` and `means` that `observe` works in."""
    memory = np.zeros((EVEN + 1, cell_count(shape)), np.float32)
    means = np.zeros((len(averaging.FADING), 2, math.prod(shape)), np.float32)
    return memory, np.zeros(DEPTH), np.zeros((TRENDS + 1, BINS), np.float32), means


@kernel(inline=True)
def is_lit(peak: np.float32) -> np.float32:
    """From 0 for an image of nothing but noise, to 1."""
    return ramp(peak, 0.2, 0.35)


@kernel(fast=True)
def lights_up(image: Floats, bins: Floats) -> bool:
    """Whether a bright frame follows dark ones. Ghosts come with their person, so the dark past,
    which had none, would only mislead."""
    return bool(bins[TRENDS, LIT_TREND] < 0.3 and image.max() > 0.5)


@kernel(inline=True)
def presence(kept: np.float32, quick: np.float32, level: np.float32) -> np.float32:
    """How surely a person is in a cell. Where nothing is kept, the strongest echo will do."""
    return np.float32(kept + quick + np.float32(0.1) * level)


@kernel(fast=True)
def _draw(memory: Floats, now: int, bins: Floats, gain: np.float32, views: Floats) -> None:
    """Fill the views. `gain` brings the people's peak to 1."""
    level, keep = memory[LEVELS + now], views[KEPT]
    for cell in range(len(level)):
        bin = bin_of(memory[RANGES + now, cell])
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
        bin, value = bin_of(range_m[pixel]), pixels[MEASURED, pixel]
        pixels[STEADINESS, pixel], keep[pixel] = bins[STEADY, bin], bins[KEEP, bin]
        peak = max(peak, value)
        if value * keep[pixel] > kept_peak:
            kept_peak, kept_m = value * keep[pixel], range_m[pixel]
    return peak, kept_peak, kept_m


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

    remember(flat.reshape(image.shape), range_m, unit, memory, now)
    compare(memory, clock, count, notes)
    judge(memory, now, unit, bins)
    peak, kept_peak, kept_m = _peaks(range_m.reshape(-1), bins, pixels, keep)
    gain = np.float32(1 / max(kept_peak, 0.4 * peak))
    surprises, usual_surprises = notes[SURPRISE:], notes[USUAL_SURPRISE:]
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
    lit, kept_share = is_lit(peak), kept_peak / peak
    age, frame, sensor = notes[AGE:], notes[FRAME:], notes[SENSOR:]
    people, trend = notes[PEOPLE:], notes[TREND:]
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
    up = left = 0
    if centred:
        people = memory[VOTES]  # as scratch
        for cell in range(cells):
            people[cell] = presence(views[KEPT, cell], views[QUICK, cell], views[IMAGE, cell])
        up, left = centring.centre(views, people, image.shape[1], notes[SHIFT:])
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
