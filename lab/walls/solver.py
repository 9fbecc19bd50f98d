"""From a plan to H(ρ, f) of equation 24, on the patch of floor where people move.

H is the field of the radar's line current, scaled so that free space gives the Hankel function
H₀⁽²⁾(kρ). Time goes as exp(+jωt).
"""

import math
from typing import Literal, NamedTuple

import numpy as np
import psutil
from msgspec import Struct
from scipy.constants import mu_0

from clearecho.lab.walls.plan import Box, Plan, Vector
from clearecho.lab.walls.sources import Source
from clearecho.lab.walls.yee import CELL_BYTES, Grid
from clearecho.stream.arrays import LIGHT_M_PER_S
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Floats, Tones

PML_WAVELENGTHS = 2
PROBES_PER_WAVELENGTH = 3.3  # at the least; a quintic spline through them is good to 1%
PROBE_MARGIN = 6  # probes beyond the patch, so that the spline's ends lie outside it
CHUNK_SAMPLES = 128


class Problem(Struct, frozen=True, kw_only=True):
    """Everything that a field depends on."""

    plan: Plan
    source: Source
    patch: Box
    cells_per_wavelength: float = 10.0  # in air, at the highest tone
    path_m: float = 20.0  # waves are followed this far from the radar
    seed: int = 0  # of the cells' values in the walls
    sign: Literal[-1, 0, 1] = 1  # of their departures from the mean; 0 gives even walls


class Axis(NamedTuple):
    """The cells along x or z, PML included. The radar is on one of them."""

    first_m: float
    cells: int
    radar: int
    probes: range


class Layout:
    """The grid that a problem needs. It allocates nothing."""

    def __init__(self, problem: Problem) -> None:
        plan, source, patch = problem.plan, problem.source, problem.patch
        self.tones_hz = source.tones_hz
        self.cell_m = LIGHT_M_PER_S / float(self.tones_hz[-1]) / problem.cells_per_wavelength
        self.stride = max(1, int(problem.cells_per_wavelength / PROBES_PER_WAVELENGTH))
        pml_m = PML_WAVELENGTHS * LIGHT_M_PER_S / source.carrier_hz
        self.pml_cells = max(math.ceil(pml_m / self.cell_m), (PROBE_MARGIN + 1) * self.stride + 1)
        self.x = self._axis(plan.floor.x_m, patch.x_m, plan.radar.at_m[0])
        self.z = self._axis(plan.floor.z_m, patch.z_m, plan.radar.at_m[1])

    def _axis(self, floor_m: tuple[float, float], patch_m: tuple[float, ...], at_m: float) -> Axis:
        before = math.ceil((at_m - floor_m[0]) / self.cell_m) + self.pml_cells
        after = math.ceil((floor_m[1] - at_m) / self.cell_m) + self.pml_cells
        low, high = (
            before + round((end_m - at_m) / self.cell_m) for end_m in np.clip(patch_m, *floor_m)
        )
        margin = PROBE_MARGIN * self.stride
        probes = range(low - margin, high + margin + self.stride, self.stride)
        return Axis(at_m - before * self.cell_m, before + after + 1, before, probes)

    def places_m(self, axis: Axis) -> Vector:
        return axis.first_m + self.cell_m * np.arange(axis.cells, dtype=np.float64)

    @property
    def memory_bytes(self) -> int:
        cells, probes = self.x.cells * self.z.cells, len(self.x.probes) * len(self.z.probes)
        materials, spectra = 2 * 4, 3 * 8 * len(self.tones_hz)
        return cells * (CELL_BYTES + materials) + probes * (spectra + 4 * CHUNK_SAMPLES)


