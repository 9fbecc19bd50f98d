"""Calibration of a simulated unit with random gains and phases, and ±0.1 ns for each pair."""

import json
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace

from clearecho.hw.calibration.solve import PoorFitError, solve_mirror, solve_pairs
from clearecho.hw.sim import echoes
from clearecho.hw.sim.flaws import mirror_image, pair_flaws
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream import open_recording
from clearecho.stream.arrays import US_BAND, WALABOT
from clearecho.stream.calibration_file import CalibrationFile, read_calibration
from clearecho.stream.codec import decode, encode
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.imager import ToneImager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Raw, Stamper
from support import clearecho, peak, point_tones, record, refused

AHEAD, ASIDE = (0, 0, 1.0), (0.4, 0, 1.0)
PIXEL_DEG = 3.0


class Unit:
    def __init__(self, seed=0, mirror=False, array=WALABOT):
        self.array, self.true_array = array, mirror_image(array) if mirror else array
        self.room = Simulator(SCENES["empty"], self.true_array, seed)
        self.flaws, self.time_s = pair_flaws(array, seed), 0.0

    def frames(self, *points, area_m2=0.1, shake_m=0.0):
        self.time_s += 30  # the unit drifts while its owner moves the reflector
        places = np.reshape(points, (-1, 3))
        shaken = (places + np.array([0, 0, shake_m * np.sin(frame)]) for frame in range(30))
        lit = (echoes.lit(at, np.full(len(at), area_m2)) for at in shaken)
        return np.array([self.room.measure(it, self.time_s) * self.flaws for it in lit])

    def calibrate(self, aside=ASIDE):
        empty = self.frames()
        calibration = solve_pairs(self.array, empty, self.frames(AHEAD), 1.0)
        return solve_mirror(self.array, calibration, empty, self.frames(aside), (0.4, 1.0))

    def raw(self, tones, calibration=None):
        header = Stamper("test", "simulated").stamp(0)
        return Raw(header=header, array=self.array, tones=tones, calibration=calibration)

    def misses(self, calibration):
        """The largest errors in azimuth, elevation and range, over points across the view."""
        errors = []
        for place in np.random.default_rng(0).uniform((-36, -36, 0.9), (36, 36, 3.5), (20, 3)):
            tones = point_tones(self.true_array, *place) * self.flaws
            imager = ToneImager(self.array, ImagingSettings(), np.zeros_like(tones), calibration)
            errors.append(np.abs(peak(imager.process(self.raw(tones))) - place))
        return np.max(errors, axis=0)


@pytest.mark.parametrize("seed", range(6))
def test_calibrated_points_land_within_one_pixel(seed):
    array = replace(WALABOT, band=US_BAND) if seed == 5 else WALABOT
    unit = Unit(seed, mirror=seed % 2 == 1, array=array)
    calibration = unit.calibrate()
    assert calibration.mirror == (seed % 2 == 1)
    assert (unit.misses(calibration) <= (PIXEL_DEG, PIXEL_DEG, 0.05)).all()
    assert unit.misses(None)[:2].max() > 5 * PIXEL_DEG


def test_gain_phase_delay_and_time_zero_are_all_undone():
    unit = Unit()
    residue = unit.flaws * unit.calibrate().correction(WALABOT)
    assert np.abs(residue / np.abs(residue).mean() - 1).max() < 0.15


def test_a_dead_pair_is_left_out():
    unit = Unit()
    unit.flaws[7] = 0
    calibration = unit.calibrate()
    assert not calibration.correction(WALABOT)[7].any()
    assert (unit.misses(calibration)[:2] <= PIXEL_DEG).all()


@pytest.mark.parametrize(
    ("points", "options", "reason"),
    [
        ([], {}, "no echo"),
        ([AHEAD], {"area_m2": 1e-5}, "no echo"),
        ([(0, 0, 1.5)], {}, r"is at 1\.[45]"),
        ([AHEAD, (0.3, 0.2, 0.93)], {}, "agree|should be"),
        ([(0, 0, 2.5), (0.3, 0.2, 2.95)], {"area_m2": 1}, "new echoes at both"),
        ([AHEAD], {"shake_m": 0.005}, "reflector moves"),
    ],
)
def test_a_poor_first_place_is_refused_with_the_reason(points, options, reason):
    unit = Unit()
    empty = unit.frames()

    def solve():
        calibration = solve_pairs(WALABOT, empty, unit.frames(*points, **options), 1.0)
        solve_mirror(WALABOT, calibration, empty, unit.frames(ASIDE), (0.4, 1.0))

    with pytest.raises(PoorFitError, match=reason):
        solve()


