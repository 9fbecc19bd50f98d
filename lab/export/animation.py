"""A GIF that plays in the recording's own time. Each picture is written as soon as it is drawn."""

from collections.abc import Iterable, Iterator

from PIL.GifImagePlugin import getdata, getheader

from clearecho.lab.export import Job
from clearecho.lab.export.picture import draw
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Denoised

MAX_LENGTH_S = 600.0
SHORTEST_CS, LONGEST_CS = 6, 200  # that a picture stays; a GIF counts in hundredths of a second


def _timed(frames: Iterable[Denoised]) -> Iterator[tuple[Denoised, int]]:
    """The frames to show, and for how long. Times are rounded, not steps, so nothing drifts."""
    shown, shown_cs, stay_cs = None, 0, SHORTEST_CS
    for frame in frames:
        time_cs = round(100 * frame.header.time_s)
        if shown and time_cs - shown_cs < SHORTEST_CS:
            continue
        if shown:
            stay_cs = min(time_cs - shown_cs, LONGEST_CS)
            yield shown, stay_cs
        shown, shown_cs = frame, time_cs
    if shown:
        yield shown, stay_cs


def write(job: Job) -> str:
    if job.length_s > MAX_LENGTH_S:
        raise UserError(
            f"A GIF holds at most {MAX_LENGTH_S:.0f} s, and this would be {job.length_s:.0f} s. "
            "Choose a part with --start and --end."
        )
    count = 0
    # Pillow's `save` would keep every picture in memory until the last.
    for count, (frame, stay_cs) in enumerate(_timed(frame for frame, _ in job.results), 1):
        picture = draw(frame)
        if count == 1:
            job.file.writelines(getheader(picture, info={"loop": 0, "optimize": False})[0])
        job.file.writelines(getdata(picture, duration=10 * stay_cs))
    job.file.write(b";")  # the trailer
    return f"{count} pictures"
