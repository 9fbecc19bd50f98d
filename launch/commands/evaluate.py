"""`evaluate`: how good a model is, beside the controls."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from clearecho.launch.commands import options
from clearecho.stream.arrays import ARRAYS
from clearecho.stream.errors import UserError, log, needs_extra

if TYPE_CHECKING:
    from clearecho.lab.data.pairs import Pairs

PICTURES = (".png", ".svg", ".pdf", ".jpg")


@click.command()
@click.argument("pairs", type=options.FILE, metavar="[PAIRS.npz]", required=False)
@options.one_model
@click.option(
    "--train",
    "training",
    type=options.FILE,
    metavar="PAIRS.npz",
    help="What the controls learn from.  [default: half of the pairs]",
)
@click.option("-o", "--output", type=options.NEW_FILE, metavar="PICTURE", help="Draw examples.")
@click.option(
    "--array",
    type=click.Choice(list(ARRAYS)),
    help="For simulated cases.  [default: the model's]",
)
@click.option(
    "--snr",
    "snr_db",
    type=options.DECIBELS,
    help="For simulated cases, in dB of mean image power.  [default: a real unit's noise]",
)
@click.option("--steady", is_flag=True, help="Hold the ratios on average, not in every frame.")
@click.option("--shots", type=click.IntRange(1, 2000), default=50, help="For each simulated case.")
@options.force
def evaluate(
    pairs: Path | None,
    model: str,
    training: Path | None,
    output: Path | None,
    array: str | None,
    snr_db: float | None,
    steady: bool,
    shots: int,
    force: bool,
) -> None:
    """Score a model on pairs that it has not seen, or with none given on simulated cases.

    Beside it stand the mean training image, the nearest one, and ridge regression.
    """
    from rich.console import Console

    from clearecho.stream.denoising.loading import load_model
    from clearecho.stream.files import check_output, new_file

    if output:
        if output.suffix.lower() not in PICTURES:
            raise UserError(f"Give the picture a name that ends in one of {', '.join(PICTURES)}.")
        check_output(output, force=force, inputs=(pairs, training, Path(model)))
        with needs_extra("lab"):
            from clearecho.lab.evaluation.pictures import examples_figure
    loaded = load_model(model)

    if pairs:
        from clearecho.lab.evaluation.comparison import Controls, denoised, score_table

        options.refuse(
            {"array", "snr_db", "steady", "shots"}, "has no use with a pairs file. Drop it."
        )
        known, test = _known_and_test(pairs, training)
        result = denoised(loaded, test)
        outputs = Controls(*known.split(0.1, 0))(test) | {f"model {loaded.name}": result}
        table, clean, count = score_table(outputs, test.clean), test.clean, 5
        click.echo(f"On {len(test)} pairs, with controls that learned from {len(known)} others:")
    else:
        from clearecho.lab.evaluation.trial import array_for, run_cases

        options.refuse({"training"}, "has no use with simulated cases. Drop it.")
        radar = array_for(loaded, array)
        table, outputs, clean = run_cases(loaded, radar, shots, snr_db=snr_db, steady=steady)
        noise, count = "a real unit's noise" if snr_db is None else f"{snr_db:g} dB SNR", len(clean)
        click.echo(f"Simulated: {radar}, 0 dB signal to clutter, {noise}, {shots} shots a case:")
    Console(width=120).print(table)
    if not pairs:
        click.echo("`alone` is the model with no history or ranges, and `clean` a perfect one.")
    if output:
        with new_file(output, force=force) as file:
            examples_figure(outputs, clean, count).savefig(file, format=output.suffix[1:].lower())
        log.info("Wrote %s.", output)


def _known_and_test(pairs: Path, training: Path | None) -> tuple["Pairs", "Pairs"]:
    from clearecho.lab.data.pairs import read_pairs

    test = read_pairs(pairs)
    return (read_pairs(training, like=test), test) if training else test.split(0.5, 0)
