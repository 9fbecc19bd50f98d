"""Opening and seeking in a small recording and in one of 5 GB, and the speed of a whole pass."""

import statistics
import tempfile
import time
from pathlib import Path

from bench.imaging import TONES
from bench.timing import show
from clearecho.stream import open_recording
from clearecho.stream.arrays import WALABOT
from clearecho.stream.messages import Raw, Stamper
from clearecho.stream.recording.survey import survey
from clearecho.stream.recording.writer import RecordingWriter

FRAMES = {"50 MB": 1_100, "5 GB": 112_000}


def open_and_seek_s(path: Path, share: float) -> float:
    start = time.perf_counter()
    recording = open_recording(path)
    frames = recording.play(share * recording.duration_s)
    next(frame for frame in frames if not frame.header.preroll)
    return time.perf_counter() - start


def run() -> None:
    for size, count in FRAMES.items():
        with tempfile.TemporaryDirectory() as folder:
            path, stamper = Path(folder, "bench.mcap"), Stamper("bench", "simulated")
            with path.open("wb") as file, RecordingWriter(file) as writer:
                for index in range(count):
                    writer.write(Raw(header=stamper.stamp(index / 30), array=WALABOT, tones=TONES))
            seeks = [open_and_seek_s(path, share / 100) for share in range(70, 100, 3)]
            start = time.perf_counter()
            survey(open_recording(path))
            reading_s = (time.perf_counter() - start) / count
            show({f"{size}: open and seek": statistics.median(seeks), "  info, a frame": reading_s})
