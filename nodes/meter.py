"""A node's rate and latency, in memory that does not grow."""

import math
from collections import Counter, deque

from clearecho.nodes.protocol import Report
from clearecho.stream.messages import Header

BINS_PER_E = 200  # a whole run's latencies are counted in bins 0.5% wide
RECENT_FRAMES = 200
RECENT_REPORTS = 5
LEAST_SPAN_NS = 100_000_000  # a briefer burst is no rate


class Meter:
    def __init__(self) -> None:
        self.last: Header | None = None
        self._count = self._last_ns = self._period_ns = 0
        self._new_ns: list[int] = []
        self._recent_ns: deque[int] = deque(maxlen=RECENT_FRAMES)
        self._bins: Counter[int] = Counter()
        self._counts: deque[tuple[int, int]] = deque(maxlen=RECENT_REPORTS)

    def add(self, header: Header, now_ns: int) -> None:
        """On every frame's path, so the sums are left to `fill`."""
        self._period_ns = now_ns - self._last_ns if self.last else 0
        self.last, self._last_ns = header, now_ns
        self._count += 1
        if header.timed:
            self._new_ns.append(now_ns - header.monotonic_ns)

    @property
    def latest_rate_hz(self) -> float:
        """Between the last two reports."""
        if len(self._counts) < 2:
            return 0.0
        (then_ns, count_then), (now_ns, count) = self._counts[-2], self._counts[-1]
        return 1e9 * (count - count_then) / max(now_ns - then_ns, LEAST_SPAN_NS)

    def fill(self, report: Report, now_ns: int) -> None:
        if self.last is None:
            return
        self._bins.update(round(BINS_PER_E * math.log(max(ns, 1))) for ns in self._new_ns)
        self._recent_ns.extend(self._new_ns)
        self._new_ns.clear()
        self._counts.append((now_ns, self._count))
        then_ns, count_then = self._counts[0]
        report.rate_hz = 1e9 * (self._count - count_then) / max(now_ns - then_ns, 1)
        report.source, report.label = self.last.source, self.last.label
        report.frame_ns, report.period_s = self._last_ns, self._period_ns / 1e9
        report.latency_ms = None
        if self.last.timed:
            recent = sorted(self._recent_ns)
            report.latency_ms = (
                recent[len(recent) // 2] / 1e6,
                recent[len(recent) * 99 // 100] / 1e6,
            )

    def total_ms(self) -> tuple[float, float] | None:
        """The p50 and p99 of every frame so far."""
        return (self._quantile_ms(0.5), self._quantile_ms(0.99)) if self._bins else None

    def _quantile_ms(self, share: float) -> float:
        left = share * self._bins.total()
        for bin in sorted(self._bins):
            left -= self._bins[bin]
            if left <= 0:
                break
        return round(math.exp(bin / BINS_PER_E) / 1e6, 4)
