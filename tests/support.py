"""What many tests need: frames, files, processes and waiting."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import LIGHT_M_PER_S, WALABOT
from clearecho.stream.bus.requests import NoAnswerError, request
from clearecho.stream.control import GetStatus
from clearecho.stream.denoising.model import Layer, Model, ModelInfo, ModelInput
from clearecho.stream.messages import ANGLES_DEG, Raw, Stamper
from clearecho.stream.recording.writer import RecordingWriter

ROOT = Path(__file__).parents[1]
CLEARECHO = [sys.executable, "-P", "-m", "clearecho.launch"]
NO_SHARED = "needs ../shared"


def shared(relative):
    """A path under ../shared, which holds data that is not ours to ship. Skips without it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"{NO_SHARED}/{relative}")
    return path


def clearecho(*args, **kwargs):
    """Run a command that must succeed."""
    done = subprocess.run([*CLEARECHO, *map(str, args)], capture_output=True, text=True, **kwargs)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def figures(*args, **kwargs):
    """Run a chain headless, and return its --json line."""
    return json.loads(clearecho(*args, "--headless", "--json", **kwargs).stdout)


def refused(*args, **kwargs):
    """Run a command that must fail with one clear error, and return its stderr."""
    done = subprocess.run([*CLEARECHO, *map(str, args)], capture_output=True, text=True, **kwargs)
    assert done.returncode > 0, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    assert done.stderr.lower().count("error:") == 1, done.stderr
    return done.stderr


def wait_for(condition, timeout_s=60):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def point_tones(array, azimuth_deg, elevation_deg, range_m, amplitude=2e-3):
    """One point's tones from first principles, with none of the simulator's code."""
    x, y = range_m * np.sin(np.radians([azimuth_deg, elevation_deg]))
    point = np.array([x, y, np.sqrt(range_m**2 - x**2 - y**2)])
    antennas = np.pad(np.array(array.antennas_m), ((0, 0), (0, 1)))
    legs = np.linalg.norm(antennas - point, axis=1)
    delays = np.array([legs[tx - 1] + legs[rx - 1] for tx, rx in array.pairs]) / LIGHT_M_PER_S
    cycles = np.outer(delays + array.time_zero_s, array.band.tones_hz)
    return (amplitude / array.band.count * np.exp(-2j * np.pi * cycles)).astype(np.complex64)


def peak(frame):
    """The azimuth, elevation and range of an image's brightest pixel."""
    row, column = np.unravel_index(frame.image.argmax(), frame.image.shape)
    return ANGLES_DEG[column], ANGLES_DEG[row], frame.peak_range_m[row, column]


def simulated(count, rate_hz=30.0, scene=SCENES["tour"], array=WALABOT, seed=0):
    simulator, stamper = Simulator(scene, array, seed), Stamper("test", "simulated")
    for time_s in np.arange(count) / rate_hz:
        tones = simulator.sweep(time_s).tones
        yield Raw(header=stamper.stamp(float(time_s)), array=array, tones=tones)


@cache
def _first_frame():
    return next(simulated(1))


def numbered(sequence):
    """The same raw frame, under any number."""
    raw = _first_frame()
    return replace(raw, header=replace(raw.header, sequence=sequence))


def record(path, frames):
    with path.open("wb") as file, RecordingWriter(file) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def random_model(
    hidden=(40, 17), activation="tanh", shape=(31, 31), seed=0, history=False, bits=16, **made_for
):
    rng = np.random.default_rng(seed)
    made_for = ModelInput(shape=shape, history=history, ranges=history, **made_for)
    sizes = [made_for.sizes[0], *hidden, made_for.sizes[1]]
    layers = tuple(
        Layer.rounded(rng.normal(size=(a, b)) * 2 / np.sqrt(a), rng.normal(size=b) * 0.3, bits)
        for a, b in pairwise(sizes)
    )
    return Model(
        info=ModelInfo(input=made_for, activation=activation, training="random"), layers=layers
    )


def saved(model, path):
    with path.open("wb") as file:
        model.save(file)
    return path


def node_of(chain, name):
    """The process of one node of a running chain."""
    return wait_for(
        lambda: next((p for p in chain.children() if f'"type":"{name}"' in p.cmdline()[-1]), None)
    )


def status(**where):
    """A running chain's status, or None while it does not answer."""
    with contextlib.suppress(NoAnswerError):
        return request(GetStatus(), timeout_s=1, **where)


def node_status(name, **where):
    return next(node for node in wait_for(lambda: status(**where)).nodes if node.name == name)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def needs(program, package):
    """A program's path. Skips without it."""
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    return path or pytest.skip(f"needs the system package {package}")


def blob_pairs(count, shape=(12, 15), seed=0):
    """Clean and noisy images of one blob, each in a place of its own."""
    rng = np.random.default_rng(seed)
    y, x = (np.linspace(0, 1, side) - rng.random((count, 1)) for side in shape)
    clean = np.exp(-(y[:, :, None] ** 2 + x[:, None] ** 2) / 0.08)
    noisy = (0.7 * clean + 0.5 * rng.random(clean.shape)).clip(0, 1)
    return {"clean": clean.astype(np.float32), "noisy": noisy.astype(np.float32)}


def halving_model(shape, signature=None, picture=None):
    """The simplest convolutional model whose work shows."""
    from onnx import TensorProto, helper, numpy_helper

    from clearecho.stream.denoising.convolutional import ConvolutionalInfo, ConvolutionalModel

    noisy, denoised = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, (1, 1, *shape))]
        for name in ("noisy", "denoised")
    )
    halve = helper.make_node("Mul", ["noisy", "half"], ["denoised"])
    half = numpy_helper.from_array(np.float32([0.5]), "half")
    graph = helper.make_graph([halve], "halving", noisy, denoised, [half])
    made_for = ModelInput(shape=shape, signature=signature)
    return ConvolutionalModel(
        info=ConvolutionalInfo(input=made_for, picture=picture, training="none"),
        graph=helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
    )
