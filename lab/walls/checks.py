"""How far the solver is from what has a closed form. The tests and the benchmark share these."""

import numpy as np
from msgspec.structs import replace
from scipy.constants import epsilon_0

from clearecho.lab.walls.fields import free_space
from clearecho.lab.walls.plan import Antenna, Box, Material, Plan, Segment, Vector, Wall
from clearecho.lab.walls.solver import Layout, Problem, solve
from clearecho.lab.walls.sources import Sinusoid, Source
from clearecho.lab.walls.yee import Grid
from clearecho.stream.arrays import LIGHT_M_PER_S
from clearecho.stream.messages import Tones

STEADY = Sinusoid(carrier_hz=2.4e9)
WAVELENGTH_M = LIGHT_M_PER_S / STEADY.carrier_hz


def _problem(source: Source, cells: float, half_m: float, *walls: Wall) -> Problem:
    """A square floor, with the radar in the middle."""
    floor = Box(x_m=(-half_m, half_m), z_m=(-half_m, half_m))
    walk = Segment(from_m=(0, 0), to_m=(0, -half_m / 2))
    plan = Plan(floor=floor, radar=Antenna(at_m=(0, 0)), walk=walk, walls=walls)
    return Problem(
        plan=plan, source=source, patch=floor, cells_per_wavelength=cells, path_m=6 * half_m
    )


def _wall(near_m: float, thickness_m: float, material: Material) -> Wall:
    z_m = near_m + thickness_m / 2
    return Wall(from_m=(-9, z_m), to_m=(9, z_m), thickness_m=thickness_m, material=material)


def _probed(problem: Problem) -> tuple[Vector, Vector, Tones]:
    """x and z of each probe on the floor, and H there as (probes, tones)."""
    layout = Layout(problem)
    x_m, z_m = np.meshgrid(*(layout.places_m(axis)[axis.probes] for axis in (layout.x, layout.z)))
    on_floor = problem.plan.floor.holds(x_m, z_m)
    return x_m[on_floor], z_m[on_floor], solve(problem)[on_floor]


def _relative(found: Tones, exact: Tones) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def free_space_error(source: Source, cells: float) -> tuple[float, float]:
    """The worst in amplitude, as a share, and in phase, from half a wavelength out to four."""
    wavelength_m = LIGHT_M_PER_S / source.carrier_hz
    x_m, z_m, field = _probed(_problem(source, cells, 3 * wavelength_m))
    away = (distance_m := np.hypot(x_m, z_m)) > wavelength_m / 2
    ratio = field[away] / free_space(distance_m[away], source.tones_hz)
    return float(np.abs(np.abs(ratio) - 1).max()), float(np.abs(np.angle(ratio)).max())


def slab_error(cells: int) -> tuple[float, float]:
    """In amplitude and in phase, rms, behind the paper's lossy wall of 1.6 wavelengths (20 cm)."""
    material, thickness_m = Material(spread=0), 1.6 * WAVELENGTH_M
    near_m = WAVELENGTH_M * (1 + 0.5 / cells)  # each face lies midway between two cells
    x_m, z_m, field = _probed(_problem(STEADY, cells, 0.55, _wall(near_m, thickness_m, material)))
    behind = (z_m > near_m + thickness_m + WAVELENGTH_M / 2) & (np.abs(x_m) < 0.2)
    # A line source is a sum of plane waves, the evanescent ones at complex angles, and each passes
    # by the slab's own formula.
    corners = np.concatenate((np.linspace(0, np.pi / 2, 600), np.pi / 2 + np.linspace(0, 2j, 400)))
    k, angle = 2 * np.pi / WAVELENGTH_M, (corners[1:] + corners[:-1]) / 2
    loss = material.conductivity_s_per_m / (2 * np.pi * STEADY.carrier_hz * epsilon_0)
    air = k * np.cos(angle)
    wall = k * np.sqrt(material.permittivity - 1j * loss - np.sin(angle) ** 2)
    echo, delay = (air - wall) / (air + wall), np.exp(-1j * wall * thickness_m)
    passed = (1 - echo**2) * delay / (1 - echo**2 * delay**2)
    waves = np.exp(-1j * np.outer(z_m[behind] - thickness_m, air))
    waves *= np.cos(np.outer(x_m[behind], k * np.sin(angle)))
    ratio = field[behind, 0] / (waves @ (passed * np.diff(corners) * 2 / np.pi))
    amplitude, phase_rad = np.sqrt(np.mean(np.square([np.abs(ratio) - 1, np.angle(ratio)]), axis=1))
    return float(amplitude), float(phase_rad)


def conducting_wall_error(s_per_m: float, cells: int) -> tuple[float, float]:
    """Of the field before a wall against the source less its image; and the most that leaks."""
    material = Material(conductivity_s_per_m=s_per_m, spread=0)
    # A conductor's face is where its first cells are.
    wall = _wall(WAVELENGTH_M * (1 - 0.25 / cells), 0.1, material)
    x_m, z_m, field = _probed(_problem(STEADY, cells, 0.3, wall))
    before = (z_m < WAVELENGTH_M) & (np.hypot(x_m, z_m) > WAVELENGTH_M / 2)
    direct, image = (
        free_space(np.hypot(x_m, z_m - at_m)[before], STEADY.tones_hz)
        for at_m in (0, 2 * WAVELENGTH_M)
    )
    return _relative(field[before], direct - image), float(np.abs(field[z_m > 0.25]).max())


def pml_echo_db(source: Source) -> float:
    """The worst echo along the PML, against the wave's peak there on a grid too large to echo."""
    layout, side, steps = Layout(_problem(source, 10, 0.5)), 60, 600
    records = []
    for margin in (layout.pml_cells, steps // 2):
        shape = (side + 2 * margin,) * 2
        grid = Grid(np.ones(shape), np.zeros(shape), layout.cell_m, layout.pml_cells)
        current_a = source.current_a(grid.step_s * np.arange(steps, dtype=np.float64))
        rim = range(margin + 1, margin + side, side - 3), range(margin + 1, margin + side - 1)
        records.append(grid.advance((margin + 10, margin + 15), current_a, rim))
    echoes = np.abs(records[0] - records[1]).max(axis=0) / np.abs(records[1]).max(axis=0)
    return float(20 * np.log10(echoes.max()))


def random_wall_ratios(
    material: Material, runs: int, source: Source = STEADY
) -> tuple[float, float]:
    """The mean-and-deviation method over Monte Carlo: in mean power, and in rms deviation.

    The field is taken behind a wall of 20 cm, or before it if the wall conducts. The method is
    averaged over half as many pairs of solutions as Monte Carlo has runs, none of them shared.
    """
    problem = _problem(source, 10, 0.7, _wall(0.2, 0.2, material))
    z_m = _probed(problem)[1]
    watched = z_m > 0.45 if material.conductivity_s_per_m < 1 else z_m < 0.15

    def fields(seeds: range, sign: int) -> Tones:
        return np.array([_probed(replace(problem, seed=k, sign=sign))[2][watched] for k in seeds])

    drawn = fields(range(runs), 1)
    plus, minus = (fields(range(runs, runs + runs // 2), sign) for sign in (1, -1))
    mean2, deviation2 = (np.mean(np.abs(both / 2) ** 2) for both in (plus + minus, plus - minus))
    power = (mean2 + deviation2) / np.mean(np.abs(drawn) ** 2)
    return float(power), float(np.sqrt(deviation2 / drawn.var(axis=0, ddof=1).mean()))
