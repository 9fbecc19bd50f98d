"""How the shipped corner walk and its models are made: `python -m clearecho.lab.walls.recipe`."""

import sys
import tempfile
from pathlib import Path
from typing import IO, get_args

import numpy as np
from msgspec.structs import replace

from clearecho.hw.sim.corner import ECHOES
from clearecho.lab.executor import Executor, Job
from clearecho.lab.training.methods import train
from clearecho.lab.training.settings import TrainingSettings
from clearecho.lab.walls import fields, people
from clearecho.lab.walls.dataset import Shoot, walk_pairs
from clearecho.lab.walls.echoes import Echoes
from clearecho.lab.walls.pictures import Radar
from clearecho.lab.walls.plan import read_plan
from clearecho.lab.walls.solver import Problem
from clearecho.stream.denoising.loading import SIGNATURE_FOLDER
from clearecho.stream.errors import reporting
from clearecho.stream.messages import SignatureKind
from clearecho.stream.signatures.settings import PAPER_RATE_HZ

CARRIER_HZ, CONDUCTIVITY_S_PER_M, WALK_S = 5e9, 100.0, 6
WALKS, VALIDATION_WALKS, SNR_DB = 1200, 40, (5, 30)
SETTINGS = TrainingSettings(hidden=(128, 96, 96), epochs=12)


def _write_walk(file: IO[bytes], walls: fields.Field) -> None:
    times_s = np.arange(WALK_S * PAPER_RATE_HZ, dtype=np.float64) / PAPER_RATE_HZ
    echo = Echoes(walls.problem, people.plain_walk(walls.problem.plan), times_s).among(walls)
    parts = echo.view(np.float32).reshape(*echo.shape, 2)
    steps, band = np.abs(parts).max(axis=(1, 2)) / 127, Radar("range", CARRIER_HZ).band
    levels = np.rint(parts / steps[:, None, None]).astype(np.int8)
    np.savez_compressed(file, levels=levels, steps=steps, band_hz=(band.start_hz, band.step_hz))


def _write_model(file: IO[bytes], shoot: Shoot) -> None:
    training = walk_pairs(shoot, 0, WALKS)
    validation = walk_pairs(shoot, WALKS, WALKS + VALIDATION_WALKS)
    train(training, validation, SETTINGS, "simulated walks in the T corridor").model.save(file)


def main(folder: Path | None = None) -> None:
    plan, executor = read_plan("t-corridor").with_conductivity(CONDUCTIVITY_S_PER_M), Executor()
    problem = Problem(plan=plan, source=Radar("range", CARRIER_HZ).source, patch=people.patch(plan))
    known = tuple(fields.random_walls([problem], executor))
    (unseen,) = fields.solved([replace(problem, seed=1)], executor)
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {ECHOES: Job.of(Path(scratch), _write_walk, unseen)}
        for kind in get_args(SignatureKind):
            shoot = Shoot(Radar(kind, CARRIER_HZ), known, 1, SNR_DB)
            path = SIGNATURE_FOLDER / f"corner-{kind}.npz"
            jobs[path] = Job.of(Path(scratch), _write_model, shoot)
        for path, made in zip(jobs, executor.run(jobs.values(), "Making"), strict=True):
            (folder / path.name if folder else path).write_bytes(made.read_bytes())


if __name__ == "__main__":
    with reporting("recipe"):
        main(*map(Path, sys.argv[1:]))
