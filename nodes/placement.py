"""Keeps the nodes of a lightly loaded chain on one core.

A frame passes through ten threads in turn, and only one of them has work at a time. Spread over
cores, each hand-over wakes a sleeping core with cold caches. On one core, with no thread
pre-empting the one that woke it, the frame is through much sooner. That holds only while the
core is otherwise free, so a node whose frames come late gives itself back to the scheduler.
"""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

LATE_FACTOR, LATE_MARGIN_NS = 3, 1_000_000  # late, compared with the quickest frame so far
MAX_LATE_FRAMES = 3
FORGIVEN_PER_FRAME = 0.02
FIRST_RETRY_NS, LAST_RETRY_NS = 10**10, 6 * 10**11


class Placement:
    def __init__(self, core: int | None) -> None:
        """`core` counts round the cores that we may use. None leaves the node where it is."""
        self._gather_at_ns = math.inf
        # A user who has chosen a scheduling policy keeps it.
        if (
            core is not None
            and sys.platform == "linux"
            and os.sched_getscheduler(0) == os.SCHED_OTHER
        ):
            self._cores = sorted(os.sched_getaffinity(0))
            self._core = self._cores[core % len(self._cores)]
            self._gather_at_ns = 0
        self._retry_ns = FIRST_RETRY_NS
        self._quickest_ns = math.inf
        self._late = 0.0
        self._gathered = False

    def observe(self, delay_ns: int, now_ns: int) -> None:
        """Take note of how long after it was due a frame got here."""
        if delay_ns < self._quickest_ns:
            self._quickest_ns = delay_ns
        if not self._gathered:
            if now_ns >= self._gather_at_ns:
                _place([self._core], os.SCHED_BATCH)
                self._gathered, self._late = True, 0.0
        elif delay_ns > LATE_FACTOR * self._quickest_ns + LATE_MARGIN_NS:
            self._late += 1
            if self._late >= MAX_LATE_FRAMES:
                _place(self._cores, os.SCHED_OTHER)
                self._gathered, self._gather_at_ns = False, now_ns + self._retry_ns
                self._retry_ns = min(2 * self._retry_ns, LAST_RETRY_NS)
        elif self._late > 0:
            self._late -= FORGIVEN_PER_FRAME


def _place(cores: list[int], policy: int) -> None:
    with suppress(OSError):  # a sandbox may forbid it
        for thread in Path("/proc/self/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)
            os.sched_setscheduler(int(thread.name), policy, os.sched_param(0))
