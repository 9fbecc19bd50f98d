"""ONNX models: they run with no torch, and a file can make the loader do nothing else."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from clearecho.stream import load_model
from clearecho.stream.errors import UserError
from clearecho.stream.signatures.pictures import denoised_db
from support import halving_model, saved


@pytest.fixture
def path(tmp_path):
    return saved(halving_model((8, 6)), tmp_path / "model")


def test_a_model_is_known_by_its_contents_and_runs_with_no_torch(path):
    script = (
        "import sys, numpy; sys.modules['torch'] = None; from clearecho.stream import load_model;"
        "print(load_model(sys.argv[1]).denoise(numpy.ones((2, 8, 6))).sum())"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "48.0\n"
    with pytest.raises(UserError, match="for 8×6 images, not 6×8"):
        load_model(path).denoise(np.ones((6, 8)))


def test_the_missing_extra_is_named(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    monkeypatch.delitem(sys.modules, "clearecho.stream.denoising.convolutional")
    with pytest.raises(UserError, match=r'pip install "\.\[onnx\]"'):
        load_model(path)


def _outside(tensor):
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")


def external_weights(model):
    _outside(model.graph.initializer[0])


def external_constant(model):
    constant = helper.make_node("Constant", [], ["half"], value=model.graph.initializer.pop())
    _outside(constant.attribute[0].t)
    model.graph.node.insert(0, constant)


def foreign_domain(model):
    model.graph.node[0].domain = "com.example"


def loop(model):
    model.graph.node[0].op_type = "Loop"


def nested_graph(model):
    model.graph.node[0].attribute.append(helper.make_attribute("body", model.graph))


def enormous(model):
    scales = numpy_helper.from_array(np.float32([1, 1, 1e4, 1e4]), "scales")
    model.graph.initializer.append(scales)
    model.graph.node.append(helper.make_node("Resize", ["noisy", "", "scales"], ["huge"]))


def of_a_size_it_hides(model):
    model.graph.initializer.append(numpy_helper.from_array(np.float32([1, 1, 9, 9]), "scales"))
    hiding = helper.make_node("Identity", ["scales"], ["hidden"])
    growing = helper.make_node("Resize", ["noisy", "", "hidden"], ["denoised"])
    del model.graph.node[:]
    model.graph.node.extend([hiding, growing])


def undescribed(model):
    del model.metadata_props[:]


def misdescribed(model):
    model.metadata_props[0].value = model.metadata_props[0].value.replace("[8,6]", "[9,6]")


def from_the_future(model):
    model.metadata_props[0].value = '{"format_version": 2}'


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (external_weights, "weights in another file"),
        (external_constant, "weights in another file"),
        (foreign_domain, "operator 'Mul'"),
        (loop, "operator 'Loop'"),
        (nested_graph, "setting that is not allowed"),
        (enormous, "values at most"),
        (of_a_size_it_hides, "one 8×6 image"),
        (undescribed, "does not say"),
        (misdescribed, "one 9×6 image"),
        (from_the_future, "Upgrade"),
    ],
)
def test_only_a_plain_and_whole_graph_loads(path, spoil, message, monkeypatch):
    monkeypatch.chdir(path.parent)
    np.float32([0.5]).tofile("weights.bin")
    model = onnx.ModelProto.FromString(path.read_bytes())
    spoil(model)
    path.write_bytes(model.SerializeToString())
    with pytest.raises(UserError, match=message):
        load_model(path)


def test_a_file_that_is_cut_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError):
            load_model(path)


def test_a_long_signature_is_denoised_to_its_last_column():
    power_db = np.random.default_rng(0).uniform(-30, 0, (8, 41)).astype(np.float32)
    power_db[0] = 7  # every picture's peak, so that halving a level is the same in all
    expected_db = (power_db + 7 - 50) / 2
    assert np.allclose(
        denoised_db(halving_model((8, 6)), power_db, "doppler"), expected_db, atol=1e-4
    )
