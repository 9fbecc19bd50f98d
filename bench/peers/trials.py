"""Runs the systems in turn, and sets their figures side by side."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import psutil

from bench.peers import on_clearecho, on_dora
from bench.peers.ledger import AT_30_HZ, AT_100_HZ, COUNT, DONE, FOLDER, Ledger
from bench.timing import cpu_s, verdict
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import WALABOT

ROUNDS, SWEEPS = 9, 300
FIGURES = ("p50 at 100 Hz, µs", "p99 at 100 Hz, µs", "CPU a frame at 30 Hz, µs", "frames a second")
# Clearecho gathers its chain on one core by itself, so each peer is also tried that way.
ONE_CORE = ["chrt", "--batch", "0", "taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
EZMSG = [sys.executable, "-m", "bench.peers.on_ezmsg"]
SYSTEMS: dict[str, Callable[[Path], list[str]]] = {
    "ezmsg": lambda _: EZMSG,
    "ezmsg, on one core": lambda _: ONE_CORE + EZMSG,
    "dora": on_dora.command,
    "dora, on one core": lambda folder: ONE_CORE + on_dora.command(folder),
    "clearecho": on_clearecho.command,
}


def trial(command: Callable[[Path], list[str]], tones: np.ndarray) -> tuple[float, ...]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        ledger = Ledger(Path(folder))
        np.save(ledger.folder / "tones.npy", tones)
        places = {FOLDER: folder, "XDG_RUNTIME_DIR": folder, "PYTHONPATH": str(Path.cwd())}
        with psutil.Popen(
            command(ledger.folder), env=os.environ | places, stdout=log, stderr=subprocess.STDOUT
        ) as system:

            def wait_for(cell: int, least: int) -> int:
                while ledger.cells[cell] < least:
                    assert system.poll() is None, (log.seek(0), log.read())[1]
                    time.sleep(0.2)
                return ledger.cells[cell]

            wait_for(COUNT, AT_30_HZ.start)
            members = [system, *system.children(recursive=True)]
            (first, before_s), (last, after_s) = (
                (wait_for(COUNT, count), cpu_s(members))
                for count in (AT_30_HZ.start, AT_30_HZ.stop - 10)
            )
            wait_for(DONE, 1)
        sent_s, received_s = ledger.times_s()
    latencies_s, flood_s = (received_s - sent_s)[AT_100_HZ], received_s[AT_30_HZ.stop :]
    flood_s = flood_s[flood_s > flood_s[0] + 1]  # once it has settled
    p50_s, p99_s = np.percentile(latencies_s, (50, 99))
    rate_hz = (len(flood_s) - 1) / (flood_s[-1] - flood_s[0])
    return 1e6 * p50_s, 1e6 * p99_s, 1e6 * (after_s - before_s) / (last - first), rate_hz


def simulated_tones() -> np.ndarray:
    simulator = Simulator(SCENES["tour"], WALABOT)
    return np.array([simulator.sweep(3 + k / 100).tones for k in range(SWEEPS)])


def main() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a namespace of its own"
    tones = simulated_tones()
    rounds = [[trial(command, tones) for command in SYSTEMS.values()] for _ in range(ROUNDS)]
    quartiles = np.percentile(rounds, (25, 50, 75), axis=0)
    print(f"  {'median (quartiles)':<20}", *(f"{figure:>25}" for figure in FIGURES))
    for name, row in zip(SYSTEMS, quartiles.transpose(1, 2, 0), strict=True):
        cells = (f"{middle:,.0f} ({low:,.0f}–{high:,.0f})" for low, middle, high in row)
        print(f"  {name:<20}", *(f"{cell:>25}" for cell in cells))
    peers, ours = quartiles[1, :-1], quartiles[1, -1]
    for k, what in enumerate(("p50", "p99", "CPU")):
        verdict(f"{what} over the best peer's", ours[k] / peers[:, k].min(), at_most=0.5)
    verdict("frames a second over the best peer's", ours[3] / peers[:, 3].max(), at_least=3)


if __name__ == "__main__":
    main()
