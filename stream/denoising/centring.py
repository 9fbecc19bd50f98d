"""Rolls the views so that the strongest person is in their middle.

A dense network learns each place on its own. Centred, it learns what a person looks like only
once. Rolling loses nothing: whoever leaves one edge comes in at the other.
"""

import numpy as np

from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats


@kernel(fast=True)
def centre(views: Floats, people: Floats, width: int, notes: Floats) -> tuple[int, int]:
    """Bring the cell where `people` peaks to the middle, and say in four notes how far it came.

    Returns that shift in cells, up and left. `people` is overwritten.
    """
    strongest, most, across = 0, np.float32(0), (width + 1) // 2
    for cell in range(len(people)):
        if people[cell] > most:
            strongest, most = cell, people[cell]
    down = len(people) // across
    up, left = strongest // across - down // 2, strongest % across - across // 2
    _roll(views, across, up, left, people)
    notes[0], notes[1] = (2 * up + 1) / down, (2 * left + 1) / across  # beams widen off axis
    notes[2], notes[3] = abs(notes[0]), abs(notes[1])
    return up, left


@kernel(fast=True)
def _roll(views: Floats, across: int, up: int, left: int, scratch: Floats) -> None:
    """Move each view, of `across` columns, up and left by some cells."""
    cells = len(scratch)
    for view in views:
        for cell in range(cells):
            scratch[cell] = view[cell]
        source = up * across % cells
        for first in range(0, cells, across):
            column = left % across
            for x in range(across):
                view[np.uint64(first + x)] = scratch[np.uint64(source + column)]
                column = column + 1 if column + 1 < across else 0
            source = source + across if source + across < cells else 0


@kernel(inline=True)
def _place(pixel: int, cells_moved: int, side: int) -> int:
    # An odd side has half a cell too few, so its last pixel does for two.
    return min((pixel - 2 * cells_moved) % (side + side % 2), side - 1)


@kernel(fast=True)
def find_places(height: int, width: int, up: int, left: int, places: Floats) -> None:
    """For each pixel of the image, its index in a drawing that has been rolled likewise."""
    for x in range(width):
        places[x] = _place(x, left, width)
    for y in range(height - 1, -1, -1):  # the first row last: the others are made from it
        first = np.float32(width * _place(y, up, height))
        for x in range(width):
            places[y * width + x] = places[x] + first
