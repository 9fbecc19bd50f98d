"""Solved fields: kept on disk by their inputs, and read off at any place.

Random walls are carried as a mean and a deviation, from which realisations are drawn, as in the
paper. The two come from one pair of solutions whose cells depart from the mean material by equal
and opposite random amounts. However strongly the cells scatter, |mean|² + |deviation|² is then
an unbiased estimate of the mean power.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from msgspec.structs import replace
from platformdirs import user_cache_path
from scipy import ndimage, special

from clearecho.lab.executor import Executor, Job
from clearecho.lab.walls.plan import Vector
from clearecho.lab.walls.solver import Axis, Layout, Problem, check, solve
from clearecho.stream.arrays import LIGHT_M_PER_S
from clearecho.stream.errors import UserError
from clearecho.stream.files import read_npy
from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats, Tones

REVISION = 1  # of the solver: raise it with any change to the fields, to retire cached ones


class Field(NamedTuple):
    """One solution, as its file's name. Workers map the file, and so share its pages."""

    problem: Problem
    path: str

    def at(self, places_m: Vector, tones: slice = slice(None)) -> Tones:
        """H at (n, x and z) in the problem's patch, as (n, tones)."""
        layout = Layout(self.problem)
        shape = len(layout.z.probes), len(layout.x.probes), len(layout.tones_hz)
        try:
            splines = read_npy(Path(self.path)).view(np.complex64).reshape(shape)
        except (UserError, ValueError) as error:
            raise UserError(f"The cached field {self.path} is damaged. Delete it.") from error
        rows, columns = (
            _among_probes(layout, axis, along_m)
            for axis, along_m in zip((layout.z, layout.x), places_m.T[::-1], strict=True)
        )
        first, stop, _ = tones.indices(shape[2])
        parts = np.zeros((len(places_m), 2 * (stop - first)), np.float32)
        _interpolate(splines.view(np.float32), rows, columns, 2 * first, parts)
        return parts.view(np.complex64)


def _among_probes(layout: Layout, axis: Axis, places_m: Vector) -> Vector:
    places = ((places_m - axis.first_m) / layout.cell_m - axis.probes.start) / layout.stride
    if not (places.min() >= 2 and places.max() < len(axis.probes) - 3):
        raise ValueError("a place lies outside the patch that was solved")
    return places


@kernel(inline=True)
def _quintic(offset: float) -> float:
    """The B-spline of degree five."""
    a, b, c = max(3 - abs(offset), 0.0), max(2 - abs(offset), 0.0), max(1 - abs(offset), 0.0)
    return (a**5 - 6 * b**5 + 15 * c**5) / 120


@kernel(fast=True)
def _interpolate(splines: Floats, rows: Vector, columns: Vector, first: int, out: Floats) -> None:
    down, across = np.empty(6, np.float32), np.empty(6, np.float32)
    for n in range(len(out)):
        top, left = int(rows[n]) - 2, int(columns[n]) - 2
        for tap in range(6):
            down[tap], across[tap] = (
                _quintic(rows[n] - top - tap),
                _quintic(columns[n] - left - tap),
            )
        for i in range(6):
            for j in range(6):
                weight, row, column = down[i] * across[j], np.uint64(top + i), np.uint64(left + j)
                for k in range(out.shape[1]):
                    out[n, k] += weight * splines[row, column, np.uint64(first + k)]


class RandomWalls(NamedTuple):
    plus: Field
    minus: Field

    @property
    def problem(self) -> Problem:
        return self.plus.problem

    def at(self, places_m: Vector, tones: slice = slice(None)) -> tuple[Tones, Tones]:
        """The mean and the deviation of H. A realisation is mean + ξ · deviation."""
        plus, minus = (field.at(places_m, tones) for field in self)
        return (plus + minus) / np.float32(2), (plus - minus) / np.float32(2)


def free_space(distances_m: Vector, tones_hz: Vector) -> Tones:
    """H with no walls, (distances, tones)."""
    phase = np.outer(distances_m, 2 * np.pi / LIGHT_M_PER_S * tones_hz)
    return np.asarray(special.j0(phase) - 1j * special.y0(phase), np.complex64)


def cache_folder() -> Path:
    return Path(os.environ.get("CLEARECHO_CACHE") or user_cache_path("clearecho")) / "fields"


def solved(problems: Sequence[Problem], executor: Executor) -> list[Field]:
    """The fields, from the cache or else solved now."""
    jobs = [Job.of(cache_folder(), _write_field, problem, REVISION) for problem in problems]
    left = {job.path: p for job, p in zip(jobs, problems, strict=True) if not job.path.exists()}
    for problem in left.values():
        check(problem, executor.at_once(len(left)))
    return list(map(Field, problems, map(str, executor.run(jobs, "Solving fields"))))


def random_walls(problems: Sequence[Problem], executor: Executor) -> list[RandomWalls]:
    opposites = [replace(p, sign=-p.sign) for p in problems]
    fields = solved([*problems, *opposites], executor)
    return list(map(RandomWalls, fields, fields[len(problems) :]))


def _write_field(file: IO[bytes], problem: Problem, _revision: int) -> None:
    parts = solve(problem).view(np.float32)
    for axis in (0, 1):
        ndimage.spline_filter1d(parts, 5, axis, output=parts)
    np.save(file, parts.view(np.complex64))
