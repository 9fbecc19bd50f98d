"""`process`: a recording to arrays."""

from pathlib import Path

import click

from clearecho.launch.commands import options
from clearecho.stream.errors import log
from clearecho.stream.imaging.settings import ImagingSettings


@click.command()
@click.argument("recording", type=options.RECORDING, metavar="REC")
@options.output
@options.imaging
@options.model
@options.force
def process(
    recording: Path, output: Path, imaging: ImagingSettings, model: str | None, force: bool
) -> None:
    """Image and denoise a recording, into a .npz with a row for each frame."""
    from clearecho.stream.files import check_output, new_file

    inputs = (recording, imaging.background, Path(model) if model else None)
    check_output(output, force=force, inputs=inputs)

    from clearecho.lab.process import process_recording

    with new_file(output, force=force) as file:
        count = process_recording(
            recording,
            file,
            imaging,
            model,
            options.overrides(imaging, model),
            scratch=output.parent,
        )
    log.info("Wrote %d frames to %s.", count, output)
