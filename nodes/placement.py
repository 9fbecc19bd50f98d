"""Tells the scheduler what suits a node's load.

A frame passes through four processes in turn, and only one of them has work at a time. Spread over
cores, each hand-over wakes a sleeping core with cold caches. On one core, with no process
pre-empting the one that woke it, the frame is through much sooner. That holds only while the
core is otherwise free, so a node whose frames come late gives itself back to the scheduler.

In a flood it needs every core. But again none should pre-empt another: then each wakes to many
frames rather than one.
"""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

LATE_FACTOR, LATE_MARGIN_NS = 3, 1_000_000  # late, compared with the quickest frame so far
MAX_LATE_FRAMES = 3
FORGIVEN_PER_FRAME = 0.02
FIRST_RETRY_NS, LAST_RETRY_NS = 10**10, 6 * 10**11
FLOOD_HZ = 1500

_Mode = Literal["spread", "gathered", "flooded"]


class Placement:
    def __init__(self, core: int | None) -> None:
        """`core` counts round the cores that we may use. With None the node is never gathered."""
        # A user who has chosen a scheduling policy keeps it.
        self._ours = sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER
        self._cores = sorted(os.sched_getaffinity(0)) if self._ours else [0]
        self._core = self._cores[(core or 0) % len(self._cores)]
        self._gather_at_ns = math.inf if core is None else 0
        self._retry_ns = FIRST_RETRY_NS
        self._quickest_ns = math.inf
        self._late = 0.0
        self._mode: _Mode = "spread"

    def observe(self, delay_ns: int, now_ns: int) -> None:
        """Take note of how long after it was due a frame got here."""
        if delay_ns < self._quickest_ns:
            self._quickest_ns = delay_ns
        if self._mode != "gathered":
            if now_ns >= self._gather_at_ns and self._mode == "spread":
                self._place("gathered")
        elif delay_ns > LATE_FACTOR * self._quickest_ns + LATE_MARGIN_NS:
            self._late += 1
            if self._late >= MAX_LATE_FRAMES:
                self._place("spread")
                self._gather_at_ns = now_ns + self._retry_ns
                self._retry_ns = min(2 * self._retry_ns, LAST_RETRY_NS)
        elif self._late > 0:
            self._late -= FORGIVEN_PER_FRAME

    def observe_rate(self, rate_hz: float) -> None:
        if (rate_hz > FLOOD_HZ) != (self._mode == "flooded"):
            self._place("flooded" if rate_hz > FLOOD_HZ else "spread")

    def _place(self, mode: _Mode) -> None:
        self._mode, self._late = mode, 0.0
        if not self._ours:
            return
        cores = [self._core] if mode == "gathered" else self._cores
        policy = os.SCHED_OTHER if mode == "spread" else os.SCHED_BATCH
        with suppress(OSError):  # a sandbox may forbid it
            for thread in Path("/proc/self/task").iterdir():
                os.sched_setaffinity(int(thread.name), cores)
                os.sched_setscheduler(int(thread.name), policy, os.sched_param(0))
