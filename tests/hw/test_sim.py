import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearecho.hw.sim import echoes
from clearecho.hw.sim.body import Ellipsoids, ellipsoids
from clearecho.hw.sim.motion import Pose
from clearecho.hw.sim.scenes import SCENES, Body, Scene, Wall
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import IDEAL_4X4, WALABOT
from support import point_tones


def traces(tones):
    spectrum = np.zeros((len(tones), 4097), complex)
    spectrum[:, 504:641] = tones
    return np.fft.irfft(spectrum) * 4096


@given(st.sampled_from([WALABOT, IDEAL_4X4]), st.floats(-44, 44), st.floats(0.2, 10))
def test_echoes_have_their_exact_bistatic_delays(array, angle, range_m):
    point = echoes.point_at(*np.array([[angle], [-angle / 2], [range_m]]))
    tones = echoes.echo_tones(array, echoes.Scatterers(point, np.array([2e-3 + 0j])))
    assert np.allclose(tones, point_tones(array, angle, -angle / 2, range_m), rtol=1e-5, atol=0)


def test_coupling_noise_and_drift_are_those_of_a_real_unit():
    simulator = Simulator(Scene(furniture=0), WALABOT)
    first, second = (traces(simulator.sweep(0).tones) for _ in range(2))
    assert (first - second).std() / math.sqrt(2) == pytest.approx(1.3e-4, rel=0.05)
    peaks, arrivals_ns = abs(first).max(axis=1), abs(first).argmax(axis=1) * 9.765625e-3
    assert 0.07 < peaks.min() < peaks.max() < 0.82
    assert 0.48 < arrivals_ns.min() < arrivals_ns.max() < 0.7
    gains = np.array([simulator.sweep(t).tones for t in range(0, 900, 10)])
    gains = (gains * gains[0].conj()).sum(axis=2)
    wander = np.log(gains / gains.mean(axis=0))
    assert np.median(abs(wander.real).max(axis=0)) == pytest.approx(0.01, rel=0.4)
    assert np.degrees(np.median(abs(wander.imag).max(axis=0))) == pytest.approx(2, rel=0.3)


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_repeats_with_its_seed_and_only_then(name):
    a, b, c = (Simulator(SCENES[name], WALABOT, seed).sweep(3.0).tones for seed in (1, 1, 2))
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)


def test_a_spheroid_reflects_as_theory_says():
    def seen(half_axis):
        centre = np.array([[0.0, 0.0, 2.0]])
        points, sigma = Ellipsoids(
            centre - half_axis, centre + half_axis, np.array([0.1])
        ).reflect()
        return points[0, 2], sigma[0]

    assert seen((0, 0.4, 0)) == pytest.approx((1.9, np.pi * 0.4**2))  # broadside: πc²
    assert seen((0, 0, 0.4)) == pytest.approx((1.6, np.pi * 0.1**4 / 0.4**2))  # end on: πa⁴/c²


@pytest.mark.parametrize(
    ("activity", "top_m"),
    [({}, 1.75), ({"walk": 1}, 1.7), ({"sit": 1}, 1.32), ({"wave": 1}, 1.75), ({"lie": 1}, 0.58)],
)
def test_postures_have_their_heights_and_stay_above_the_floor(activity, top_m):
    parts = ellipsoids(Body(), Pose(0, 2, walked_m=0.35, **activity), 0, floor_m=0)
    assert parts.ends_m[:, 1].max() == pytest.approx(top_m, abs=0.1)
    assert parts.ends_m[:, 1].min() > -1e-9


def test_a_wave_moves_the_hand_and_a_breath_moves_the_chest():
    before, after = (ellipsoids(Body(), Pose(0, 2, wave=1), t, -1.1) for t in (0, 1.17))
    assert np.linalg.norm(after.ends_m - before.ends_m, axis=1).max() > 0.15
    assert before.reflect()[0][0, 2] - after.reflect()[0][0, 2] == pytest.approx(0.004, rel=0.1)


def test_people_move_without_jumps():
    simulator = Simulator(SCENES["tour"], WALABOT)
    chests = np.array([simulator.people(t)[0][0] for t in np.arange(1, 60, 0.05)])
    assert 0.03 < np.linalg.norm(np.diff(chests, axis=0), axis=1).max() < 0.06


def test_a_ghost_is_the_weaker_mirror_image():
    person = echoes.Scatterers(np.array([[0.5, 0.2, 2.0]]), np.array([1 + 0j]))
    ghost = echoes.mirrored(person, Wall(1.0, math.pi / 2, loss_db=6))
    assert ghost.points_m[0] == pytest.approx([1.5, 0.2, 2.0])
    assert ghost.power == pytest.approx(10**-0.6)


def test_random_clutter_has_about_five_points_and_the_power_asked_for():
    rng = np.random.default_rng(0)
    draws = [echoes.random_clutter(rng, 2.0) for _ in range(500)]
    assert np.mean([len(draw.points_m) for draw in draws]) == pytest.approx(5, abs=0.3)
    assert [draw.power for draw in draws] == pytest.approx([2.0] * 500)
