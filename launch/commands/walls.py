"""`walls`: training pairs for a floor plan."""

from pathlib import Path
from typing import Literal

import click

from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log, needs_extra

MAX_PAIRS = 1_000_000  # which is about all that `train` reads


@click.command()
@click.argument("plan", metavar="PLAN.toml|t-corridor|through-wall")
@options.output
@click.option(
    "--signature",
    "kind",
    type=click.Choice(["doppler", "range"]),
    default="doppler",
    help="Spectrograms or range profiles.",
)
@click.option(
    "--carrier",
    type=options.Number(2e9, 1e11),
    default="2.4e9",
    metavar="HZ",
    help="The middle of the band.",
)
@click.option(
    "--conductivity",
    type=options.Number(0, 1e8),
    multiple=True,
    metavar="S_PER_M",
    help="Instead of the plan's. Repeat it to mix several.",
)
@click.option(
    "--snr",
    type=options.Number(-40, 100),
    nargs=2,
    default=(0, 30),
    metavar="LOW HIGH",
    help="In dB. Each recording draws its own.",
)
@click.option(
    "--walks",
    type=click.IntRange(0),
    metavar="N",
    help="Random walks, of eight pictures each.  [default: 600, or none with --motion]",
)
@click.option("--motion", type=options.FILE, multiple=True, help="A BVH file. May be repeated.")
@click.option("--height", type=options.Number(0.5, 2.5), default=1.75, help="Of its actor, in m.")
@click.option(
    "--up",
    type=click.Choice([sign + axis for axis in "xyz" for sign in "+-"]),
    help="In the BVH files.  [default: found from the motion]",
)
@click.option(
    "--motion-rate", type=options.Number(10, 1000), metavar="HZ", help="If theirs is off."
)
@click.option(
    "--realisations", type=click.IntRange(1, 100), default=1, help="Of the walls, for each motion."
)
@click.option(
    "--cells-per-wavelength",
    "cells",
    type=options.Number(10, 200),
    default=10.0,
    help="In air, at the top of the band.",
)
@options.seed
@click.option("--preview", type=options.NEW_FILE, help="A .png of the plan, field and examples.")
@options.executor
@options.force
def walls(
    plan: str,
    output: Path,
    kind: Literal["doppler", "range"],
    carrier: float,
    conductivity: tuple[float, ...],
    snr: tuple[float, float],
    walks: int | None,
    motion: tuple[Path, ...],
    height: float,
    up: str | None,
    motion_rate: float | None,
    realisations: int,
    cells: float,
    seed: int,
    preview: Path | None,
    executor: "options.Executor",
    force: bool,
) -> None:
    """Simulate people among your own walls, as pairs of signatures for `train`."""
    from clearecho.stream.files import check_output, new_file

    for path in filter(None, (output, preview)):
        check_output(path, force=force, inputs=(Path(plan), *motion))
    if preview and preview.resolve() == output.resolve():
        raise UserError("Give --preview another name than the output's.")
    if not motion:
        options.refuse(["height", "up", "motion_rate"], "needs --motion.")
    with needs_extra("lab"):
        from clearecho.lab.executor import workspace
        from clearecho.lab.walls import dataset, fields, mocap, people
        from clearecho.lab.walls.pictures import PICTURE_S, Radar
        from clearecho.lab.walls.plan import read_plan
        from clearecho.lab.walls.preview import preview_figure
        from clearecho.lab.walls.solver import Problem

    floor, radar = read_plan(plan), Radar(kind, carrier)
    motions = [mocap.read_motion(p, floor, mocap.Capture(height, up, motion_rate)) for p in motion]
    walks = 600 * (not motions) if walks is None else walks
    plans = [floor.with_conductivity(each) for each in conductivity] or [floor]
    pictures = 8 * walks + sum(int(each.duration_s / PICTURE_S) for each in motions)
    if not 0 < (count := pictures * realisations * len(plans)) <= MAX_PAIRS:
        raise UserError(f"That makes {count:,} pairs. Ask for between 1 and {MAX_PAIRS:,}.")
    patch = people.patch(floor, motions)
    problems = [
        Problem(plan=each, source=radar.source, patch=patch, cells_per_wavelength=cells, seed=seed)
        for each in plans
    ]
    solved = tuple(fields.random_walls(problems, executor))
    shoot = dataset.Shoot(radar, solved, realisations, (min(snr), max(snr)), seed)
    if preview:
        with new_file(preview, force=force) as file:
            example = motions[0] if motions else people.plain_walk(floor)
            preview_figure(shoot, example).savefig(file, format="png", dpi=110)
    with workspace(output) as scratch, new_file(output, force=force) as file:
        count = dataset.write_pairs(file, shoot, walks, motions, executor, scratch)
    log.info("Wrote %d simulated pairs to %s.", count, output)
