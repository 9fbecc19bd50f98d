"""`export`: a recording's results, for other programs."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log
from clearecho.stream.imaging.settings import ImagingSettings


@click.command()
@click.argument("path", type=options.RECORDING, metavar="REC")
@options.output
@options.start
@click.option("--end", "end_s", type=options.SECONDS, metavar="SECONDS", help="[default: the end]")
@options.imaging
@options.model
@options.force
def export(
    path: Path,
    output: Path,
    start_s: float,
    end_s: float | None,
    imaging: ImagingSettings,
    model: str | None,
    force: bool,
) -> None:
    """Write a recording's results, in the form that the output's name asks for.

    \b
    .gif   the image beside its denoised version
    .npz   arrays, as from `clearecho process`
    .csv   the tracks
    .mcap  images for Foxglove
    """
    from clearecho.lab.export import WITH_TRACKS, Job, writer_for
    from clearecho.stream.files import check_output, new_file
    from clearecho.stream.progress import progress
    from clearecho.stream.recording.reader import open_recording

    write, recording = writer_for(output), open_recording(path)
    inputs = (*recording.files, imaging.background, Path(model) if model else None)
    check_output(output, force=force, inputs=inputs)
    if path.is_dir() and output.parent.samefile(path) and output.suffix == ".mcap":
        raise UserError(f"In {path}, {output.name} would pass for a segment. Put it elsewhere.")
    duration_s, end_s = recording.duration_s, math.inf if end_s is None else end_s
    if end_s <= start_s:
        raise UserError("--end must be later than --start.")
    nothing = UserError(f"{path} has no frame in that span of time. It lasts {duration_s:.2f} s.")
    if start_s > duration_s:
        raise nothing
    length_s, controls = min(end_s, duration_s) - start_s, options.overrides(imaging, model)

    def results() -> Iterator[Any]:
        from clearecho.lab.process import run_chain

        last, track = None, output.suffix.lower() in WITH_TRACKS
        for result in run_chain(recording, imaging, model, controls, start_s, track=track):
            if result[0].header.time_s >= end_s:
                break
            yield (last := result)
        if last is None:
            raise nothing

    total = math.ceil(recording.count_hint() * (length_s / duration_s if duration_s else 1))
    with new_file(output, force=force) as file:
        shown = progress(results(), "Exporting", total)
        written = write(Job(recording, length_s, shown, file, output.parent))
    log.info("Wrote %s to %s.", written, output)
