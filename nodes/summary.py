"""The end of the chain, in the terminal or in a log. It also measures the whole latency."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from clearecho.nodes.loop import Node
from clearecho.nodes.protocol import Report
from clearecho.nodes.settings import Summary
from clearecho.stream.control import DISPLAY_GRACE_S, is_stale
from clearecho.stream.messages import ANGLES_DEG, Denoised, Signature

TERMINAL_PERIOD_S, LOG_PERIOD_S, LAST_LOG_PERIOD_S = 0.25, 2.0, 60.0
ECHO_LEVEL = 0.5  # a dimmer peak may be noise


def run(_: Summary, node: Node) -> None:
    on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    period_s = TERMINAL_PERIOD_S if on_terminal else LOG_PERIOD_S
    last: Denoised | Signature | None = None
    shown_s = first_s = time.monotonic()
    with _display(on_terminal) as show:
        for frame in node.frames(idle=True):
            if frame is not None and not frame.header.preroll:
                shown_s, last = shown_s if last else time.monotonic(), frame
            if last and time.monotonic() - shown_s >= period_s:
                shown_s = time.monotonic()
                stale = is_stale(last.header.age_s, DISPLAY_GRACE_S, node.report.period_s)
                show(_line(last, node.report, stale), last, stale)
                if not on_terminal and shown_s - first_s > LAST_LOG_PERIOD_S:
                    period_s = LAST_LOG_PERIOD_S  # a log of months must stay small


@contextmanager
def _display(on_terminal: bool) -> Iterator[Callable[[str, Denoised | Signature, bool], None]]:
    if not on_terminal:
        yield lambda line, *_: print(line, file=sys.stderr)
        return
    from clearecho.nodes.terminal import Terminal

    terminal = Terminal()
    try:
        yield terminal.show
    finally:
        terminal.clear()


def _line(frame: Denoised | Signature, report: Report, stale: bool) -> str:
    header = frame.header
    if stale:
        return f"NO FRAMES for {header.age_s:.0f} s | was {header.label}"
    latency = [f"{report.latency_ms[0]:.2f} ms"] if report.latency_ms else []
    timing = [f"{header.time_s:.1f} s", f"{report.rate_hz:.0f} Hz", *latency]
    return " | ".join([header.label, *timing, _strongest_echo(frame)])


def _strongest_echo(frame: Denoised | Signature) -> str:
    if isinstance(frame, Signature):
        newest = (frame.image if frame.denoised is None else frame.denoised)[:, -1]
        unit = "Hz" if frame.axes.kind == "doppler" else "m"
        return f"strongest echo at {frame.rows[newest.argmax()]:.2f} {unit}"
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
