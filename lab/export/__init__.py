"""A recording's results in forms that other programs read."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import IO, NamedTuple

from clearecho.stream.errors import UserError
from clearecho.stream.messages import Denoised, Tracks
from clearecho.stream.recording.reader import Recording

# Each suffix, and the module whose `write` makes such a file.
FORMATS = {".gif": "animation", ".npz": "arrays", ".csv": "table", ".mcap": "foxglove"}
WITH_TRACKS = {".npz", ".csv"}


class Job(NamedTuple):
    recording: Recording
    length_s: float  # of the part that is exported
    results: Iterable[tuple[Denoised, Tracks]]
    file: IO[bytes]
    scratch: Path


def writer_for(output: Path) -> Callable[[Job], str]:
    """A function that does a job, and says what it has written."""
    module = FORMATS.get(output.suffix.lower())
    if module is None:
        raise UserError(f"The name {output} must end in one of: {', '.join(FORMATS)}.")
    write: Callable[[Job], str] = import_module(f"{__name__}.{module}").write
    return write
