"""`process`: recordings to arrays."""

from pathlib import Path

import click

from clearecho.launch.commands import options
from clearecho.stream.errors import UserError, log
from clearecho.stream.imaging.settings import ImagingSettings


@click.command()
@click.argument("recordings", type=options.RECORDING, nargs=-1, required=True, metavar="REC...")
@click.option(
    "-o",
    "--output",
    type=options.NEW_FILE,
    required=True,
    help="The file to write; for several recordings, a folder.",
)
@options.imaging
@options.model
@options.executor
@options.force
def process(
    recordings: tuple[Path, ...],
    output: Path,
    imaging: ImagingSettings,
    model: str | None,
    executor: "options.Executor",
    force: bool,
) -> None:
    """Image and denoise each recording, into a .npz with a row for each frame."""
    from clearecho.stream.files import check_output, new_file

    inputs = (*recordings, imaging.background, Path(model) if model else None)
    controls = options.overrides(imaging, model)
    if len(recordings) == 1 and not executor.scheduler:
        check_output(output, force=force, inputs=inputs)

        from clearecho.lab.process import process_recording

        with new_file(output, force=force) as file:
            count = process_recording(
                recordings[0], file, imaging, model, controls, scratch=output.parent
            )
        log.info("Wrote %d frames to %s.", count, output)
        return

    outputs = {output: recordings[0]}
    if len(recordings) > 1:
        outputs = {output / f"{path.resolve().stem}.npz": path for path in recordings}
        if len(outputs) < len(recordings):
            raise UserError("Two recordings have one name, and so would their outputs. Rename one.")
        if output.suffix.lower() == ".npz" or output.is_file():
            raise UserError(f"Several recordings need a folder as their output, not {output}.")
        output.mkdir(exist_ok=True)
    for path in outputs:
        check_output(path, force=force, inputs=inputs)

    from clearecho.lab.process import process_many

    process_many(outputs, imaging, model, controls, executor, force=force)
    log.info("Wrote %s.", output)
