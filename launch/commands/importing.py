"""`import`: other programs' files to a recording."""

from pathlib import Path

import click

from clearecho.hw.importers.settings import ImportSettings
from clearecho.hw.walabot.profiles import PROFILES
from clearecho.launch.commands import options
from clearecho.stream.errors import log


def _arena_option(name: str, values: click.FloatRange, call: str) -> options.Decorator:
    about = f"For GetRawImage frames: as given to {call}."
    return click.option(name, type=values, nargs=2, metavar="MIN MAX", help=about)


_settings = options.grouped(
    "settings",
    ImportSettings,
    click.option(
        "--profile",
        type=click.Choice(list(PROFILES)),
        help="The traces' profile.  [default: told from the time axis, or from the band]",
    ),
    click.option(
        "--pairs",
        metavar="TX-RX,...",
        help="Each trace's antennas, in order. Or sensor or narrow, for that profile's pairs "
        "by rising tx, then rx.",
    ),
    click.option("--axes", metavar="NAMES", help="The array's axes, such as samples,pairs,frames."),
    click.option("--variable", metavar="NAME", help="Which array of a .npz or .mat to read."),
    click.option(
        "--rate",
        "rate_hz",
        type=options.Number(0.001, 100_000),
        metavar="HZ",
        help="The frame rate.  [default: the file's times, or else 10, or 5 for GetRawImage]",
    ),
    _arena_option("--theta-deg", options.Number(-90, 90), "SetArenaTheta"),
    _arena_option("--phi-deg", options.Number(-90, 90), "SetArenaPhi"),
    _arena_option("--range-cm", options.Number(0, 10_000), "SetArenaR"),
)


@click.command("import")
@click.argument(
    "files",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="FILE...",
)
@options.output
@_settings
@options.force
def import_files(
    files: tuple[Path, ...], output: Path, settings: ImportSettings, force: bool
) -> None:
    """Make a recording of saved traces or GetRawImage frames.

    FILE is text (CSV, TSV), .npy, .npz, .mat, or a folder of them. Several files follow one
    another in natural order: frame2 before frame10.
    """
    from clearecho.hw.importers.files import Import, in_natural_order
    from clearecho.stream.files import check_output, new_file
    from clearecho.stream.progress import progress
    from clearecho.stream.recording.writer import RecordingWriter

    paths = in_natural_order(files)
    check_output(output, force=force, inputs=paths)
    frames, count = Import(paths, settings), 0
    with new_file(output, force=force) as file, RecordingWriter(file) as writer:
        for frame in progress(frames, "Importing", frames.count_hint):
            writer.write(frame)
            count += 1
    span = f", from {paths[0].name} to {paths[-1].name}," * (len(paths) > 1)
    log.info(
        "Wrote %d frame%s of %s%s to %s.", count, "s" * (count > 1), frames.reader, span, output
    )
