"""`study`: a paper's experiments, repeated."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log, needs_extra


class _Request(NamedTuple):
    output: Path
    quick: bool
    force: bool


_request = options.grouped(
    "request",
    _Request,
    click.option("-o", "--output", type=options.NEW_FILE, required=True, metavar="DIR"),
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


def _run(request: _Request, conduct: Callable[[Path], tuple[Any, list[dict[str, Any]]]]) -> None:
    """`conduct` takes a folder for its trials, and gives the report and the rows of results."""
    import msgspec

    from clearecho.lab.executor import workspace
    from clearecho.stream.files import check_output, new_file

    output, _, force = request
    if output.exists() and not output.is_dir():
        raise UserError(f"{output} is not a folder. Name a folder for the report.")
    with needs_extra("lab"):
        import torch  # noqa: F401 (so that its absence shows before any work is done)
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
