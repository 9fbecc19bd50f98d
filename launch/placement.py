"""Keeps a lightly loaded chain on one core.

A frame passes through ten threads in turn, and only one of them has work at a time. Spread over
cores, each hand-over wakes a sleeping core with cold caches. On one core, with no thread
pre-empting the one that woke it, the same frame takes little more than half as long. That holds
only while the core is otherwise free, so late frames give the threads back to the scheduler.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

LATE_FACTOR, LATE_MARGIN_S = 3.0, 1e-3  # late, compared with the quickest frame so far
MAX_LATE_FRAMES = 3
FORGIVEN_PER_FRAME = 0.02
FIRST_RETRY_S, LAST_RETRY_S = 10.0, 600.0


class Placement:
    def __init__(self, pids: Callable[[], Iterable[int]]) -> None:
        self._pids = pids
        self._cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
        # A user who has chosen a scheduling policy keeps it.
        usable = self._cores and os.sched_getscheduler(0) == os.SCHED_OTHER
        self._gather_at_s = 0.0 if usable else float("inf")
        self._retry_s = FIRST_RETRY_S
        self._turn = os.getpid()  # so that several runs start on different cores
        self._quickest_s = float("inf")
        self._late = 0.0
        self.gathered = False

    def observe(self, latency_s: float) -> None:
        """Take note of a frame that has come through the chain."""
        self._quickest_s = min(self._quickest_s, latency_s)
        if not self.gathered:
            if time.monotonic() >= self._gather_at_s:
                self._turn += 1
                self._place({self._cores[self._turn % len(self._cores)]}, os.SCHED_BATCH)
                self.gathered, self._late = True, 0.0
        elif latency_s > LATE_FACTOR * self._quickest_s + LATE_MARGIN_S:
            self._late += 1
            if self._late >= MAX_LATE_FRAMES:
                self.release()
                self._gather_at_s = time.monotonic() + self._retry_s
                self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)
        else:
            self._late = max(0.0, self._late - FORGIVEN_PER_FRAME)

    def release(self) -> None:
        if self.gathered:
            self._place(set(self._cores), os.SCHED_OTHER)
            self.gathered = False

    def _place(self, cores: set[int], policy: int) -> None:
        for pid in self._pids():
            with suppress(OSError):  # it has just ended, or a sandbox forbids this
                for thread in Path(f"/proc/{pid}/task").iterdir():
                    os.sched_setaffinity(int(thread.name), cores)
                    os.sched_setscheduler(int(thread.name), policy, os.sched_param(0))
