"""A file of each released format must always open, whole. Never rewrite these files."""

import numpy as np
import pytest

from clearecho.stream import load_model, open_recording
from clearecho.stream.calibration_file import read_calibration
from clearecho.stream.recording.survey import survey
from support import ROOT, point_tones

FIXTURES = ROOT / "tests/fixtures"


def test_recording_v1():
    recording = open_recording(FIXTURES / "recording-v1.mcap")
    found, (*_, last) = survey(recording), recording
    assert (found.frames, found.snapshots, found.duration_s) == (4, 1, 3)
    assert (found.gaps, found.damage, found.malformed) == ([], [], 0)
    assert (last.header.origin, last.header.controls.gate_m) == ("simulated", (1, 3))
    expected = point_tones(last.array, 0, 0, 4) + point_tones(last.array, 15, -6, 2)
    assert np.allclose(last.tones, expected, atol=1e-9)
    assert last.calibration == read_calibration(FIXTURES / "calibration-v1.json").calibration


def test_model_v1():
    denoised = load_model(FIXTURES / "model-v1.npz").denoise(np.eye(4))
    assert denoised.sum() == pytest.approx(2.093256, abs=1e-4)


def test_convolutional_model_v1():
    model = load_model(FIXTURES / "convolutional-v1.onnx")
    assert (model.info.input.signature.kind, model.picture.window) == ("doppler", 8)
    assert model.denoise(np.eye(10, 5)).sum() == pytest.approx(3.090444, abs=1e-4)


def test_model_with_history_v1():
    assert sums_in_order("model-history-v1.npz")[::5] == pytest.approx(
        [2.795186, 3.219285, 3.696132], abs=1e-4
    )


def test_model_with_history_v2():
    assert sums_in_order("model-history-v2.npz")[::5] == pytest.approx(
        [2.687382, 2.740751, 3.563452], abs=1e-4
    )


def sums_in_order(name):
    sequence = load_model(FIXTURES / name).sequence()
    frames = np.random.default_rng(0).random((12, 2, 4, 4), np.float32)
    return [sequence.step(a, 2 + b**4, 1e-3, k / 30).sum() for k, (a, b) in enumerate(frames)]


def test_calibration_v1():
    calibration = read_calibration(FIXTURES / "calibration-v1.json").calibration
    assert (calibration.time_zero_s, len(calibration.pairs)) == (0.5e-9, 4)
