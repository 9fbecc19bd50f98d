"""Source → subscriber at 100 Hz, against a bare pyzmq chain plus the two kernels' paced times."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import count

from bench import bare_chain, imaging
from bench.timing import RUN_SIM, paced, show, verdict
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream import load_model
from clearecho.stream.arrays import WALABOT
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.messages import Raw, Stamper

RATE_HZ, FRAMES, ROUNDS = 100, 500, 5


def bare_s() -> float:
    with tempfile.TemporaryDirectory() as folder:
        stages = [
            subprocess.Popen(
                [sys.executable, bare_chain.__file__, folder, str(k), str(FRAMES), str(RATE_HZ)],
                stdout=subprocess.PIPE,
            )
            for k in range(bare_chain.LAST + 1)
        ]
        return float(b"".join(stage.communicate()[0] for stage in stages))


def ours() -> dict[str, float]:
    command = [*RUN_SIM, "--rate", str(RATE_HZ), "--frames", str(FRAMES), "--json"]
    figures = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert figures["frames_received"] == FRAMES
    return {f"clearecho {p}": figures[f"latency_{p}_ms"] / 1e3 for p in ("p50", "p99")}


def denoising() -> Callable[[], object]:
    """The denoiser's one fused call, on the frames that the chain sees."""
    simulator, stamper = Simulator(SCENES["tour"], WALABOT), Stamper("bench", "simulated")
    imager, step, calls = Imager(imaging.SETTINGS), load_model().sequence().step, count()
    frames = [
        imager.process(Raw(header=stamper.stamp(t), array=WALABOT, tones=simulator.sweep(t).tones))
        for t in (index / RATE_HZ for index in range(FRAMES))
    ]
    inputs = [(f.image, f.peak_range_m, f.scale, f.header.time_s) for f in frames]
    return lambda: step(*inputs[next(calls) % FRAMES])


def run() -> None:
    kernels = {"imaging, paced": imaging.kernels(), "denoising, paced": denoising()}
    rounds = [{"bare chain": bare_s()} | paced(kernels, rounds=2) | ours() for _ in range(ROUNDS)]
    times = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    show(times)
    floor_s = sum(times[name] for name in ("bare chain", *kernels))
    verdict("p50 over the bare chain plus kernels", times["clearecho p50"] / floor_s, at_most=1.2)
