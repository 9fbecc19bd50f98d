"""`info` and `repair`."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from clearecho.launch.commands import options
from clearecho.stream.errors import log

if TYPE_CHECKING:
    from clearecho.stream.recording.survey import Survey

MAX_LINES = 20  # of each kind; --json has all


@click.command()
@click.argument("recording", type=options.RECORDING, metavar="REC")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def info(recording: Path, as_json: bool) -> None:
    """Describe a recording: what it holds, its gaps, and any damage."""
    from clearecho.stream.recording.reader import open_recording
    from clearecho.stream.recording.survey import survey

    found = survey(open_recording(recording))
    if as_json:
        click.echo(msgspec.json.encode(found))
        return
    rate = f" at {(found.frames - 1) / found.duration_s:.1f} Hz" if found.duration_s else ""
    start = datetime.fromtimestamp(found.start_wall_ns / 1e9).astimezone()
    rows = [
        ("sensor", f"{found.sensor!r}, {found.origin.upper()}"),
        ("holds", found.contents + ", calibrated" * found.calibrated),
        ("start", f"{start:%Y-%m-%d %H:%M:%S %z}"),
        ("frames", f"{found.frames:,} in {found.duration_s:.1f} s{rate}"),
        ("size", f"{found.bytes / 1e6:,.1f} MB in {found.files} file{'s' * (found.files > 1)}"),
        *(
            ("change", f"at {change.time_s:.1f} s: {msgspec.json.encode(change.controls).decode()}")
            for change in found.changes[:MAX_LINES]
        ),
        *(("lost", loss) for loss in list(_losses(found)) or ["nothing"]),
    ]
    for name, text in rows:
        click.echo(f"{name:<8}{text}")


@click.command()
@click.argument("recording", type=options.RECORDING, metavar="REC")
@options.output
@options.force
def repair(recording: Path, output: Path, force: bool) -> None:
    """Copy every whole frame of a cut or damaged recording into one sound file."""
    from clearecho.stream.files import check_output, new_file
    from clearecho.stream.recording.reader import open_recording
    from clearecho.stream.recording.survey import survey
    from clearecho.stream.recording.writer import RecordingWriter

    opened = open_recording(recording)
    check_output(output, force=force, inputs=opened.files)
    with new_file(output, force=force) as file, RecordingWriter(file) as writer:
        found = survey(opened, writer)
    for loss in _losses(found):
        log.warning("Lost: %s.", loss)
    log.info("Wrote %d frames to %s.", found.frames, output)


def _losses(found: "Survey") -> Iterator[str]:
    yield from found.damage[:MAX_LINES]
    for gap in found.gaps[:MAX_LINES]:
        what = f"{gap.frames} frames" + " or more, as the source restarted," * gap.restart
        yield f"{what} between {gap.after_s:.2f} and {gap.until_s:.2f} s"
    if max(len(found.gaps), len(found.damage)) > MAX_LINES:
        total = sum(gap.frames for gap in found.gaps)
        yield f"and more: in all, {total} frames in {len(found.gaps)} gaps"
    if found.malformed:
        yield f"{found.malformed} malformed messages"
