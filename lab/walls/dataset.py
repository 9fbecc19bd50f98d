"""Training pairs: each motion in free space, and the same motion among walls and in noise."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from clearecho.hw.sim.corner import complex_normal, noise_rms
from clearecho.lab.data.pairs import Pairs
from clearecho.lab.executor import Executor, Job
from clearecho.lab.walls.fields import Field, RandomWalls
from clearecho.lab.walls.people import Motion, random_walk
from clearecho.lab.walls.pictures import Radar
from clearecho.stream.files import read_npz, write_npz_blocks
from clearecho.stream.messages import Floats, Tones

WALKS_A_JOB = 25


class Shoot(NamedTuple):
    """How each motion is recorded."""

    radar: Radar
    walls: tuple[RandomWalls | Field, ...]  # which share one patch
    realisations: int  # of each of those
    snr_db: tuple[float, float]  # each recording draws its own from this range
    seed: int = 0
    repeats: int = 1  # of each realisation, with new noise


class Recorded(NamedTuple):
    """Pictures in the order of walls, repeats, realisations and time."""

    clean: Floats
    samples: Tones  # as `Radar.cut` gives them

    @classmethod
    def joined(cls, parts: Iterable["Recorded"]) -> "Recorded":
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def at(self, rows: slice | NDArray[np.int64]) -> "Recorded":
        return Recorded(self.clean[rows], self.samples[rows])

    def pairs(self, radar: Radar) -> Pairs:
        return Pairs(clean=self.clean, noisy=radar.images(self.samples), signature=radar.axes)


def record(shoot: Shoot, motion: Motion, number: int) -> Recorded:
    """The motion's `number` sets its draws, so they don't depend on how work is shared out."""
    radar, rng = shoot.radar, np.random.default_rng([shoot.seed, number, 1])
    echoes, noisy = radar.echoes(shoot.walls[0].problem, motion), []
    for walls in shoot.walls:
        if isinstance(walls, Field):
            realised = [echoes.among(walls)] * shoot.realisations
        else:
            realised = list(echoes.realised(walls, complex_normal(rng, shoot.realisations)))
        for echo in realised * shoot.repeats:
            rms = noise_rms(echo, rng.uniform(*shoot.snr_db))
            noisy.append(radar.cut(echo + rms * complex_normal(rng, *echo.shape)))
    clean = radar.images(radar.cut(echoes.in_free_space()))
    return Recorded(np.tile(clean, (len(noisy), 1, 1)), np.concatenate(noisy))


def record_walks(shoot: Shoot, first: int, stop: int) -> Iterator[Recorded]:
    plan = shoot.walls[0].problem.plan
    return (record(shoot, random_walk(plan, shoot.seed, k), k) for k in range(first, stop))


def walk_pairs(shoot: Shoot, first: int, stop: int) -> Pairs:
    return Pairs.joined([each.pairs(shoot.radar) for each in record_walks(shoot, first, stop)])


def write_pairs(
    file: IO[bytes],
    shoot: Shoot,
    walks: int,
    motions: Sequence[Motion],
    executor: Executor,
    scratch: Path,
) -> int:
    """Write a pairs .npz of random walks and then the motions. Returns the number of pairs."""
    jobs = [
        Job.of(scratch, _write_walks, shoot, first, min(first + WALKS_A_JOB, walks))
        for first in range(0, walks, WALKS_A_JOB)
    ]
    jobs += [Job.of(scratch, _write_motion, shoot, m, k) for k, m in enumerate(motions, walks)]
    parts, count = executor.run(jobs, "Recording people"), 0

    def blocks() -> Iterator[dict[str, Floats]]:
        nonlocal count
        for part in parts:
            block = read_npz(part, limit_bytes=1 << 40)
            count += len(block["clean"])
            yield block

    axes = msgspec.json.encode(shoot.radar.axes).decode()
    write_npz_blocks(file, {"origin": "simulated", "signature": axes}, blocks(), scratch)
    return count


def _write_walks(file: IO[bytes], shoot: Shoot, first: int, stop: int) -> None:
    pairs = walk_pairs(shoot, first, stop)
    np.savez(file, clean=pairs.clean, noisy=pairs.noisy)


def _write_motion(file: IO[bytes], shoot: Shoot, motion: Motion, number: int) -> None:
    pairs = record(shoot, motion, number).pairs(shoot.radar)
    np.savez(file, clean=pairs.clean, noisy=pairs.noisy)
