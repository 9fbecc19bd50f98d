"""The live line in the terminal, and the figures of a whole run."""

import math
import sys
import time
from collections import Counter

import numpy as np

from clearecho.stream.messages import ANGLES_DEG, Denoised

STALE_S = 1.0
TERMINAL_PERIOD_S, LOG_PERIOD_S = 0.25, 2.0
BINS_PER_E = 200  # latencies are counted in bins 0.5% wide, so memory stays flat
ECHO_LEVEL = 0.5  # a dimmer peak may be noise


class Summary:
    """Rewrites one line on a terminal. Elsewhere it writes a new one every few seconds."""

    def __init__(self) -> None:
        self.last: Denoised | None = None
        self._latencies: Counter[int] = Counter()
        self._count = self._shown_count = 0
        self._shown_s = time.monotonic()
        self._live = None
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True, markup=False, highlight=False, emoji=False)
            self._live = Live("Starting…", console=console, auto_refresh=False, transient=True)

    def add(self, frame: Denoised) -> None:
        self._latencies[round(BINS_PER_E * math.log(max(frame.header.age_s, 1e-9)))] += 1
        if self.last is None:
            self._shown_s = time.monotonic()
        self.last = frame
        self._count += 1

    def latency_ms(self, share: float) -> float | None:
        """The time from source to here within which `share` of the frames came."""
        below = 0
        for bin, count in sorted(self._latencies.items()):
            below += count
            if below >= share * self._count:
                return round(1e3 * math.exp(bin / BINS_PER_E), 4)
        return None

    def show(self) -> None:
        elapsed_s = time.monotonic() - self._shown_s
        if self.last is None or elapsed_s < (TERMINAL_PERIOD_S if self._live else LOG_PERIOD_S):
            return
        line = self._line(self.last, (self._count - self._shown_count) / elapsed_s)
        self._shown_s, self._shown_count = time.monotonic(), self._count
        if self._live:
            self._live.update(line, refresh=True)
        else:
            print(line, file=sys.stderr)

    def _line(self, frame: Denoised, rate_hz: float) -> str:
        header = frame.header
        if header.age_s > STALE_S:
            return f"NO FRAMES for {header.age_s:.0f} s | was {header.label}"
        timing = f"{header.time_s:.1f} s | {rate_hz:.0f} Hz | {self.latency_ms(0.5):.2f} ms"
        return f"{header.label} | {timing} | {_strongest_echo(frame)}"

    def __enter__(self) -> "Summary":
        if self._live:
            self._live.start(refresh=True)
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()


def _strongest_echo(frame: Denoised) -> str:
    if frame.learning:
        return "learning the background"
    if frame.image is None or frame.peak_range_m is None:
        return f"strongest echo at {frame.range_m[frame.range_profile.argmax()]:.2f} m"
    image = frame.image if frame.denoised is None else frame.denoised
    row, column = np.unravel_index(image.argmax(), image.shape)
    if image[row, column] < ECHO_LEVEL:
        return "no echo"
    return (
        f"echo at {frame.peak_range_m[row, column]:.2f} m, "
        f"az {ANGLES_DEG[column]:+.0f}°, el {ANGLES_DEG[row]:+.0f}°"
    )
