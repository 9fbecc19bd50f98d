"""`study`: a paper's experiments, repeated."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from clearecho.launch.commands import learn, options
from clearecho.stream.errors import UserError, log, needs_extra, require_extra
from clearecho.stream.imaging.settings import ImagingSettings


class _Request(NamedTuple):
    output: Path
    quick: bool
    force: bool


_request = options.grouped(
    "request",
    _Request,
    click.option(
        "-o",
        "--output",
        type=options.NEW_FILE,
        required=True,
        metavar="DIR",
        help="The folder to write.",
    ),
    click.option("--quick", is_flag=True, help="Fewer points, and less data."),
    options.force,
)


@click.group()
def study() -> None:
    """Repeat a paper's experiments, and write a report. One that was interrupted resumes."""


@study.command()
@_request
@options.executor
def frontal(request: _Request, executor: "options.Executor") -> None:
    """The StackedSDAE paper's Figures 15 and 16 and Table I, on simulated frontal images."""
    with needs_extra("lab"):
        from clearecho.lab.studies.frontal import FULL, QUICK
        from clearecho.lab.studies.frontal_report import frontal_study
    _run(request, lambda work: frontal_study(QUICK if request.quick else FULL, executor, work))


@study.command()
@_request
@options.executor
def walls(request: _Request, executor: "options.Executor") -> None:
    """The same paper's Figures 3–13 and 17 and Table II: a simulated walk around a corner."""
    with needs_extra("lab"):
        from clearecho.lab.studies.walls import FULL, QUICK
        from clearecho.lab.studies.walls_report import walls_study
    _run(request, lambda work: walls_study(QUICK if request.quick else FULL, executor, work))


@study.command("natural-noise")
@click.argument("sources", type=options.RECORDING, nargs=-1, metavar="[REC|FILE.npz]...")
@_request
@learn.site
@options.imaging
@options.executor
def natural_noise(
    sources: tuple[Path, ...],
    request: _Request,
    site: learn.SiteRequest,
    imaging: ImagingSettings,
    executor: "options.Executor",
) -> None:
    """Tang et al.'s Tables III–V, on your site's idle time or else on simulated interference."""
    with needs_extra("lab"):
        from clearecho.lab.noise.interference import interfered_room
        from clearecho.lab.studies.natural_noise import FULL, QUICK
        from clearecho.lab.studies.natural_noise_report import natural_noise_study
    if not sources:
        options.refuse({*site._fields, *imaging.__struct_fields__}, "needs a recording.")
    plan, names = QUICK if request.quick else FULL, [path.name for path in sources]

    def conduct(work: Path) -> tuple[Any, list[dict[str, Any]]]:
        idle = site.idle(sources, imaging) if sources else interfered_room()
        return natural_noise_study(idle, names, plan, executor, work)

    _run(request, conduct)


def _run(request: _Request, conduct: Callable[[Path], tuple[Any, list[dict[str, Any]]]]) -> None:
    """`conduct` takes a folder for its trials, and gives the report and the rows of results."""
    import msgspec

    from clearecho.lab.executor import workspace
    from clearecho.stream.files import check_output, new_file

    output, _, force = request
    if output.exists() and not output.is_dir():
        raise UserError(f"{output} is not a folder. Name a folder for the report.")
    require_extra("lab", "torch")
    output.mkdir(parents=True, exist_ok=True)
    paths = output / "report.html", output / "results.json"
    for path in paths:
        check_output(path, force=force)
    with workspace(output / "trials") as work:
        report, rows = conduct(work)
        contents = report.html(), msgspec.json.format(msgspec.json.encode(rows))
        for path, content in zip(paths, contents, strict=True):
            with new_file(path, force=force) as file:
                file.write(content)
    log.info("Wrote %s and %s.", *paths)
