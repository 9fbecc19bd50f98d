"""`process` and `denoise`, and how every command meets bad input."""

import os

import numpy as np
import pytest

from clearecho.stream import load_model
from clearecho.stream.arrays import IDEAL_4X4
from support import clearecho, random_model, record, refused, saved, simulated, status, wait_for


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(tmp_path / "walk.mcap", simulated(45))
    record(tmp_path / "ideal.mcap", simulated(2, array=IDEAL_4X4))
    saved(random_model(shape=(8, 8)), tmp_path / "small.npz")
    np.save("images.npy", np.random.default_rng(0).random((1100, 31, 31), np.float32))
    np.save("objects.npy", np.array([{}]))
    np.save("decibels.npy", np.full((2, 31, 31), -40.0))
    (tmp_path / "notes.txt").write_text("precious")
    return tmp_path


def test_process_writes_a_row_for_each_frame(folder):
    clearecho("process", "walk.mcap", "-o", "notes.txt", "--force")
    result = np.load("notes.txt")
    assert result["time_s"] == pytest.approx(np.arange(45) / 30)
    assert result["range_profile"].shape == (45, len(result["range_m"]))
    assert result["image"].shape == result["denoised"].shape == (45, 31, 31)
    assert list(result["azimuth_deg"]) == list(result["elevation_deg"]) == list(range(-45, 46, 3))
    assert (result["image"].min(), result["image"].max(), result["origin"]) == (0, 1, "simulated")


def test_a_cut_recording_is_processed_with_a_warning(folder):
    (folder / "cut.mcap").write_bytes((folder / "walk.mcap").read_bytes()[:1_500_000])
    assert "cut short" in clearecho("process", "cut.mcap", "-o", "cut.npz").stderr
    assert 20 < len(np.load("cut.npz")["time_s"]) < 35


def test_denoise_equals_the_library(folder):
    clearecho("denoise", "images.npy", "-o", "out.npy")
    assert np.array_equal(np.load("out.npy"), load_model().denoise(np.load("images.npy")))


RUN = "run --source sim --headless --frames 5"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("process walk.mcap -o notes.txt", "--force"),
        ("process walk.mcap -o walk.mcap --force", "also an input"),
        ("process . -o walk.mcap --force", "also an input"),
        ("process walk.mcap -o nowhere/out.npz", "does not exist"),
        ("process notes.txt -o out.npz", "clearecho import"),
        ("process walk.mcap -o out.npz --model notes.txt", "not a whole .npz"),
        ("process walk.mcap -o out.npz --model small.npz", "8×8"),
        ("process ideal.mcap -o out.npz --model walabot", "does not fit"),
        ("process walk.mcap -o out.npz --background ideal.mcap", "same sensor"),
        ("process walk.mcap -o out.npz --min-range 5", "--max-range"),
        ("denoise images.npy -o notes.txt", "--force"),
        ("denoise objects.npy -o out.npy", "Python objects"),
        ("denoise decibels.npy -o out.npy", "0..1"),
        ("denoise images.npy -o out.npy --model nothing", "shipped"),
        ("replay notes.txt --headless", "clearecho import"),
        ("replay walk.mcap --headless --start 9", "--start"),
        ("replay walk.mcap --headless --speed fast", "--speed"),
        ("replay ideal.mcap --headless --model walabot", "does not fit"),
        (f"{RUN} --record notes.txt", "--force"),
        (f"{RUN} --record notes.txt --force --model small.npz", "8×8"),
        (f"{RUN} --record walk.mcap --force --background walk.mcap", "also the background"),
        (f"{RUN} --background notes.txt", "clearecho import"),
        (f"{RUN} --rate nan", "finite"),
        (f"{RUN} --bus ../x", "bus name"),
        ("view", "--headless"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(folder, command, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert cause in refused(*command.split())
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("command", ["--help", "info room.mcap", "status"])
def test_quick_commands_import_neither_numba_nor_torch(start, tmp_path, command):
    record(tmp_path / "room.mcap", simulated(2))
    if command == "status":
        (tmp_path / "sim.toml").write_text("[nodes.sim]")
        start("run", tmp_path / "sim.toml")
        wait_for(lambda: (answer := status()) and answer.healthy)
    done = clearecho(
        *command.split(), cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numba", "torch"}
