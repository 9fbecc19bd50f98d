import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from clearecho.lab import recipe
from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.comparison import denoised
from clearecho.lab.evaluation.metrics import score
from clearecho.lab.training import ridge
from clearecho.lab.training.alternating import Alternation
from clearecho.lab.training.examples import examples
from clearecho.lab.training.methods import train
from clearecho.lab.training.refinement import Network
from clearecho.lab.training.settings import TrainingSettings
from clearecho.stream.denoising.model import Model, ModelInfo, ModelInput
from support import ROOT, blob_pairs

TRAINING, VALIDATION, TEST = (
    Pairs(**blob_pairs(count, seed=seed)) for seed, count in enumerate((400, 60, 100))
)


def trained(training=TRAINING, **chosen):
    return train(training, VALIDATION, TrainingSettings(**chosen), "blobs")


def nmse(model):
    return score(model.denoise(TEST.noisy), TEST.clean).nmse


@given(st.integers(2, 40), st.integers(1, 40), st.sampled_from([1e-3, 1.0]))
def test_ridge_regression_equals_the_normal_equations(rows, columns, penalty):
    rng = np.random.default_rng(0)
    inputs, targets = (rng.random((rows, size), np.float32) for size in (columns, 3))
    centred = inputs - inputs.mean(axis=0, dtype=float)
    gram = centred.T @ centred + rows * penalty * np.eye(columns)
    expected = centred @ np.linalg.solve(gram, centred.T @ targets) + targets.mean(axis=0)
    for fit in (ridge.Ridge(inputs).fit(targets, penalty), ridge.regress(inputs, targets, penalty)):
        assert np.allclose(fit(inputs), expected, atol=1e-3)


@settings(max_examples=10)
@given(
    st.lists(st.integers(4, 24), min_size=1, max_size=4),
    st.sampled_from(["linear", "tanh", "sigmoid"]),
    st.sampled_from([0.0, 0.05]),
)
def test_the_trainer_follows_the_literal_equations(hidden, activation, sparsity):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT)
        from bench.training import Literal
    chosen = {"hidden": hidden, "activation": activation, "sparsity": sparsity, "seed": 0}
    ours, literal = (
        trainer(TRAINING[:100], VALIDATION, **chosen).run(3) for trainer in (Alternation, Literal)
    )
    assert ours == pytest.approx(literal, rel=2e-3)


@pytest.mark.parametrize("activation", ["linear", "tanh", "sigmoid"])
@pytest.mark.parametrize(
    ("method", "hidden"), [("dae", (30,)), ("sparse-dae", (30,)), ("stacked-sdae", (40, 30, 20))]
)
def test_each_autoencoder_converges_and_denoises(method, hidden, activation):
    model, history = trained(method=method, hidden=hidden, activation=activation, epochs=500)
    assert [len(layer.bias) for layer in model.layers[:-1]] == list(hidden)
    assert 2 <= len(history) < 500
    assert history[-1] < history[0]
    assert nmse(model) < 0.15 * score(TEST.noisy, TEST.clean).nmse


def test_sparsity_sets_codes_to_zero():
    def zeros(sparsity):
        run = Alternation(
            TRAINING, VALIDATION, hidden=[30], activation="tanh", sparsity=sparsity, seed=0
        )
        run.run(10)
        return np.mean(run.codes[0] == 0)

    assert zeros(0) < 0.001 < 0.2 < zeros(0.5)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_refinement_beats_least_squares_on_the_same_shape(activation):
    refined = trained(hidden=(40, 30, 20), activation=activation, epochs=60).model
    assert nmse(refined) < nmse(trained(method="stacked-sdae", hidden=(40, 30, 20)).model)


def test_refinement_works_on_a_processor_with_no_half_precision(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    refined = trained(hidden=(40, 30, 20), epochs=60).model
    assert nmse(refined) < nmse(trained(method="stacked-sdae", hidden=(40, 30, 20)).model)


def test_refinement_stops_once_it_only_learns_the_training_pairs_by_heart():
    unrelated = Pairs(clean=TRAINING.clean[:64], noisy=TRAINING.noisy[64:128])
    _, history = trained(unrelated, hidden=(64,), epochs=300)
    assert np.argmin(history) + 1 < len(history) < 300


def test_the_live_kernel_computes_what_torch_trained():
    pairs = recipe.simulated_pairs("ideal-4x4", 6, 0, np.float32)
    made_for = ModelInput(shape=(31, 31), history=True, ranges=True, centred=True)
    given = examples(pairs, made_for)
    torch.manual_seed(0)
    network = Network(given, made_for, (32, 16), "relu").eval()
    with torch.no_grad():
        network.linears[-1].weight *= 20  # so that every gate opens and closes
        images, present, _ = network(torch.tensor(given.inputs), torch.tensor(given.pixels))
    expected = (images * present.clamp(0, 1)[:, None]).clamp(max=1).numpy()
    info = ModelInfo(input=made_for, activation="relu", training="random")
    out = denoised(Model(info=info, layers=network.export()), pairs)
    assert expected.std() > 0.05
    assert np.abs(out.reshape(expected.shape) - expected).max() < 1e-3


def test_the_recipe_makes_the_same_file_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "SHOTS", 8)
    monkeypatch.setattr(recipe, "VALIDATION_SHOTS", 2)
    monkeypatch.setattr(recipe, "SETTINGS", TrainingSettings(history=True, hidden=(16,), epochs=2))
    files = []
    for _ in range(2):
        recipe.make("ideal-4x4", tmp_path)
        files.append((tmp_path / "ideal-4x4.npz").read_bytes())
    assert files[0] == files[1]
