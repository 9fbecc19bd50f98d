import json
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from clearecho.stream import load_model
from clearecho.stream.arrays import IDEAL_4X4, WALABOT
from clearecho.stream.denoising.denoiser import Denoiser
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Aperture
from support import ROOT, random_model, saved, simulated

ACTIVATIONS = {
    "linear": lambda x: x,
    "tanh": np.tanh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "relu": lambda x: np.maximum(x, 0),
}


def image_from(array):
    return Imager(ImagingSettings()).process(next(simulated(1, array=array)))


@given(
    st.lists(st.integers(1, 200), max_size=4),
    st.sampled_from(list(ACTIVATIONS)),
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([8, 16]),
)
def test_the_forward_product_equals_equation_23(hidden, activation, shape, bits):
    model = random_model(hidden, activation, shape, bits=bits)
    images = np.random.default_rng(1).random((3, *shape))
    codes = images.reshape(3, -1)
    for layer in model.layers[:-1]:
        codes = ACTIVATIONS[activation](codes @ layer.weights + layer.bias)
    expected = (codes @ model.layers[-1].weights + model.layers[-1].bias).clip(0, 1)
    for denoised in (model.denoise(images), model.sequence().denoise(images)):
        assert np.abs(denoised.reshape(3, -1) - expected).max() < 1e-4


def test_the_forward_product_allocates_nothing():
    script = """
import numpy as np, support
from numba.core.runtime import rtsys
forward = support.random_model().forward
images, out = np.zeros((2, 500, 961), np.float32)
def allocations(count):
    before = rtsys.get_allocation_stats().alloc
    forward(images[:count], out[:count])
    return rtsys.get_allocation_stats().alloc - before
print(allocations(0), allocations(500))
"""
    environment = os.environ | {"NUMBA_NRT_STATS": "1", "PYTHONPATH": str(ROOT / "tests")}
    output = subprocess.check_output([sys.executable, "-P", "-c", script], env=environment)
    to_pass_the_arguments, with_500_images = output.split()
    assert with_500_images == to_pass_the_arguments


def test_a_saved_model_loads_whole(tmp_path):
    model = random_model(aperture=image_from(WALABOT).aperture)
    loaded = load_model(saved(model, tmp_path / "any.name"))
    images = np.random.default_rng(0).random((2, 31, 31))
    assert loaded.info == model.info
    assert np.array_equal(loaded.denoise(images), model.denoise(images))


def with_info(arrays, **changes):
    info = json.loads(arrays["info"].tobytes()) | changes
    return {"info": np.frombuffer(json.dumps(info).encode(), np.uint8)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: with_info(a, format_version=99), "format 99.*Upgrade"),
        (lambda a: with_info(a, activation="gelu"), "activation"),
        (lambda a: {"info": np.array([{}], object)}, "Python objects"),
        (lambda a: {"bias_1": a["bias_1"] * np.nan}, "not finite"),
        (lambda a: {"levels_0": a["levels_0"][1:]}, "wrong shape"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, change, message):
    arrays = dict(np.load(saved(random_model(), tmp_path / "good.npz")))
    np.savez(tmp_path / "bad.npz", **arrays | change(arrays))
    with pytest.raises(UserError, match=message):
        load_model(tmp_path / "bad.npz")


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_model_is_refused_or_unharmed(tmp_path_factory, share, cut):
    model = random_model((3,), shape=(4, 4))
    path = saved(model, tmp_path_factory.getbasetemp() / "damaged.npz")
    data = bytearray(path.read_bytes())
    at = int(share * len(data))
    data[at] ^= 0xFF
    path.write_bytes(data[:at] if cut else data)
    try:
        loaded = load_model(path)
    except UserError:
        return
    assert np.array_equal(loaded.denoise(np.eye(4)), model.denoise(np.eye(4)))


@pytest.mark.parametrize(
    "images", [np.zeros((30, 31)), np.full((31, 31), 255), np.full((31, 31), np.nan), np.zeros(9)]
)
def test_images_that_do_not_fit_are_refused(images):
    with pytest.raises(UserError):
        random_model().denoise(images)


def test_a_named_model_for_another_array_is_an_error(tmp_path):
    path = saved(random_model(aperture=image_from(WALABOT).aperture), tmp_path / "model.npz")
    assert Denoiser(str(path)).process(image_from(WALABOT)).denoised.shape == (31, 31)
    with pytest.raises(UserError, match=r"5×8.*not from a 4×4"):
        Denoiser(str(path)).process(image_from(IDEAL_4X4))


def test_images_that_no_shipped_model_fits_pass_with_a_note():
    frame = Denoiser().process(replace(image_from(WALABOT), aperture=Aperture(method="vendor")))
    assert frame.denoised is None
    assert "no shipped model fits" in frame.note
