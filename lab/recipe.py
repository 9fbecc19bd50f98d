"""How the shipped models are made: `python -m clearecho.lab.recipe [FOLDER]`, or `make models`."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.data.shots import training_pairs
from clearecho.lab.data.studio import Studio
from clearecho.lab.training.methods import train
from clearecho.lab.training.settings import TrainingSettings
from clearecho.stream.arrays import IDEAL_4X4, WALABOT, WALABOT_US
from clearecho.stream.denoising.loading import SHIPPED_FOLDER
from clearecho.stream.denoising.model import AnyModel, Layer, Model
from clearecho.stream.files import new_file

SEED = 0
SHOTS, VALIDATION_SHOTS = 64_000, 800
SETTINGS = TrainingSettings(
    hidden=(256, 256, 256), sparsity=0.03, epochs=10, history=True, seed=SEED
)
# The arrays that each model serves, in the proportion in which it meets them.
ARRAYS = {
    "walabot": (WALABOT, WALABOT, WALABOT, WALABOT_US),
    "ideal-4x4": (IDEAL_4X4,),
}


def simulated_pairs(name: str, shots: int, seed: int, dtype: DTypeLike) -> Pairs:
    """Random shots for the model of that name."""
    rng = np.random.default_rng(seed)
    return training_pairs([Studio(array, rng) for array in ARRAYS[name]], rng, shots, dtype)


def narrowed(model: AnyModel) -> Model:
    """With weights of eight bits, of which a frame reads half as many bytes."""
    assert isinstance(model, Model)
    layers = (Layer.rounded(layer.weights, layer.bias, bits=8) for layer in model.layers)
    return Model(info=model.info, layers=tuple(layers))


def make(name: str, folder: Path) -> str:
    import torch

    torch.set_num_threads(1)  # so that sums keep their order, and the weights their bits
    training = simulated_pairs(name, SHOTS, SEED, np.float16)  # halves the memory
    validation = simulated_pairs(name, VALIDATION_SHOTS, SEED + 1, np.float32)
    model, losses = train(training, validation, SETTINGS, "simulated point clouds")
    with new_file(folder / f"{name}.npz", force=True) as file:
        narrowed(model).save(file)
    (folder / f"{name}.npz").chmod(0o644)  # every user of an install must be able to read it
    return f"{name}: {model.info.training}; validation loss {min(losses):.4f}"


def main(folder: Path = SHIPPED_FOLDER) -> None:
    print(f"Making {' and '.join(ARRAYS)} side by side, each on one core.", flush=True)
    with ProcessPoolExecutor(len(ARRAYS), get_context("spawn")) as pool:
        for story in pool.map(make, ARRAYS, [folder] * len(ARRAYS)):
            print(story)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
