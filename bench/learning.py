"""`learn` with its defaults, on two simulated minutes of an idle room with a fan in it."""

import math
import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.timing import CLEARECHO, verdict
from clearecho.hw.sim import echoes
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.lab.data.shots import place
from clearecho.lab.process import run_chain
from clearecho.stream import open_recording
from clearecho.stream.arrays import WALABOT
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import DARK, Raw, Stamper
from clearecho.stream.recording.writer import RecordingWriter

RATE_HZ, IDLE_S, VISIT_S = 30, 120, 40
FAN_M, FAN_HEIGHT, FAN_HZ = place(-25, -15, 2.2), 4e-4, 7.3  # its echo is about a person's


def recorded(path: Path, scene: str, duration_s: int, fan: bool = True) -> Path:
    simulator, stamper = Simulator(SCENES[scene], WALABOT), Stamper("bench", "simulated")
    rng = np.random.default_rng(duration_s)
    with path.open("wb") as file, RecordingWriter(file) as writer:
        for time_s in np.arange(duration_s * RATE_HZ) / RATE_HZ:
            blades = np.exp(1j * math.tau * FAN_HZ * time_s) + 0.3 * rng.normal(size=2) @ (1, 1j)
            echo = echoes.Scatterers(FAN_M[None], np.array([fan * FAN_HEIGHT * blades]))
            tones = simulator.measure(echoes.together([simulator.people(time_s)[1], echo]), time_s)
            writer.write(Raw(header=stamper.stamp(float(time_s)), array=WALABOT, tones=tones))
    return path


def images(path: Path, model: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each frame's image, that denoised, and its scale, once the background has been learned."""
    chain = run_chain(open_recording(path), ImagingSettings(), str(model))
    frames = [(f.image, f.denoised, f.scale) for f, _ in chain if not f.learning]
    return tuple(map(np.array, zip(*frames, strict=True)))


def check_frontal(folder: Path, model: Path) -> None:
    before, after, _ = images(recorded(folder / "later.mcap", "empty", VISIT_S), model)
    lit = [np.sum(each.max(axis=(1, 2)) > DARK) for each in (before, after)]
    print(f"  Of {len(after)} later idle frames, {lit[0]} are lit before and {lit[1]} after.")
    _, after, scale = images(recorded(folder / "visit.mcap", "quiet", VISIT_S), model)
    alone, _, own_scale = images(recorded(folder / "alone.mcap", "quiet", VISIT_S, False), model)
    frames, peaks = np.arange(len(alone)), alone.reshape(len(alone), -1).argmax(axis=1)
    wanted = alone.max(axis=(1, 2)) * own_scale / scale
    kept = (after.reshape(len(after), -1)[frames, peaks] / wanted)[wanted > DARK]
    print(f"  Of {len(kept)} frames of a visitor, {np.sum(kept < 0.5)} lose half the amplitude.")


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        idle = recorded(folder / "idle.mcap", "empty", IDLE_S)
        for kind in ("image", "doppler", "range"):
            model, start = folder / f"{kind}.onnx", resource.getrusage(resource.RUSAGE_CHILDREN)
            command = [*CLEARECHO, "learn", idle, "--idle", "all", "-o", model]
            subprocess.run(command + ["--signature", kind] * (kind != "image"), check=True)
            end = resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu_s = end.ru_utime + end.ru_stime - start.ru_utime - start.ru_stime
            print(f"  {kind}: at most {end.ru_maxrss >> 10} MiB of memory")
            verdict("minutes of CPU", cpu_s / 60, at_most=15)
            if kind == "image":
                check_frontal(folder, model)