def test_a_poor_second_place_is_refused_with_the_reason():
    with pytest.raises(PoorFitError, match="USB end down"):
        Unit().calibrate(aside=(0, 0.4, 1.0))
    unit = Unit()
    calibration = solve_pairs(WALABOT, unit.frames(), unit.frames(AHEAD), 1.0)
    unit.flaws *= np.exp(2j * np.pi * np.random.default_rng(0).random((40, 1)))
    with pytest.raises(PoorFitError, match="agree to only"):
        solve_mirror(WALABOT, calibration, unit.frames(), unit.frames(ASIDE), (0.4, 1.0))


def test_a_frame_carries_a_calibration_only_if_one_is_in_force():
    unit = Unit()
    calibration, tones = unit.calibrate(), unit.frames()[0]
    assert b"calibration" not in encode(unit.raw(tones))
    assert decode(encode(unit.raw(tones, calibration))).calibration == calibration


def test_files_of_another_version_kind_or_array_are_refused(tmp_path):
    path, calibration = tmp_path / "c.json", Unit().calibrate()
    with path.open("wb") as file:
        CalibrationFile(device=None, calibration=calibration).save(file)
    text = path.read_text()
    path.write_text(text, "utf-8-sig", newline="\r\n")
    assert read_calibration(path).calibration == calibration
    for damaged, words in (
        (text[:500], "is not a calibration"),
        (json.dumps(json.loads(text) | {"calibration_format": 2}), "format 2"),
    ):
        path.write_text(damaged)
        with pytest.raises(UserError, match=words):
            read_calibration(path)
    with pytest.raises(UserError, match="lacks the pair"):
        calibration.correction(replace(WALABOT, pairs=((2, 1),)))


def test_recordings_calibrate_and_a_poor_fit_saves_nothing(tmp_path):
    unit, out = Unit(mirror=True), tmp_path / "c.json"
    empty, ahead, aside = (
        record(tmp_path / f"{step}.mcap", map(unit.raw, unit.frames(*points)))
        for step, points in enumerate([[], [AHEAD], [ASIDE]])
    )
    assert "should be 22°" in refused("calibrate", "--from", empty, ahead, ahead, "-o", out)
    assert not out.exists()
    clearecho("calibrate", "--from", empty, ahead, aside, "-o", out)
    assert "--force" in refused("calibrate", "--from", empty, ahead, aside, "-o", out)

    result = tmp_path / "out.npz"
    clearecho("process", aside, "--background", empty, "--calibration", out, "-o", result)
    image = np.load(result)["image"][0]
    assert np.unravel_index(image.argmax(), image.shape) == (15, 22)  # level, 21° to the right


def test_the_guide_calibrates_a_device_and_later_recordings_keep_the_result(sdk, start, tmp_path):
    sdk.set(flaws=3, mirror=True)
    guide = start("calibrate", "--sdk", sdk.root, "--wait", 0, stdin=subprocess.PIPE)
    for step, reflector in enumerate([None, AHEAD, ASIDE], 1):
        assert any(f"Step {step}" in line for line in guide.stderr)
        sdk.set(reflector=reflector)
        print(file=guide.stdin, flush=True)
    assert "x is mirrored" in guide.stderr.read()
    assert guide.wait() == 0

    sdk.set(reflector=(-0.5, 0.3, 1.5))
    run = tmp_path / "run.mcap"
    clearecho("run", "--headless", "--sdk", sdk.root, "--frames", 2, "--record", run)
    frame = open_recording(run).first
    room = Simulator(SCENES["empty"], mirror_image(frame.array)).sweep(0).tones
    room *= pair_flaws(frame.array, 3)
    assert np.abs(frame.tones - room).max() < 0.05 * np.abs(room).max()  # they are still raw
    empty = record(tmp_path / "empty.mcap", [replace(frame, tones=room)])
    clearecho("process", run, "--background", empty, "-o", tmp_path / "out.npz")
    image = np.load(tmp_path / "out.npz")["image"][0]
    assert np.unravel_index(image.argmax(), image.shape) == (19, 9)  # 11° up, 18° to the left
