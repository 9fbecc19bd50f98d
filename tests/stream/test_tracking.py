"""A few of the scenes that `python -m bench presence` runs by the hundred."""

from collections import Counter

import numpy as np
import pytest

from bench import presence
from clearecho.hw.sim.motion import Routine, Walk
from clearecho.hw.sim.scenes import SCENES, Person, Scene, Wall
from clearecho.stream.arrays import WALABOT
from clearecho.stream.imaging.imager import ToneImager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Raw, Stamper
from support import point_tones

SEEDS = range(2000, 2003)


def counts(scene, from_s, until_s):
    seen = presence.follow(scene, 0, until_s, 15)
    return Counter(len(tracks) for time_s, _, tracks in seen if time_s >= from_s)


def test_points_behind_and_beside_one_another_are_detected_apart():
    places = [(-30, 5, 1.5), (30, 5, 1.5), (30, 5, 2.5)]
    noise = np.random.default_rng(0).normal(0, 1e-5, (40, 274)).astype(np.float32)
    tones = sum(point_tones(WALABOT, *place) for place in places) + noise.view(np.complex64)
    imager = ToneImager(WALABOT, ImagingSettings(detect=True), np.zeros_like(tones))
    raw = Raw(header=Stamper("test", "simulated").stamp(0), array=WALABOT, tones=tones)
    x, y, z, _ = imager.process(raw).detections.T
    range_m = np.sqrt(x**2 + y**2 + z**2)
    assert range_m == pytest.approx([1.5, 1.5, 2.5], abs=0.02)
    assert np.degrees(np.arcsin(x / range_m)) == pytest.approx([-30, 30, 30], abs=4)


@pytest.mark.parametrize("clutter_db", [None, 0])
@pytest.mark.parametrize("seed", SEEDS)
def test_one_walker_gives_one_close_track(seed, clutter_db):
    tracks, error_m = presence.walker(seed, clutter_db=clutter_db)
    assert tracks == 1
    assert error_m < 0.15


def test_two_who_cross_keep_their_ids():
    assert sum(map(presence.crossing, range(2000, 2010))) >= 9


def test_someone_who_only_breathes_stays_present_for_10_minutes():
    assert presence.still(SEEDS[0]) == 1


def test_an_empty_room_with_drift_stays_empty():
    assert presence.false_entries(SEEDS[0], 3000, rate_hz=5) == 0


def test_someone_lying_down_is_one_person():
    assert counts(SCENES["lying"], 3, 30)[1] > 0.9 * 27 * 15


def test_a_room_that_was_left_reads_empty():
    assert set(counts(SCENES["leaving"], 30, 35)) == {0}


def test_a_mirror_image_is_dropped_but_a_companion_is_not():
    towards = Person(Routine((0.2, 2.6), [Walk((0.2, 1.4), 0.6)]))
    assert set(counts(Scene((towards,), (Wall(2.9, loss_db=7),)), 3, 6)) == {1}
    abreast = [Person(Routine((-1, z), [Walk((1, z), 0.5)])) for z in (1.7, 2.7)]
    assert set(counts(Scene(tuple(abreast)), 3, 6)) == {2}
