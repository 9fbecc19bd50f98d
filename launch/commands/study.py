"""`study`: a paper's experiments, repeated."""

from pathlib import Path

import click

from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log, needs_extra


@click.group()
def study() -> None:
    """Repeat a paper's experiments, and write a report."""


@study.command()
@click.option("-o", "--output", type=options.NEW_FILE, required=True, metavar="DIR")
@click.option("--quick", is_flag=True, help="Fewer points and seeds.")
@options.force
def frontal(output: Path, quick: bool, force: bool) -> None:
    """The StackedSDAE paper's Figures 15 and 16 and Table I, on simulated frontal images."""
    import msgspec

    from clearecho.stream.files import check_output, new_file

    if output.exists() and not output.is_dir():
        raise UserError(f"{output} is not a folder. Name a folder for the report.")
    with needs_extra("lab"):
        import torch  # noqa: F401 (so that its absence shows before any work is done)

        from clearecho.lab.studies.frontal import FULL, QUICK
        from clearecho.lab.studies.frontal_report import frontal_study
    output.mkdir(parents=True, exist_ok=True)
    paths = output / "report.html", output / "results.json"
    for path in paths:
        check_output(path, force=force)
    report, rows = frontal_study(QUICK if quick else FULL)
    contents = report.html(), msgspec.json.format(msgspec.json.encode(rows))
    for path, content in zip(paths, contents, strict=True):
        with new_file(path, force=force) as file:
            file.write(content)
    log.info("Wrote %s and %s.", *paths)
