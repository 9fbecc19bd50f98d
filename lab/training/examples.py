"""Pairs as the network meets them: shuffled, mirrored, and with or without their history."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clearecho.lab.data.pairs import Pairs
from clearecho.stream.denoising.history import PICTURES, new_state, observe_all
from clearecho.stream.denoising.model import ModelInput
from clearecho.stream.messages import DARK, Floats

PIECE_FRAMES = 48  # longer sequences are cut, so that a batch mixes many
LOT_PIXELS = 1 << 25
PART_FRAMES = 96  # each part of a lot is varied in its own way
# A model with history must cope without, so it meets this share of frames as lone images,
LONE_SHARE = 0.14
UNRANGED_SHARE = 0.04  # and this share in order but with no ranges.
ARRIVED, ARRIVAL_WEIGHT = 0.45, 4  # the rise in a pixel that marks a newcomer


class Examples(NamedTuple):
    inputs: Floats  # (n, the network's inputs)
    clean: Floats  # (n, height, width)
    pixels: Floats  # (n, PICTURES, pixels) as `observe` gives them, or nothing without history
    presence: Floats  # (n,): 1 or more if someone is there, −1 if nobody is, 0 if none can tell


def examples(pairs: Pairs, made_for: ModelInput) -> Examples:
    """The pairs in order, with all that is known about them."""
    count, peaks = len(pairs), pairs.clean.max(axis=(1, 2))
    presence = np.where(peaks > DARK, 1, -1).astype(np.float32)
    if not made_for.history:
        return Examples(pairs.rows[0], pairs.clean, np.empty((count, 0), np.float32), presence)
    inputs = np.empty((count, made_for.sizes[0]), np.float32)
    pixels = np.empty((count, len(PICTURES), pairs.clean[0].size), np.float32)
    counts = pairs.counts
    haunted = (presence < 0) & (pairs.noisy.max(axis=(1, 2)) > DARK)
    for age in (1, 2):
        # Among ghosts, it takes three frames to tell a newcomer. To guess sooner is to invent.
        presence[(presence > 0) & (counts >= age) & np.roll(haunted, age)] = 0
    # That third frame is rare, and the one in which a newcomer must show.
    stayed = np.minimum(pairs.clean[1:-2], pairs.clean[3:]) - pairs.clean[:-3]
    presence[3:][(stayed.max(axis=(1, 2)) > ARRIVED) & (counts[3:] >= 3)] *= ARRIVAL_WEIGHT
    if pairs.range_m is None or pairs.scale is None or pairs.time_s is None:
        known = np.zeros_like(pairs.noisy), np.zeros(count), np.zeros(count)
        # In a lone image a ghost can't be told from a person, so it is no error to keep it.
        presence[haunted & (counts == 0)] = 0
    else:
        known = pairs.range_m, pairs.scale, pairs.time_s
    state = new_state(pairs.shape)
    observe_all(pairs.noisy, *known, counts, made_for.centred, state, inputs, pixels)
    return Examples(inputs, pairs.clean, pixels, presence)


class Lots:
    """Deals the pairs out in lots that fit in memory and are each a fair sample of the whole."""

    def __init__(self, pairs: Pairs, made_for: ModelInput, rng: np.random.Generator) -> None:
        self._made_for, self._rng = made_for, rng
        counts = pairs.counts if made_for.history else np.zeros(len(pairs), np.int64)
        self._piece = np.cumsum(counts % PIECE_FRAMES == 0) - 1
        self._pairs = replace(pairs, sequence=self._piece)
        self._count = 1 + pairs.clean.size // LOT_PIXELS
        # Fresh memory costs more than the arithmetic that fills it, so every lot reuses this.
        size = -(-len(pairs) // self._count)
        self._room = [
            np.empty((size, *field.shape[1:]), np.float32)
            for field in examples(_varied(pairs[:1], made_for, rng, mirror=False), made_for)
        ]

    def epoch(self, *, mirror: bool) -> Iterator[Examples]:
        """Every pair once. Each lot overwrites the one before."""
        order = np.argsort(self._rng.permutation(self._piece[-1] + 1)[self._piece], kind="stable")
        for lot in np.array_split(order, self._count):
            first = 0
            for part in np.array_split(lot, math.ceil(len(lot) / PART_FRAMES)):
                varied = _varied(self._pairs[part], self._made_for, self._rng, mirror)
                for room, field in zip(self._room, examples(varied, self._made_for), strict=True):
                    room[first : first + len(part)] = field
                first += len(part)
            yield Examples(*(room[:first] for room in self._room))


def _varied(pairs: Pairs, made_for: ModelInput, rng: np.random.Generator, mirror: bool) -> Pairs:
    chance = rng.random()
    if made_for.history and chance < LONE_SHARE + UNRANGED_SHARE:
        sequence = None if chance < LONE_SHARE else pairs.sequence
        pairs = Pairs(clean=pairs.clean, noisy=pairs.noisy, sequence=sequence)
    axes = tuple(axis for axis in (1, 2) if mirror and rng.random() < 0.5)
    return pairs.with_images(lambda images: np.ascontiguousarray(np.flip(images, axes), np.float32))
