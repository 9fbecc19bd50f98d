"""From pairs and settings to a model, by any of the methods."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from clearecho.lab.data.pairs import Pairs
from clearecho.lab.training.alternating import Alternation
from clearecho.lab.training.settings import CONVOLUTIONAL, REFINED, TrainingSettings
from clearecho.stream.denoising.model import Activation, AnyModel, Model, ModelInfo, ModelInput
from clearecho.stream.errors import UserError

SHALLOW, STACKED = (128,), (256, 128, 64)
DEEP = (256, 192, 192)  # gradient descent can use a wider end than least squares can
ALTERNATING_SPARSITY, REFINED_SPARSITY = 0.02, 0.01
MAX_ROUNDS = 100
MAX_WEIGHTS = 100_000_000
# Unless told otherwise, refinement meets about this many pixels: a few minutes on one core.
PIXEL_BUDGET, EPOCH_RANGE = 3e9, (3, 120)


class Trained(NamedTuple):
    model: AnyModel
    history: list[float]  # the objective after each round, or the validation loss of each epoch


def train(
    training: Pairs,
    validation: Pairs,
    settings: TrainingSettings,
    data: str,
    checkpoints: Path | None = None,
) -> Trained:
    """Fit a model to `training`. `validation` only tunes it, and `data` says what they are.

    A convolutional network keeps its state in the folder `checkpoints`, and resumes from there.
    """
    if settings.history and training.sequence is None:
        raise UserError(
            "--history needs pairs that follow each other. Add a `sequence` array to the file."
        )
    refined = settings.method == REFINED
    made_for = ModelInput(
        shape=training.shape,
        aperture=training.aperture,
        signature=training.signature,
        history=settings.history,
        centred=settings.history,
        smoothed=settings.history,
        wakes=settings.history,
        ranges=settings.history and training.range_m is not None,
    )
    if settings.method in CONVOLUTIONAL:
        from clearecho.lab.training.convolutional import exported, fit
        from clearecho.stream.denoising.convolutional import ConvolutionalInfo, ConvolutionalModel

        net, history = fit(settings.method, training, validation, made_for, settings, checkpoints)
        story = (
            f"{settings.method}, seed {settings.seed}, "
            f"{len(history)} passes over {len(training)} pairs from {data}"
        )
        described = ConvolutionalInfo(input=made_for, training=story)
        graph = exported(net, made_for.shape)
        return Trained(ConvolutionalModel(info=described, graph=graph), history)
    hidden = settings.hidden or (
        DEEP if refined else STACKED if settings.method == "stacked-sdae" else SHALLOW
    )
    inputs, outputs = made_for.sizes
    if (weights := sum(a * b for a, b in pairwise((inputs, *hidden, outputs)))) > MAX_WEIGHTS:
        raise UserError(
            f"That network has {weights:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            "Give smaller --hidden layers, or smaller images."
        )
    activation: Activation = settings.activation or ("relu" if refined else "tanh")
    sparsity = settings.sparsity
    if sparsity is None:
        sparsity = (
            REFINED_SPARSITY if refined else ALTERNATING_SPARSITY * (settings.method != "dae")
        )

    layers = None
    # Least squares can neither invert a ReLU nor learn gates. Those networks start at random.
    if activation != "relu" and not settings.history:
        run = Alternation(
            training,
            validation,
            hidden=hidden,
            activation=activation,
            sparsity=ALTERNATING_SPARSITY if refined else sparsity,
            seed=settings.seed,
        )
        history = run.run(MAX_ROUNDS if refined else settings.epochs or MAX_ROUNDS)
        layers = run.layers()
    if refined:
        from clearecho.lab.training.refinement import refine

        fewest, most = EPOCH_RANGE
        layers, history = refine(
            training,
            validation,
            made_for,
            hidden=hidden,
            activation=activation,
            sparsity=sparsity,
            epochs=settings.epochs
            or min(max(int(PIXEL_BUDGET / training.clean.size), fewest), most),
            seed=settings.seed,
            start=layers,
        )
    assert layers is not None  # the settings allow ReLU and history only with refinement
    story = (
        f"{settings.method}, sparsity {sparsity:g}, seed {settings.seed}, "
        f"{len(history)} passes over {len(training)} pairs from {data}"
    )
    info = ModelInfo(input=made_for, activation=activation, training=story)
    return Trained(Model(info=info, layers=layers), history)
