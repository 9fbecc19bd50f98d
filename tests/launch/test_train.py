"""`train`, `evaluate`, `denoise` and `study`, as a user runs them."""

import os
import subprocess
import sys

import numpy as np
import pytest

from clearecho.hw.sim.scenes import SCENES
from clearecho.stream import load_model
from clearecho.stream.messages import Arena, Stamper, Volume
from support import blob_pairs, clearecho, record, refused, shared, simulated

QUICKLY = ("--method", "stacked-sdae", "--hidden", "48,32", "--epochs", 3)
CONTROLS = ("no denoising", "mean training image", "nearest training image", "ridge regression")


def table(done):
    """Each row's SSIM, NMSE and PSNR, in order."""
    rows = (line.strip().rsplit(None, 3) for line in done.stdout.splitlines()[2:])
    return {label: tuple(map(float, figures)) for label, *figures in rows}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("pairs.npz", **blob_pairs(300))
    np.savez("test.npz", **blob_pairs(40, seed=1))
    return tmp_path


def test_train_evaluate_and_denoise_agree(folder):
    trained = table(clearecho("train", "pairs.npz", "--test", "test.npz", "-o", "m", *QUICKLY))
    assert list(trained) == [*CONTROLS, "StackedSDAE"]
    assert trained["StackedSDAE"][1] < 0.2 * trained["no denoising"][1]
    assert load_model("m").info.input.aperture is None

    done = clearecho("evaluate", "test.npz", "--model", "m", "--train", "pairs.npz", "-o", "e.png")
    assert list(table(done)) == [*CONTROLS, "model m"]
    assert table(done)["model m"] == trained["StackedSDAE"]
    assert (folder / "e.png").read_bytes().startswith(b"\x89PNG")

    test = np.load("test.npz")
    np.save("images.npy", test["noisy"])
    clearecho("denoise", "images.npy", "-o", "out.npy", "--model", "m")
    nmse = np.sum((np.load("out.npy") - test["clean"]) ** 2) / np.sum(test["clean"] ** 2)
    assert nmse == pytest.approx(trained["StackedSDAE"][1], abs=1e-3)


def test_denoise_keeps_history_across_batches_only_when_told_to(folder):
    images = np.tile(blob_pairs(50, (31, 31))["noisy"], (21, 1, 1))
    np.save("images.npy", images)
    clearecho("denoise", "images.npy", "-o", "alone.npy")
    clearecho("denoise", "images.npy", "-o", "in-order.npy", "--sequence")
    assert np.array_equal(np.load("alone.npy"), load_model().denoise(images))
    assert np.array_equal(np.load("in-order.npy"), load_model().sequence().denoise(images))


def test_two_recordings_give_a_model_for_their_array(folder):
    record(folder / "clean.mcap", simulated(500, scene=SCENES["quiet"]))
    record(folder / "haunted.mcap", simulated(500, scene=SCENES["tour"]))
    options = ("--history", "--hidden", "48,32", "--epochs", 12)
    rows = table(clearecho("train", "clean.mcap", "haunted.mcap", "-o", "m", *options))
    assert rows["StackedSDAE, refined"][1] < 0.5 * rows["no denoising"][1]
    made_for = load_model("m").info.input
    assert (made_for.aperture.columns, made_for.history, made_for.ranges) == (5, True, True)


def volumes(count):
    stamper, images = Stamper("test", "simulated"), blob_pairs(count, (19, 19))["clean"]
    arena = Arena(theta_deg=(-45, 45), phi_deg=(-45, 45), range_m=(0.5, 2))
    for k, image in enumerate(images):
        voxels = (255 * image[..., None] * (0, 1, 0)).astype(np.uint8)
        yield Volume(header=stamper.stamp(k / 5), arena=arena, voxels=voxels)


@pytest.mark.parametrize(
    ("frames", "method"), [(simulated(120, 10, SCENES["quiet"]), "fft"), (volumes(100), "vendor")]
)
def test_one_recording_gets_the_papers_clutter(folder, frames, method):
    record(folder / "clean.mcap", frames)
    rows = table(clearecho("train", "clean.mcap", "-o", "m", *QUICKLY))
    assert rows["StackedSDAE"][1] < 0.6 * rows["no denoising"][1]
    assert load_model("m").info.input.aperture.method == method


def test_real_images_of_people_meet_the_target_in_a_fraction_of_the_usual_epochs(folder):
    subprocess.run([sys.executable, shared("tools/people_pairs.py"), "real"], check=True)
    done = clearecho(
        "train", "real/train.npz", "--test", "real/test.npz", "-o", "m", "--epochs", 12
    )
    ssim, nmse, _ = table(done)["StackedSDAE, refined"]
    assert ssim >= 0.80
    assert nmse <= 0.13


def test_without_torch_the_extra_and_the_other_method_are_named(folder):
    (folder / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    core = os.environ | {"PYTHONPATH": str(folder)}
    message = refused("train", "pairs.npz", "-o", "m", env=core)
    assert "[lab]" in message
    assert "--method stacked-sdae" in message
    assert "StackedSDAE" in table(clearecho("train", "pairs.npz", "-o", "m", *QUICKLY, env=core))
    assert "[lab]" in refused("study", "frontal", "-o", "report", env=core)


def test_with_no_pairs_evaluate_runs_the_simulated_cases():
    lines = clearecho("evaluate", "--model", "ideal-4x4", "--shots", 2).stdout.splitlines()
    assert lines[0].startswith("Simulated: 16 pairs")
    assert lines[1].split()[2:] == ["none", "mean", "nearest", "ridge", "alone", "model", "clean"]
    none, *_, model, clean = map(float, lines[2].split()[-7:])
    assert none < model < clean == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train pairs.npz -o test.npz", "--force"),
        ("train pairs.npz -o pairs.npz --force", "also an input"),
        ("train pairs.npz -o m --hidden 8,x", "whole numbers"),
        ("train pairs.npz -o m --method dae --hidden 8,4", "one hidden layer"),
        ("train pairs.npz -o m --method dae --activation relu", "can't train ReLU"),
        ("train pairs.npz -o m --history", "`sequence`"),
        ("train pairs.npz -o m --snr 3", "no use with a pairs file"),
        ("train pairs.npz test.npz -o m", "both kinds of image"),
        ("train pairs.npz -o m --hidden " + "4096," * 13 + "1", "the limit is"),
        ("train pairs.npz -o m --array walabot", "31×31"),
        ("evaluate pairs.npz", "31×31 images, not 12×15"),
        ("evaluate pairs.npz -o picture.txt", ".png"),
        ("study frontal -o pairs.npz", "not a folder"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(folder, command, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert message in refused(*command.split())
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
