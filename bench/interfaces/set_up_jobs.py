"""The jobs that fit Clearecho to one unit or one site, each with its input and its floor."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from bench import imaging
from bench.interfaces.jobs import MINUTE, RNG, Job, read, recording, repeat, spectra, write
from clearecho.hw.sim import echoes
from clearecho.hw.sim.scenes import SCENES
from clearecho.hw.sim.simulator import Simulator
from clearecho.lab.executor import Executor
from clearecho.lab.training.devices import best_device, half_precision
from clearecho.lab.training.networks import CHANNELS, network
from clearecho.lab.walls import fields, people, pictures
from clearecho.lab.walls.plan import read_plan
from clearecho.lab.walls.solver import Problem
from clearecho.stream.arrays import WALABOT
from clearecho.stream.denoising.model import ModelInput
from clearecho.stream.imaging.imager import ToneImager
from clearecho.stream.messages import Raw, Stamper
from clearecho.stream.recording.writer import RecordingWriter


def calibrate(scale: int) -> Job:
    count, room = 30 * scale, Simulator(SCENES["empty"], WALABOT)
    places = {"empty.mcap": (), "ahead.mcap": (0, 0, 1), "aside.mcap": (0.4, 0, 1)}
    for name, place in places.items():
        points_m, stamper = np.reshape(place, (-1, 3)), Stamper("bench", "simulated")
        reflector = echoes.lit(points_m, np.full(len(points_m), 0.1))
        frames = [room.measure(reflector, k / 30) for k in range(count)]
        with Path(name).open("wb") as file, RecordingWriter(file) as writer:
            for k, tones in enumerate(frames):
                writer.write(Raw(header=stamper.stamp(k / 30), array=WALABOT, tones=tones))

    def floor() -> None:
        for name in places:
            read(name)
            np.mean(frames, axis=0)

    return Job(f"calibrate --from {' '.join(places)} -o out.json --force", floor, 3 * count)


def learn(scale: int) -> Job:
    """The floor images the idle frames and the people, and takes each pair there and back."""
    import torch

    count, pairs = MINUTE * scale // 2, 3200 * scale
    raw, device = recording(WALABOT, count, "empty"), best_device()
    imager = ToneImager(WALABOT, imaging.SETTINGS, 0 * raw.tones)
    net = network("unet", ModelInput(shape=(31, 31)), CHANNELS["unet"])
    net.to(device, memory_format=torch.channels_last)
    batch = torch.rand(16, 1, 31, 31).to(device, memory_format=torch.channels_last)

    def floor() -> None:
        read("in.mcap")
        repeat(partial(imager.process, raw), count + pairs // 2)
        for _ in range(pairs // len(batch)):
            with half_precision(device):
                out = net(batch)
            out.sum().backward()

    options = f"--idle all --examples {pairs} --epochs 1"
    return Job(f"learn in.mcap -o out.onnx {options} --force", floor, pairs)


def walls(scale: int) -> Job:
    """With the fields solved. Each part of a body, at each sweep, needs three of them."""
    os.environ["CLEARECHO_CACHE"] = str(Path.cwd())
    walks, plan = 60 * scale, read_plan("through-wall")
    source = pictures.Radar("doppler", 2.4e9).source
    problem = Problem(plan=plan, source=source, patch=people.patch(plan))
    (solved,) = fields.random_walls([problem], Executor())
    sweeps, middle = 8 * pictures.PICTURE_SWEEPS, len(source.tones_hz) // 2
    places_m = np.linspace(plan.walk.from_m, plan.walk.to_m, 11 * sweeps)
    distances_m, tone = np.hypot(*places_m.T), slice(middle, middle + 1)
    windows = RNG.random((2 * 8 * 15, 50), np.float32).astype(np.complex64)

    def floor() -> None:
        for _ in range(walks):
            solved.at(places_m, tone)
            fields.free_space(distances_m, source.tones_hz[tone])
            spectra(windows, 64)
        write("out.npz")

    return Job(f"walls through-wall --walks {walks} --workers 1 -o out.npz --force", floor, walks)


JOBS = {"calibrate --from": calibrate, "learn": learn, "walls": walls}
