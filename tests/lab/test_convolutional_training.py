import numpy as np
import pytest
import torch

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.evaluation.metrics import score
from clearecho.lab.training import convolutional, devices
from clearecho.lab.training.checkpoints import Checkpoint
from clearecho.lab.training.settings import CONVOLUTIONAL, TrainingSettings
from clearecho.stream import load_model
from clearecho.stream.denoising.convolutional import ConvolutionalInfo, ConvolutionalModel
from clearecho.stream.denoising.model import ModelInput
from support import blob_pairs, saved

PAIRS, TEST = Pairs(**blob_pairs(320)), Pairs(**blob_pairs(32, seed=1))
MADE_FOR = ModelInput(shape=PAIRS.shape)


def fit(method, epochs, checkpoints=None, pairs=PAIRS):
    settings = TrainingSettings(method=method, hidden=(8, 8, 8), epochs=epochs)
    return convolutional.fit(method, pairs, TEST, MADE_FOR, settings, checkpoints)


@pytest.mark.parametrize(
    ("method", "halved"), [*((method, False) for method in CONVOLUTIONAL), ("unet", True)]
)
def test_it_learns_and_its_export_matches_torch(method, halved, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: halved)
    net, losses = fit(method, 3)
    model = ConvolutionalModel(
        info=ConvolutionalInfo(input=MADE_FOR, training=""),
        graph=convolutional.exported(net, PAIRS.shape),
    )
    denoised = load_model(saved(model, tmp_path / "model.onnx")).denoise(TEST.noisy)
    with torch.no_grad():
        expected = net(torch.from_numpy(TEST.noisy)[:, None]).clamp(0, 1)[:, 0].numpy()
    assert np.abs(denoised - expected).max() < 1e-4
    assert score(denoised, TEST.clean).nmse < 0.4 * score(TEST.noisy, TEST.clean).nmse
    assert losses[-1] < losses[0]


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    pairs, save, saves = PAIRS[:80], Checkpoint.save, []
    whole, losses = fit("unet", 2, pairs=pairs)

    def save_and_stop(self, steps, losses):
        save(self, steps, losses)
        saves.append(steps)
        if len(saves) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(convolutional, "CHECKPOINT_STEPS", 7)
    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        fit("unet", 2, tmp_path, pairs)
    resumed, resumed_losses = fit("unet", 2, tmp_path, pairs)
    assert (saves, resumed_losses) == ([5, 7, 10], losses)
    assert all(map(torch.equal, whole.state_dict().values(), resumed.state_dict().values()))

    fit("unet", 2, tmp_path, PAIRS[80:160])  # other pairs start afresh
    assert saves[3:] == [5, 7, 10]
