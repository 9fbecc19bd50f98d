"""`learn`, and its models in the other commands, as a user runs them."""

import click
import numpy as np
import pytest

from clearecho.hw.sim.scenes import SCENES
from clearecho.lab.data.pairs import read_pairs
from clearecho.launch.commands.learn import _spans
from clearecho.stream import load_model
from clearecho.stream.messages import DARK, SignatureAxes
from clearecho.stream.signatures.settings import SignatureSettings
from support import blob_pairs, clearecho, figures, halving_model, record, refused, saved, simulated


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_an_idle_room_gives_a_model_that_keeps_people_and_invents_none(folder):
    record(folder / "idle.mcap", simulated(560, scene=SCENES["empty"]))
    briefly = ("--examples", 800, "--epochs", 4)
    done = clearecho("learn", "idle.mcap", "-o", "site.onnx", *briefly, "--save-pairs", "pairs.npz")
    assert "UNet" in done.stdout
    assert len(read_pairs(folder / "pairs.npz")) == 800
    assert {path.name for path in folder.iterdir()} == {"idle.mcap", "site.onnx", "pairs.npz"}

    record(folder / "visit.mcap", simulated(150, scene=SCENES["quiet"], seed=1))
    clearecho("process", "visit.mcap", "-o", "out.npz", "--model", "site.onnx")
    with np.load("out.npz") as out:
        peaks, before = (out[name].max(axis=(1, 2)) for name in ("denoised", "image"))
    assert peaks[5:30].max() < DARK / 2
    assert peaks[before > 0.6].min() > 0.4


def test_a_signature_model_brings_its_own_nodes_and_settings(folder):
    picture = SignatureSettings(window=16, rows=32, columns=8)
    axes = SignatureAxes(
        kind="doppler", first=-15, step=30 / 32, column_s=1 / 30, carrier_hz=7.15e9
    )
    saved(halving_model((32, 8), axes, picture), folder / "site.onnx")
    record(folder / "room.mcap", simulated(20))
    ran = figures("replay", "room.mcap", "--speed", "max", "--model", "site.onnx")
    assert ran["frames_received"] == 20

    clearecho("signature", "doppler", "room.mcap", "--model", "site.onnx", "-o", "out.npz")
    assert np.load("out.npz")["power_db"].shape == (32, 20)
    assert "for doppler signatures" in refused(
        "signature", "range", "room.mcap", "--model", "site.onnx", "-o", "range.npz"
    )


def test_train_makes_convolutional_models(folder):
    np.savez("pairs.npz", **blob_pairs(100))
    done = clearecho(
        "train", "pairs.npz", "-o", "m", "--method", "dncnn", "--hidden", "8,8", "--epochs", 1
    )
    assert "DnCNN" in done.stdout
    assert load_model("m").info.training.startswith("dncnn")
    assert "model m" in clearecho("evaluate", "pairs.npz", "--model", "m").stdout


@pytest.mark.parametrize(
    ("texts", "spans"),
    [
        ([], None),
        (["All"], [(0, np.inf)]),
        (["0-60, 95.5 – end", "1:30-2:00"], [(0, 60), (95.5, np.inf), (90, 120)]),
        (["5s-10s"], [(5, 10)]),
    ],
)
def test_spans_are_read_as_people_write_them(texts, spans):
    assert _spans(None, None, texts) == spans


@pytest.mark.parametrize("text", ["", "60", "60-10", "1,5-2,5", "-5-10", "nan-inf", "0-10;20-30"])
def test_what_is_no_span_is_refused(text):
    with pytest.raises(click.BadParameter):
        _spans(None, None, [text])


def test_learn_refuses_before_it_works(folder):
    record(folder / "short.mcap", simulated(60, scene=SCENES["empty"]))
    assert "too little idle time" in refused("learn", "short.mcap", "-o", "m")
    assert "is also an input" in refused("learn", "short.mcap", "-o", "short.mcap", "--force")
    assert "needs --signature" in refused("learn", "short.mcap", "-o", "m", "--window", 16)
    assert [path.name for path in folder.iterdir()] == ["short.mcap"]
