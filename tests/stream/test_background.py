"""Long scenes at a low frame rate, from the simulator through the whole imager."""

import numpy as np
import pytest
from msgspec.structs import replace

from clearecho.hw.sim.motion import Routine, Stay, Walk
from clearecho.hw.sim.scenes import SCENES, Body, Person, Scene
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import WALABOT
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from support import peak, simulated

RATE_HZ = 5


def watch(scene, duration_s, seed=0, rate_hz=RATE_HZ):
    """Each frame's time, brightness, and the azimuth and range of its peak."""
    imager = Imager(ImagingSettings())
    frames = map(imager.process, simulated(duration_s * rate_hz, rate_hz, scene, seed=seed))
    return np.array([(f.header.time_s, f.image.max(), *peak(f)[::2]) for f in frames]).T


@pytest.mark.parametrize(("seed", "breath_m", "z_m"), [(0, 0.004, 2), (1, 0.001, 2), (2, 0.003, 3)])
def test_someone_who_only_breathes_stays_visible_for_10_minutes(seed, breath_m, z_m):
    routine = Routine((1.6, 1.6), [Walk((0.5, z_m))])
    scene = Scene((Person(routine, Body(breath_m=breath_m)),))
    time_s, brightness, azimuth, range_m = watch(scene, 610, seed)
    seen = (brightness > 0.5) & (abs(range_m - z_m) < 0.25)
    seen &= abs(azimuth - np.degrees(np.arctan(0.5 / z_m))) <= 6
    assert seen[time_s > 550].mean() > 0.95
    assert seen[time_s > 10].mean() > 0.95


def test_someone_there_from_the_start_shows_by_breathing():
    scene = Scene((Person(Routine((0.0, 2.0), []), arrives_s=0),))
    time_s, brightness, _, range_m = watch(scene, 120)
    assert ((brightness > 0.4) & (abs(range_m - 1.9) < 0.25))[time_s > 5].mean() > 0.8


@pytest.mark.parametrize("rate_hz", [5, 30])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_someone_there_at_the_start_leaves_no_lasting_ghost(seed, rate_hz):
    gone_s = SCENES["leaving"].people[0].routine.duration_s
    time_s, brightness, _, _ = watch(SCENES["leaving"], 40, seed, rate_hz)
    assert brightness[time_s < gone_s].max() == 1
    assert brightness[time_s > gone_s + 15].max() < 0.35


def test_the_ghost_goes_while_someone_else_stays_at_its_range():
    leaver = Person(Routine((-0.9, 1.8), [Stay("stand", 3), Walk((-2.5, -0.5))]), arrives_s=0)
    stayer = Person(Routine((1.6, 1.6), [Walk((0.9, 1.8))]), arrives_s=4)
    imager = Imager(ImagingSettings())
    frames = [imager.process(raw) for raw in simulated(300, RATE_HZ, Scene((leaver, stayer)))]
    late = np.mean([frame.image for frame in frames[-50:]], axis=0)
    assert late[:, :10].max() < 0.45 * late[:, 20:].max()


@pytest.mark.parametrize("scene", [Scene(), Scene(drift=5), Scene(jitter=1, furniture=40)])
def test_an_empty_room_stays_dark_through_drift_and_jitter(scene):
    _, brightness, _, _ = watch(scene, 600)
    assert brightness.max() < 0.45
    assert np.median(brightness) < 0.25


def test_a_jitter_of_the_coupling_alone_is_not_laid_on_the_furniture():
    imager, rng = Imager(ImagingSettings()), np.random.default_rng(0)
    coupling = Simulator(Scene(furniture=0, noise_rms=0), WALABOT).sweep(0).tones
    for raw in simulated(100, RATE_HZ, Scene(furniture=40)):
        shaken = raw.tones + coupling * np.complex64(0.02j * rng.normal())
        assert imager.process(replace(raw, tones=shaken)).image.max() < 0.45
