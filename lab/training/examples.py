"""Pairs as the network meets them: shuffled, mirrored, and with or without their history."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clearecho.lab.data.pairs import BATCH_VALUES, Pairs
from clearecho.stream.denoising.history import new_state, observe_all
from clearecho.stream.denoising.model import ModelInput
from clearecho.stream.messages import DARK, Floats

PIECE_FRAMES = 48  # longer sequences are cut, so that a batch mixes many
PIECES_AT_ONCE = 8
# A model with history must cope without, so it meets this share of frames as lone images,
LONE_SHARE = 0.14
UNRANGED_SHARE = 0.04  # and this share in order but with no ranges.


class Examples(NamedTuple):
    inputs: Floats  # (n, the network's inputs)
    clean: Floats  # (n, height, width)
    pixels: Floats  # (n, 2, pixels) as `observe` gives them, or nothing without history
    presence: Floats  # (n,): 1 if someone is there, −1 if nobody is, 0 if there is no telling


def examples(pairs: Pairs, made_for: ModelInput) -> Examples:
    """The pairs in order, with all that is known about them."""
    count, peaks = len(pairs), pairs.clean.max(axis=(1, 2))
    presence = np.where(peaks > DARK, 1, -1).astype(np.float32)
    if not made_for.history:
        return Examples(pairs.rows[0], pairs.clean, np.empty((count, 0), np.float32), presence)
    inputs = np.empty((count, made_for.sizes[0]), np.float32)
    pixels = np.empty((count, 2, pairs.clean[0].size), np.float32)
    counts = pairs.counts
    if pairs.range_m is None or pairs.scale is None or pairs.time_s is None:
        known = np.zeros_like(pairs.noisy), np.zeros(count), np.zeros(count)
        # In a lone image a ghost can't be told from a person, so it is no error to keep it.
        presence[(presence < 0) & (counts == 0) & (pairs.noisy.max(axis=(1, 2)) > DARK)] = 0
    else:
        known = pairs.range_m, pairs.scale, pairs.time_s
    observe_all(pairs.noisy, *known, counts, new_state(pairs.shape), inputs, pixels)
    return Examples(inputs, pairs.clean, pixels, presence)


def epoch(
    pairs: Pairs, made_for: ModelInput, rng: np.random.Generator, *, mirror: bool
) -> Iterator[Examples]:
    """Every pair once, in lots that fit in memory and are each a fair sample of the whole."""
    counts = pairs.counts if made_for.history else np.zeros(len(pairs), np.int64)
    starts = (counts == 0) | ((counts > PIECE_FRAMES // 2) & (counts % PIECE_FRAMES == 0))
    piece = np.cumsum(starts) - 1
    order = np.argsort(rng.permutation(piece[-1] + 1)[piece], kind="stable")
    if made_for.history:
        pairs = replace(pairs, sequence=piece)
    lots = 1 + pairs.clean.size // (PIECES_AT_ONCE * BATCH_VALUES)
    for lot in np.array_split(order, lots):
        parts = np.array_split(lot, min(len(lot), 128))
        varied = (_varied(pairs[part], made_for, rng, mirror) for part in parts)
        fields = zip(*(examples(part, made_for) for part in varied), strict=True)
        yield Examples(*map(np.concatenate, fields))


def _varied(pairs: Pairs, made_for: ModelInput, rng: np.random.Generator, mirror: bool) -> Pairs:
    chance = rng.random()
    if made_for.history and chance < LONE_SHARE + UNRANGED_SHARE:
        sequence = None if chance < LONE_SHARE else pairs.sequence
        pairs = Pairs(clean=pairs.clean, noisy=pairs.noisy, sequence=sequence)
    axes = tuple(axis for axis in (1, 2) if mirror and rng.random() < 0.5)

    def flipped(images: Floats) -> Floats:
        return np.ascontiguousarray(np.flip(images, axes))

    range_m = None if pairs.range_m is None else flipped(pairs.range_m)
    return replace(pairs, clean=flipped(pairs.clean), noisy=flipped(pairs.noisy), range_m=range_m)
