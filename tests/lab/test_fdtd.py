"""The solver against a plain reference, and against what has a closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.constants import c, epsilon_0, mu_0
from scipy.special import hankel2

from clearecho.lab.walls.checks import (
    conducting_wall_error,
    free_space_error,
    pml_echo_db,
    random_wall_ratios,
    slab_error,
)
from clearecho.lab.walls.fields import free_space
from clearecho.lab.walls.plan import Material, read_plan
from clearecho.lab.walls.solver import Layout, Problem, materials
from clearecho.lab.walls.sources import Pulse, Sinusoid
from clearecho.lab.walls.yee import COURANT, Grid


def reference(permittivity, conductivity, cell_m, source, current_a):
    """Textbook Yee in a closed box."""
    step_s = COURANT * cell_m / c
    keep = np.exp(-conductivity * step_s / (epsilon_0 * permittivity))
    gain = (1 - keep) / conductivity
    e, down, along = np.zeros((3, *permittivity.shape))
    for current in current_a:
        down[:-1] += step_s / mu_0 * np.diff(e, axis=0) / cell_m
        along[:, :-1] += step_s / mu_0 * np.diff(e, axis=1) / cell_m
        density = np.zeros_like(e)
        density[1:, 1:] = (np.diff(down, axis=0)[:, 1:] + np.diff(along, axis=1)[1:]) / cell_m
        density[source] -= current / cell_m**2
        e = keep * e + gain * density
    return e


@settings(max_examples=12)
@given(st.integers(130, 200), st.integers(70, 100), st.integers(1, 25), st.integers(1, 3))
def test_steps_match_the_textbook_until_they_reach_the_pml(rows, columns, steps, threads):
    rng = np.random.default_rng(rows)
    permittivity = rng.uniform(1, 6, (rows, columns))
    conductivity = 10 ** rng.uniform(-3, 1, (rows, columns))
    source, current_a = (
        (rows // threads - 30 * (threads == 1), columns // 2),
        rng.normal(size=steps),
    )
    grid = Grid(permittivity, conductivity, 0.01, 4)
    samples = grid.advance(source, current_a, (range(rows), range(columns)), 1, threads)
    expected = reference(permittivity, conductivity, 0.01, source, current_a)
    assert np.abs(grid.field_v_per_m - expected).max() < 1e-5 * np.abs(expected).max()
    assert np.array_equal(samples[-1], grid.field_v_per_m)


def test_threads_change_no_bit():
    grids = [Grid(np.ones((200, 70)), np.zeros((200, 70)), 0.01, 10) for _ in range(2)]
    for grid, threads in zip(grids, (1, 3), strict=True):
        grid.advance((60, 30), np.sin(0.4 * np.arange(403)), threads=threads)
    assert np.abs(grids[0].field_v_per_m[180]).max() > 1
    assert np.array_equal(grids[0].field_v_per_m, grids[1].field_v_per_m)


def test_a_source_off_the_grid_is_refused():
    with pytest.raises(ValueError, match="on the grid"):
        Grid(np.ones((40, 40)), np.zeros((40, 40)), 0.01, 5).advance((5, 40), np.ones(1))


def test_the_reference_for_free_space_is_the_hankel_function():
    found = free_space(np.array([0.1, 3.0]), np.array([2.4e9]))[:, 0]
    assert np.allclose(found, hankel2(0, 2 * np.pi * 2.4e9 / c * np.array([0.1, 3.0])), rtol=1e-5)


@pytest.mark.parametrize(
    "source", [Sinusoid(carrier_hz=2.4e9), Sinusoid(carrier_hz=10e9), Pulse(carrier_hz=5e9)]
)
def test_free_space(source):
    amplitude, phase_rad = free_space_error(source, 40)
    assert amplitude < 0.02
    assert phase_rad < 0.05


def test_a_lossy_slab_converges_on_its_analytic_transmission():
    coarse, fine = np.array(slab_error(20)), np.array(slab_error(80))
    assert (fine < 0.02).all()
    assert (coarse > 10 * fine).all()  # second order gives 16


@pytest.mark.parametrize("conductivity", [100, 1e5])
def test_a_conducting_wall_mirrors_the_source_and_passes_nothing(conductivity):
    error, leak = conducting_wall_error(conductivity, 40)
    assert error < 0.02
    assert leak < 1e-4


def test_the_pml_echoes_below_50_db():
    assert pml_echo_db(Pulse(carrier_hz=2.4e9)) < -50


def test_mean_and_deviation_agree_with_monte_carlo():
    assert random_wall_ratios(Material(spread=0.05), 20) == pytest.approx((1, 1), abs=0.2)
    # Where cells scatter strongly, up to half of the variance is even in the draw, and so frozen
    # into the mean. The power stays right.
    power, deviation = random_wall_ratios(Material(spread=0.3), 20)
    assert power == pytest.approx(1, abs=0.1)
    assert 0.7 < deviation < 1.1


def test_each_cell_of_a_wall_draws_its_own_values():
    plan = read_plan("t-corridor")
    problem = Problem(plan=plan, source=Sinusoid(carrier_hz=2.4e9), patch=plan.floor)
    layout = Layout(problem)
    inside = materials(replace(problem, sign=0), layout)[0] == 4
    inside &= plan.floor.holds(*np.meshgrid(layout.places_m(layout.x), layout.places_m(layout.z)))
    assert inside.sum() * layout.cell_m**2 == pytest.approx(0.2 * 15, rel=0.02)
    for values, mean in zip(materials(problem, layout), (4, 0.05), strict=True):
        assert values[inside].mean() == pytest.approx(mean, rel=0.01)
        assert values[inside].std() == pytest.approx(0.3 * mean, rel=0.03)
