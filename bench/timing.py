"""Timing in interleaved rounds, so that a noisy moment hits every contender alike."""

import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterable, Mapping

import psutil

CLEARECHO = [sys.executable, "-P", "-m", "clearecho.launch"]
RUN_SIM = [*CLEARECHO, "run", "--source", "sim", "--headless"]

Contenders = Mapping[str, Callable[[], object]]


def hot(contenders: Contenders, rounds: int = 15, round_s: float = 0.02) -> dict[str, float]:
    """The median seconds for a call, when called back to back."""
    calls = {}
    for name, function in contenders.items():
        function()
        calls[name] = max(1, int(round_s / timeit.timeit(function, number=1)))
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, function in contenders.items():
            times[name].append(timeit.timeit(function, number=calls[name]) / calls[name])
    return {name: statistics.median(values) for name, values in times.items()}


def paced(
    contenders: Contenders, rate_hz: float = 100, rounds: int = 4, calls: int = 40
) -> dict[str, float]:
    """The median seconds for a call after a frame period's sleep, when caches have cooled."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, function in contenders.items():
            for _ in range(calls):
                time.sleep(1 / rate_hz)
                start = time.perf_counter()
                function()
                times[name].append(time.perf_counter() - start)
    return {name: statistics.median(values) for name, values in times.items()}


def cpu_s(processes: Iterable[psutil.Process]) -> float:
    """Their processor time together, from clocks far finer than psutil's 10 ms."""
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


def show(times_s: Mapping[str, float]) -> None:
    for name, seconds in times_s.items():
        print(f"  {name:<48}{seconds * 1e6:12,.1f} µs")


def verdict(what: str, value: float, *, at_least: float = 0, at_most: float = 0) -> None:
    met = value <= at_most if at_most else value >= at_least
    target = f"≤ {at_most:g}" if at_most else f"≥ {at_least:g}"
    print(f"  {what}: {value:.2f} (target {target}: {'met' if met else 'MISSED'})", flush=True)
