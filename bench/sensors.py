"""How many 30 Hz sensors this machine holds, each with its own simulator, imager and denoiser."""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from bench.timing import CLEARECHO, verdict
from clearecho.stream.bus.requests import NoAnswerError, request
from clearecho.stream.control import GetStatus, Status

BUS, PERIOD_MS = "sensors", 1000 / 30
WINDOW_S, WINDOWS = 7.0, 3  # a node's status covers its last 200 frames
COUNTS = (16, 32, 48)
CHAIN = """
nodes.s{k} = {{type = "sim", seed = {k}}}
nodes.i{k} = {{type = "imager", input = "s{k}"}}
nodes.d{k} = {{type = "denoiser", input = "i{k}"}}
"""


def status() -> Status:
    return request(GetStatus(), bus=BUS, timeout_s=10)


def holds(count: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        launch = Path(folder, "many.toml")
        launch.write_text("".join(CHAIN.format(k=k) for k in range(count)))
        command = [*CLEARECHO, "run", launch, "--bus", BUS]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as chain:
            try:
                for _ in range(200):
                    with suppress(NoAnswerError):
                        if status().healthy:
                            break
                    time.sleep(1)
                time.sleep(WINDOW_S)  # the start-up of the others is not the subject
                psutil.cpu_percent()
                ends = []
                for _ in range(WINDOWS):
                    time.sleep(WINDOW_S)
                    ends += [node for node in status().nodes if node.type == "denoiser"]
                load = psutil.cpu_percent()
            finally:
                chain.terminate()
    worst_ms = max(node.latency_p99_ms or float("inf") for node in ends)
    slowest_hz, drops = min(node.rate_hz for node in ends), max(node.drops for node in ends)
    print(
        f"  {count} sensors: worst p99 {worst_ms:.1f} ms, slowest {slowest_hz:.1f} Hz, "
        f"{drops} drops, {load:.0f}% of the cores"
    )
    return worst_ms < PERIOD_MS and slowest_hz > 29 and not drops


def run() -> None:
    held = 0
    for count in COUNTS:
        if not holds(count):
            break
        held = count
    verdict("sensors held", held, at_least=16)
