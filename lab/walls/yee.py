"""Yee's scheme for a vertical electric field in two dimensions, with a convolutional PML.

    H ← H + S · ∇E                  H is scaled by the impedance of space, and S = c·dt/dx
    E ← keep · E + gain · ∇·H       (H is turned by 90°, which makes its curl a divergence)

One step over a whole grid is bound by memory. So a block of steps moves down the rows together,
each one row behind the last, and finds its rows still in the cache.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.constants import c as LIGHT
from scipy.constants import epsilon_0, mu_0
from scipy.special import exprel

from clearecho.stream.lanes import LANES, Lanes, aligned_zeros, kernel, load, padded, store
from clearecho.stream.messages import Floats

COURANT = 0.7  # the limit is 1/√2
BLOCK_STEPS = 16
E, H_DOWN, H_ALONG, KEEP, GAIN = range(5)
CELL_BYTES = 5 * 4
PML_ORDER = 3
PML_SHIFT = 0.01  # α·dt/ε₀, which lets static fields in the PML die away
TINY = 1e-25  # added to E, so that no field decays into the slow subnormal floats

Indices = NDArray[np.int64]


class Grid:
    """Fields on square cells, (rows, columns), the outer `pml_cells` of which absorb."""

    def __init__(
        self,
        permittivity: NDArray[Any],
        conductivity_s_per_m: NDArray[Any],
        cell_m: float,
        pml_cells: int,
    ) -> None:
        rows, columns = self.shape = permittivity.shape
        self.cell_m, self.step_s = cell_m, COURANT * cell_m / LIGHT
        width = padded(columns)
        self._cells = aligned_zeros(rows, 5, width)
        for row in range(1, rows - 1):  # the rim keeps no gain, so it is a perfect conductor
            # The loss is integrated exactly over a step, which is stable at any conductivity.
            relative = permittivity[row, 1:-1].astype(np.float64)
            decay = conductivity_s_per_m[row, 1:-1] * (self.step_s / epsilon_0 / relative)
            self._cells[row, KEEP, 1 : columns - 1] = np.exp(-decay)
            self._cells[row, GAIN, 1 : columns - 1] = COURANT / relative * exprel(-decay)
        down = _pml(rows, rows, pml_cells)
        along = _pml(columns, width, pml_cells)
        # Only rows, and groups of lanes, that touch the PML have memory: these are their places.
        lossy_rows = down[:, 1].any(axis=0)
        lossy_groups = along[:, 1].any(axis=0).reshape(-1, LANES).any(axis=1)
        row_places = np.where(lossy_rows, np.cumsum(lossy_rows) - 1, -1)
        group_places = np.where(lossy_groups, LANES * (np.cumsum(lossy_groups) - 1), -1)
        self._pml: tuple[Floats, Floats, Indices, Indices, Floats, Floats] = (
            down,
            along,
            row_places,
            group_places,
            aligned_zeros(int(lossy_rows.sum()), 2, width),
            aligned_zeros(rows, 2, LANES * int(lossy_groups.sum())),
        )

    @property
    def field_v_per_m(self) -> Floats:
        return self._cells[:, E, : self.shape[1]]

    def advance(
        self,
        source: tuple[int, int],
        current_a: NDArray[np.float64],
        probes: tuple[range, range] = (range(0), range(0)),
        every: int = 1,
        threads: int = 1,
    ) -> Floats:
        """Take a step for each value of a line current in the cell `source`.

        Returns E on the `probes`' rows and columns, after the first and each `every`-th step.
        """
        rows, columns = probes
        # The kernel checks no index.
        for size, cell, probed in zip(self.shape, source, probes, strict=True):
            if not all(0 <= index < size for index in (cell, *probed[:1], *probed[-1:])):
                raise ValueError("the source and the probes must lie on the grid")
        drive = (-current_a * mu_0 * LIGHT / self.cell_m).astype(np.float32)
        samples = np.zeros((-(-len(drive) // every), len(rows), len(columns)), np.float32)
        place_of_row = np.full(self.shape[0], -1)
        place_of_row[rows] = range(len(rows))
        columns_at = np.array(columns, np.int64)
        state = (self._cells, *self._pml, *source, drive, place_of_row, columns_at, every, samples)

        # Each thread takes a band that narrows with every step. Then the seams are filled in.
        bands = max(1, min(threads, self.shape[0] // (4 * BLOCK_STEPS)))
        seams = [self.shape[0] * band // bands for band in range(1, bands)]
        edges = [-BLOCK_STEPS - 1, *seams, self.shape[0] + BLOCK_STEPS + 1]

        def sweep(first: int, top: int, bottom: int, narrowing: int) -> None:
            steps = min(BLOCK_STEPS, len(drive) - first)
            _sweep(*state, first, steps, top, bottom, narrowing)

        with ThreadPoolExecutor(bands) as pool:
            for first in range(0, len(drive), BLOCK_STEPS):
                own, *others = ((first, top, bottom - 1, 1) for top, bottom in pairwise(edges))
                running = [pool.submit(sweep, *band) for band in others]
                sweep(*own)
                for band in running:
                    band.result()
                for seam in seams:
                    sweep(first, seam - 1, seam, -1)
        return samples


def _pml(cells: int, size: int, thickness: int) -> Floats:
    """(E and H, keep and gain, size): how the PML remembers differences along one axis."""
    place = np.arange(size) + np.array([[0.0], [0.5]])
    depth = np.maximum(thickness - place, place - (cells - 1 - thickness)).clip(0, thickness)
    loss = 0.8 * (PML_ORDER + 1) * COURANT * (depth / thickness) ** PML_ORDER
    shift = PML_SHIFT * (1 - depth / thickness) * math.tau / thickness
    keep = np.exp(-(loss + shift))
    terms = aligned_zeros(2, 2, size)
    terms[:, 0], terms[:, 1] = keep, (keep - 1) * loss / (loss + shift)
    return terms


@kernel(inline=True)
def _absorbed(
    difference: Lanes, memory: Floats, at: tuple[int, int, int], keep: Lanes, gain: Lanes
) -> Lanes:
    remembered = keep * load(memory, at) + gain * difference
    store(memory, at, remembered)
    return difference + remembered


@kernel()
def _sweep(
    cells: Floats,
    down: Floats,
    along: Floats,
    row_places: Indices,
    group_places: Indices,
    row_memory: Floats,
    group_memory: Floats,
    source_row: int,
    source_column: int,
    drive: Floats,
    probe_rows: Indices,
    probe_columns: Indices,
    every: int,
    samples: Floats,
    first: int,
    steps: int,
    top: int,
    bottom: int,
    narrowing: int,
) -> None:
    """Take `steps` steps on rows `top` to `bottom`, both of which move in by `narrowing` a step."""
    for front in range(max(top, 0), min(bottom + 1, len(cells)) + 2 * steps):
        for step in range(steps):
            r, low, high = front - step, top + narrowing * step, bottom - narrowing * step
            if not 0 <= r < len(cells) - 1:
                continue
            place = row_places[r]
            if low <= r < high:
                keep, gain = down[1, 0, r], down[1, 1, r]
                for group in range(len(group_places)):
                    j, at = group * LANES, group_places[group]
                    e = load(cells, (r, E, j))
                    below, beside = load(cells, (r + 1, E, j)) - e, load(cells, (r, E, j + 1)) - e
                    if place >= 0:
                        below = _absorbed(below, row_memory, (place, 1, j), keep, gain)
                    if at >= 0:
                        keeps, gains = load(along, (1, 0, j)), load(along, (1, 1, j))
                        beside = _absorbed(beside, group_memory, (r, 1, at), keeps, gains)
                    store(cells, (r, H_DOWN, j), load(cells, (r, H_DOWN, j)) + COURANT * below)
                    store(cells, (r, H_ALONG, j), load(cells, (r, H_ALONG, j)) + COURANT * beside)
            # E needs H on both sides, so a band lacks its top row, and a seam has one more.
            if r == 0 or not low + (narrowing > 0) <= r < high + (narrowing < 0):
                continue
            keep, gain = down[0, 0, r], down[0, 1, r]
            for group in range(len(group_places)):
                j, at = group * LANES, group_places[group]
                below = load(cells, (r, H_DOWN, j)) - load(cells, (r - 1, H_DOWN, j))
                beside = load(cells, (r, H_ALONG, j)) - load(cells, (r, H_ALONG, j - 1))
                if place >= 0:
                    below = _absorbed(below, row_memory, (place, 0, j), keep, gain)
                if at >= 0:
                    keeps, gains = load(along, (0, 0, j)), load(along, (0, 1, j))
                    beside = _absorbed(beside, group_memory, (r, 0, at), keeps, gains)
                kept = load(cells, (r, KEEP, j)) * load(cells, (r, E, j)) + TINY
                store(cells, (r, E, j), kept + load(cells, (r, GAIN, j)) * (below + beside))
            now = first + step
            if r == source_row:
                cells[r, E, source_column] += cells[r, GAIN, source_column] * drive[now]
            if probe_rows[r] >= 0 and now % every == 0:
                for k in range(len(probe_columns)):
                    samples[now // every, probe_rows[r], k] = cells[r, E, probe_columns[k]]
