"""One trial's schedule and its record, in a file that all its processes map.

Every system gets the same frames at the same times, and is timed by the same two lines.
"""

import mmap
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

FOLDER = "CLEARECHO_TRIAL"  # the environment variable that says where the trial's files are
AT_100_HZ, AT_30_HZ = range(120, 720), range(720, 810)  # the frames before are to warm up
FLOOD_S, MOST_FRAMES = 2.5, 100_000
# In a flood, the source stays at most this far ahead of the subscriber. That is within every
# system's queues, so each may use its fastest transport and still lose nothing.
IN_FLIGHT = 128
COUNT, DONE, SENT_NS, RECEIVED_NS = 0, 1, 2, 2 + MOST_FRAMES


class Ledger:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ[FOLDER])
        with (self.folder / "ledger").open("a+b") as file:
            file.truncate(8 * (RECEIVED_NS + MOST_FRAMES))
            self.cells = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")

    def schedule(self) -> Iterator[tuple[float, np.ndarray | None]]:
        """When to wake, on the monotonic clock, and the tones to send then, if any."""
        sweeps = list(np.load(self.folder / "tones.npy"))
        due_s = time.monotonic() + 1.0  # time for the peers' links to form
        for index in range(AT_30_HZ.stop):
            due_s += 1 / (30 if index in AT_30_HZ else 100)
            yield due_s, sweeps[index % len(sweeps)]
        while time.monotonic() < due_s + FLOOD_S and index < MOST_FRAMES - 1:
            if index - self.cells[COUNT] < IN_FLIGHT:
                index += 1
                yield 0.0, sweeps[index % len(sweeps)]
            else:
                yield time.monotonic() + 0.001, None
        yield time.monotonic() + 0.5, None
        self.cells[DONE] = 1

    def sent(self, index: int) -> None:
        self.cells[SENT_NS + index] = time.monotonic_ns()

    def received(self, index: int, denoised: np.ndarray) -> None:
        self.cells[RECEIVED_NS + index] = time.monotonic_ns()
        self.cells[COUNT] = index + 1
        assert denoised.shape == (31, 31)

    def times_s(self) -> np.ndarray:
        """When each frame was sent, and when it was received. A lost frame is an error."""
        times_ns = np.array(self.cells[SENT_NS:]).reshape(2, -1)
        times_ns = times_ns[:, times_ns[0] > 0]
        assert times_ns.all(), f"{np.sum(times_ns == 0)} frames were lost"
        return times_ns / 1e9
