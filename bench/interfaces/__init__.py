"""Each command and Python call on a usual input and on ten times as much, against its floor.

The ratio is of what the larger input adds, so that start-up does not hide it. Start-up has rows
of its own. Files are in the page cache.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from bench import imaging
from bench.capture import standin
from bench.interfaces import set_up_jobs
from bench.interfaces.jobs import JOBS, Job, recording
from bench.timing import CLEARECHO, RUN_SIM, cpu_s, hot, verdict
from clearecho.stream import subscribe
from clearecho.stream.arrays import WALABOT

ROUNDS, SCALES, IDLE_S = 2, (1, 10), 10.0
# The command, made to end with its status, which has its peak memory.
TELLING = """import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
from clearecho.launch.cli import main
main()"""


def timed(work: str | Callable[[], object]) -> tuple[float, float]:
    """The seconds that a command or a call takes, and a command's peak memory in MiB."""
    start_s = time.perf_counter()
    if callable(work):
        work()
        return time.perf_counter() - start_s, 0.0
    command = [sys.executable, "-P", "-c", TELLING, *work.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return time.perf_counter() - start_s, int(re.findall(r"VmHWM:\s*(\d+)", done.stderr)[0]) / 1024


def compare(name: str, make: Callable[[int], Job]) -> tuple[float, float]:
    """Print a job's row. Returns its time over its floor, and the larger's whole time an item."""
    figures = []
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            job = make(scale)
            rounds = [(*timed(job.work), timed(job.floor)[0]) for _ in range(ROUNDS)]
        figures.append((*np.min(rounds, axis=0), job.items))
    (small_s, small_mib, *_), (large_s, large_mib, *_) = figures
    added_s, _, floor_s, items = np.subtract(*figures[::-1])
    memory = f"{small_mib:5.0f} {large_mib:5.0f}" if small_mib else ""
    print(
        f"  {name:<34}{small_s:7.2f}{large_s:7.2f}{1e6 * added_s / items:9.2f}"
        f"{1e6 * floor_s / items:9.2f}{added_s / floor_s:7.2f} {memory}",
        flush=True,
    )
    return added_s / floor_s, large_s / job.items


def against_imports(name: str, work: str | Callable[[], object], modules: str) -> None:
    floor = partial(subprocess.run, [sys.executable, "-c", f"import {modules}"], check=True)
    rounds = [(timed(work)[0], timed(floor)[0]) for _ in range(7)]
    ours_s, floor_s = map(statistics.median, zip(*rounds, strict=True))
    print(f"  {name:<34}{ours_s:7.2f} s: {ours_s / floor_s:.1f}× the import of {modules}")


def start_up() -> None:
    with psutil.Popen([*RUN_SIM, "--bus", "bench"], stderr=subprocess.DEVNULL) as chain:
        next(subscribe(bus="bench"))
        for command in ("--help", "status --bus bench", "control --bus bench relearn", "keys list"):
            against_imports(command, command, "click, msgspec, zmq")
        chain.terminate()
    with tempfile.TemporaryDirectory() as folder:
        standin.StandIn(Path(folder), "1.2", standin.build(Path(folder), "1.2"))
        # With no device on USB it exits with 1, after all its checks.
        doctor = partial(
            subprocess.run, [*CLEARECHO, "doctor", "--sdk", folder], capture_output=True
        )
        assert b"ok       model" in doctor().stdout
        against_imports("doctor, on the stand-in SDK", doctor, "numba")


def idle_share() -> float:
    """Of one core, for a whole chain with a tracker, while its replay is paused."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        recording(WALABOT, 300)
        replay = "replay in.mcap --loop --headless --track --bus bench"
        with psutil.Popen([*CLEARECHO, *replay.split()], stderr=subprocess.DEVNULL) as chain:
            next(subscribe(bus="bench"))
            timed("control --bus bench pause")
            members = [chain, *chain.children()]
            before_s = cpu_s(members)
            time.sleep(IDLE_S)
            used_s = cpu_s(members) - before_s
            chain.terminate()
    return used_s / IDLE_S


def run() -> None:
    print(f"  {'':<34}  usual    10×  µs each    floor  ratio MiB, usual and 10×")
    cube = imaging.as_cube(imaging.TONES)
    fftn_s = hot({"fftn": lambda: imaging.padded_fftn(cube)})["fftn"]
    results = {name: compare(name, make) for name, make in (JOBS | set_up_jobs.JOBS).items()}
    ratios = {name: ratio for name, (ratio, _) in results.items()}
    verdict(
        "`process`, times as fast as fftn", fftn_s / results["process, Walabot"][1], at_least=10
    )
    batches = [ratio for name, ratio in ratios.items() if name.startswith("Model.denoise")]
    verdict("a batch over one BLAS product a layer, at worst", max(batches), at_most=1)
    verdict(
        f"the worst over its floor, {max(ratios, key=ratios.get)}", max(ratios.values()), at_most=3
    )
    start_up()
    verdict("an idle chain, % of a core", 100 * idle_share(), at_most=1)
