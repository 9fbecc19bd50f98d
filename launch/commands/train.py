"""`train`: a model for your own images or room."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from clearecho.lab.training.settings import (
    CONVOLUTIONAL,
    REFINED,
    Activation,
    AnyMethod,
    TrainingSettings,
)
from clearecho.launch.commands import options
from clearecho.stream.arrays import ARRAYS
from clearecho.stream.errors import UserError, log, require_extra
from clearecho.stream.imaging.settings import ImagingSettings

if TYPE_CHECKING:
    from clearecho.lab.data.pairs import Pairs
    from clearecho.stream.messages import Aperture

HELD_SHARE = 0.07  # of the pairs for validation, and as many again for the final table


def _sizes(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(map(int, text.split(",")))
    except ValueError:
        raise click.BadParameter("give whole numbers with commas, as in 256,128,64.") from None


_training = options.grouped(
    "settings",
    TrainingSettings,
    click.option(
        "--method",
        type=click.Choice(get_args(AnyMethod)),
        default=REFINED,
        help="The network and its trainer.",
    ),
    click.option(
        "--hidden", callback=_sizes, metavar="N,N,...", help="Nodes or channels in each layer."
    ),
    click.option(
        "--activation",
        type=click.Choice(get_args(Activation)),
        help="[default: relu if refined, else tanh]",
    ),
    click.option("--sparsity", type=options.Number(0, 100), help="The L1 penalty on the codes."),
    options.epochs,
    click.option(
        "--history", is_flag=True, help="Also use the last few frames, and ranges where known."
    ),
    options.seed,
)


@click.command()
@click.argument("source", type=options.RECORDING, metavar="PAIRS.npz|REC")
@click.argument("cluttered", type=options.RECORDING, metavar="[CLUTTERED_REC]", required=False)
@options.output
@_training
@click.option("--test", type=options.FILE, metavar="PAIRS.npz", help="Pairs for the final table.")
@click.option(
    "--array",
    type=click.Choice([*ARRAYS, "vendor"]),
    help="What a pairs file was imaged with, so that the model refuses other input.",
)
@click.option(
    "--scr",
    "clutter_db",
    type=options.DECIBELS,
    default=0.0,
    help="The lowest signal to added clutter, in dB.",
)
@click.option(
    "--snr",
    "snr_db",
    type=options.DECIBELS,
    default=10.0,
    help="The lowest signal to added noise, in dB.",
)
@options.imaging
@options.force
def train(
    source: Path,
    cluttered: Path | None,
    output: Path,
    settings: TrainingSettings,
    test: Path | None,
    force: bool,
    **reading: Any,
) -> None:
    """Train a denoiser, and score it on images that it never saw.

    \b
    clearecho train PAIRS.npz -o MODEL                  arrays `clean` and `noisy`
    clearecho train CLEAN.mcap CLUTTERED.mcap -o MODEL  one motion, recorded twice
    clearecho train CLEAN.mcap -o MODEL                 with the paper's clutter added
    """
    from clearecho.stream.files import check_output, new_file

    inputs = (source, cluttered, test, reading["imaging"].background)
    check_output(output, force=force, inputs=inputs)
    if settings.method == REFINED:
        plain = "Or use --method stacked-sdae, the paper's own trainer, which needs no extra."
        require_extra("lab", "torch", otherwise=plain)
    if settings.method in CONVOLUTIONAL:
        require_extra("lab", "torch", "onnx", "onnxruntime")

    from rich.console import Console

    from clearecho.lab.data.pairs import read_pairs
    from clearecho.lab.evaluation.comparison import Controls, denoised, score_table
    from clearecho.lab.executor import workspace
    from clearecho.lab.training import methods

    pairs = _read(source, cluttered, settings.seed, **reading)
    if test:
        unseen = read_pairs(test, like=pairs)
    else:
        pairs, unseen = pairs.split(HELD_SHARE, settings.seed)
    pairs, validation = pairs.split(HELD_SHARE, settings.seed)
    log.info("Training on %d pairs, and validating on %d.", len(pairs), len(validation))
    with workspace(output) as checkpoints:
        model, history = methods.train(pairs, validation, settings, source.name, checkpoints)
        with new_file(output, force=force) as file:
            model.save(file)
    log.info(
        "Wrote %s. In %d passes the loss went from %.4g to %.4g.",
        *(output, len(history), history[0], min(history)),
    )
    outputs = Controls(pairs, validation)(unseen) | {settings.method: denoised(model, unseen)}
    click.echo(f"On {len(unseen)} pairs that training never saw:")
    Console().print(score_table(outputs, unseen.clean))


def _read(
    source: Path,
    cluttered: Path | None,
    seed: int,
    *,
    array: str | None,
    imaging: ImagingSettings,
    clutter_db: float,
    snr_db: float,
) -> "Pairs":
    from dataclasses import replace

    from clearecho.lab.data.pairs import is_pairs_file, read_pairs
    from clearecho.stream.messages import IMAGE_SIDE

    if is_pairs_file(source):
        options.refuse(
            {"clutter_db", "snr_db", *imaging.__struct_fields__},
            "has no use with a pairs file. Drop it.",
        )
        if cluttered:
            raise UserError(f"A pairs file holds both kinds of image. Drop {cluttered}.")
        pairs = read_pairs(source)
        if array and pairs.shape != (IMAGE_SIDE, IMAGE_SIDE):
            raise UserError(
                f"An array's images are 31×31, and those in {source} are not. Drop --array."
            )
        return replace(pairs, aperture=_aperture(array))

    from clearecho.lab.data.recordings import cluttered_pairs, recorded_pairs

    if cluttered:
        options.refuse(
            {"array", "clutter_db", "snr_db"}, "has no use with two recordings. Drop it."
        )
        return recorded_pairs(source, cluttered, imaging)
    options.refuse({"array"}, "has no use with a recording. Drop it.")
    return cluttered_pairs(source, imaging, clutter_db=clutter_db, snr_db=snr_db, seed=seed)


def _aperture(array: str | None) -> "Aperture | None":
    from clearecho.stream.imaging.grid import virtual_grid
    from clearecho.stream.messages import Aperture

    if array in ARRAYS:
        return virtual_grid(ARRAYS[array], ImagingSettings()).aperture
    return Aperture(method="vendor") if array else None
