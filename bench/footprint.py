"""The headless chain's memory over 100,000 frames, and its time to the first frame."""

import statistics
import subprocess
import sys
import time

import psutil

from bench.timing import RUN_SIM, verdict
from clearecho.stream import subscribe

FRAMES, ROUNDS = 100_000, 7


def first_frame_s() -> float:
    frames, start = subscribe(bus="bench"), time.monotonic()
    with subprocess.Popen([*RUN_SIM, "--bus", "bench"], stderr=subprocess.DEVNULL) as chain:
        next(frames)
        elapsed_s = time.monotonic() - start
        chain.terminate()
    return elapsed_s


def imports_s() -> float:
    start = time.monotonic()
    subprocess.run([sys.executable, "-c", "import numba, scipy.fft, zmq"], check=True)
    return time.monotonic() - start


def memory_mib() -> list[float]:
    """The PSS of all processes together, after each tenth of the frames."""
    samples: list[float] = []
    command = [*RUN_SIM, "--bus", "bench", "--speed", "max"]
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as chain:
        for frame in subscribe(bus="bench"):
            if frame.header.sequence >= (len(samples) + 1) * FRAMES / 10:
                members = [chain, *chain.children(recursive=True)]
                samples.append(sum(member.memory_full_info().pss for member in members) / 2**20)
            if len(samples) == 10:
                break
        chain.terminate()
    return samples


def run() -> None:
    first_frame_s()  # fills the kernel cache
    rounds = [(first_frame_s(), imports_s()) for _ in range(ROUNDS)]
    ours_s, floor_s = map(statistics.median, zip(*rounds, strict=True))
    print(f"  first frame {ours_s:.2f} s; import numba, scipy.fft, zmq {floor_s:.2f} s")
    verdict("first frame over those imports", ours_s / floor_s, at_most=3)
    samples = memory_mib()
    print("  MiB every 10,000 frames:", *(f"{sample:.1f}" for sample in samples))
    verdict("most PSS, MiB", max(samples), at_most=300)