def check(problem: Problem, at_once: int = 1) -> Layout:
    """Refuse a problem that can't be solved well, or not `at_once` times in the free memory."""
    layout = Layout(problem)
    needed, free = at_once * layout.memory_bytes, psutil.virtual_memory().available
    if needed > free:
        raise UserError(
            f"At {problem.source.carrier_hz / 1e9:g} GHz this plan has {layout.x.cells:,} × "
            f"{layout.z.cells:,} cells and needs {needed / 2**30:,.1f} GiB"
            f"{f' for {at_once} workers' * (at_once > 1)}, but {free / 2**30:.1f} GiB are free. "
            "Use a smaller floor, a lower carrier or fewer workers."
        )
    for number, wall in enumerate(problem.plan.walls, start=1):
        if wall.thickness_m < 1.5 * layout.cell_m:  # or a slanted one would have gaps
            raise UserError(
                f"Wall {number} is too thin for cells of {layout.cell_m * 1e3:.1f} mm. Make it at "
                f"least {1.5e3 * layout.cell_m:.1f} mm thick, or use more cells per wavelength."
            )
    return layout


def materials(problem: Problem, layout: Layout) -> tuple[Floats, Floats]:
    """Each cell's permittivity and conductivity, (z, x). Walls go on through the PML."""
    plan, rng = problem.plan, np.random.default_rng(problem.seed)
    x_m, z_m = layout.places_m(layout.x), layout.places_m(layout.z)
    on_x_m, on_z_m = x_m.clip(*plan.floor.x_m), z_m.clip(*plan.floor.z_m)
    permittivity = np.ones((len(z_m), len(x_m)), np.float32)
    conductivity = np.zeros_like(permittivity)
    for wall in plan.walls:
        material = wall.material or plan.material
        low_m, high_m = sorted((wall.from_m[1], wall.to_m[1]))
        near = (low_m - wall.thickness_m <= on_z_m) & (on_z_m <= high_m + wall.thickness_m)
        for row in np.flatnonzero(near):
            inside = np.flatnonzero(wall.holds(on_x_m, on_z_m[row]))
            # A PML absorbs only what is even along its depth.
            spread = problem.sign * material.spread * plan.floor.holds(x_m[inside], z_m[row])
            draws = 1 + spread * rng.standard_normal((2, len(inside)))
            permittivity[row, inside] = np.maximum(material.permittivity * draws[0], 1)
            conductivity[row, inside] = np.maximum(material.conductivity_s_per_m * draws[1], 0)
    return permittivity, conductivity


def solve(problem: Problem, threads: int = 1) -> Tones:
    """H on the layout's probes, (z, x, tones)."""
    layout, source = check(problem), problem.source
    grid = Grid(*materials(problem, layout), layout.cell_m, layout.pml_cells)
    end_s = problem.path_m / LIGHT_M_PER_S + source.duration_s
    # E is known after each step, and the current in the middle of it.
    time_s = grid.step_s * np.arange(1, math.ceil(end_s / grid.step_s) + 1, dtype=np.float64)
    current_s = time_s - grid.step_s / 2
    current_a = source.current_a(current_s)

    def transform(at_s: Vector) -> Tones:
        turns = np.exp(-2j * np.pi * np.outer(at_s, layout.tones_hz))
        return np.asarray(turns * source.window(at_s, end_s)[:, None], np.complex64)

    every = max(1, int(1 / grid.step_s / (source.highest_hz + layout.tones_hz[-1])))
    probes = layout.z.probes, layout.x.probes
    spectra = np.zeros((len(probes[0]) * len(probes[1]), 2 * len(layout.tones_hz)), np.float32)
    for first in range(0, len(time_s), every * CHUNK_SAMPLES):
        steps = slice(first, first + every * CHUNK_SAMPLES)
        samples = grid.advance(
            (layout.z.radar, layout.x.radar), current_a[steps], probes, every, threads
        )
        weights = transform(time_s[steps][::every]).view(np.float32)
        spectra += samples.reshape(len(samples), -1).T @ weights
    # A line current I radiates E = −(ωμ₀/4) · I · H₀⁽²⁾(kρ).
    sent = (current_a @ transform(current_s)) * (-np.pi * layout.tones_hz * mu_0 / 2)
    fields = spectra.view(np.complex64).reshape(*map(len, probes), -1)
    fields *= (every / sent).astype(np.complex64)
    return fields
