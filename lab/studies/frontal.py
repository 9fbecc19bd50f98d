"""The paper's measurement study (its section V), on the simulator.

Five people stand at 2 m from the 4×4 array with a foil-covered box in each hand, and each is
imaged at 90 orientations. The paper splits its 450 images at random; here a whole person is
held out, which gives the same 360 and 90.
"""

import math
import time
from dataclasses import replace
from functools import lru_cache
from typing import IO, NamedTuple, get_args

import numpy as np

from clearecho.hw.sim import echoes
from clearecho.hw.sim.body import ellipsoids
from clearecho.hw.sim.motion import Pose
from clearecho.hw.sim.scenes import Body, Scene
from clearecho.lab.data.pairs import Pairs
from clearecho.lab.data.studio import Actor, Shot, Studio
from clearecho.lab.evaluation.comparison import Controls
from clearecho.lab.evaluation.metrics import score
from clearecho.lab.studies.trials import write_trial
from clearecho.lab.training.methods import train
from clearecho.lab.training.settings import REFINED, Method, TrainingSettings
from clearecho.stream.arrays import IDEAL_4X4

SUBJECTS, ORIENTATIONS = 5, 90
HANDS = [6, 10]  # the forearms, among the body's ellipsoids
BOX_M2 = (0.02, 0.2)  # a box's cross-section changes as it turns
HEIGHT = 1e-2  # of a clean image, in trace units: 50 dB over a real unit's noise


class Condition(NamedTuple):
    """One point of the study. Each sweep moves one field away from its default."""

    snr_db: float = 10
    scr_db: float = 0
    mismatch_percent: float = 0
    nodes: int = 100  # in the first hidden layer; a stack has half, then a quarter as many


class Plan(NamedTuple):
    sweeps: dict[str, tuple[int, ...]]
    seeds: int
    epochs: int  # of refinement


FULL = Plan(
    {
        "snr_db": (0, 5, 10, 20, 30),
        "scr_db": (0, 5, 10, 20, 30),
        "mismatch_percent": (0, 20, 40, 60),
        "nodes": (10, 25, 50, 100, 250, 500),
    },
    seeds=3,
    epochs=80,
)
QUICK = Plan(
    {
        "snr_db": (0, 10, 30),
        "scr_db": (0, 20),
        "mismatch_percent": (0, 60),
        "nodes": (10, 100, 500),
    },
    seeds=2,
    epochs=50,
)


class Result(NamedTuple):
    method: str
    condition: Condition
    seed: int
    ssim: float
    nmse: float
    psnr_db: float
    train_s: float | None = None  # not timed for the controls
    test_ms: float | None = None  # for one image


def conditions(plan: Plan) -> list[Condition]:
    swept = (Condition(**{name: value}) for name in plan.sweeps for value in plan.sweeps[name])
    return list(dict.fromkeys(swept))


@lru_cache(maxsize=16)
def paper_pairs(seed: int, scr_db: float = 0, snr_db: float = 10) -> Pairs:
    """The 450 independent pairs, person by person. One seed has the same people at any level."""
    rng, times_s = np.random.default_rng(seed), np.zeros(ORIENTATIONS)
    people, studio = [_subject(rng) for _ in range(SUBJECTS)], Studio(IDEAL_4X4, rng)
    whole = Pairs.joined([studio.film(Shot(times_s, [one], (), scr_db, snr_db)) for one in people])
    return Pairs(clean=whole.clean, noisy=whole.noisy)


def _subject(rng: np.random.Generator) -> Actor:
    body, frames = Body(rng.uniform(1.55, 1.9), rng.uniform(0.85, 1.3)), []
    for heading_rad in np.linspace(0, math.tau, ORIENTATIONS, endpoint=False):
        x_m, z_m = rng.normal((0, 2), 0.1)
        pose = Pose(x_m, z_m, heading_rad, walked_m=rng.uniform(0, 2), walk=0.3)
        parts = ellipsoids(body, pose, rng.uniform(0, 4), -Scene().sensor_height_m)
        boxes = echoes.lit(parts.ends_m[HANDS], rng.uniform(*BOX_M2, len(HANDS)))
        frames.append(echoes.together([echoes.lit(*parts.reflect()), boxes]))
    return Actor(frames, HEIGHT)


def mismatched(pairs: Pairs, share: float, rng: np.random.Generator) -> Pairs:
    """The pairs, with `share` of the clean images handed on to one another's noisy ones."""
    chosen = rng.permutation(len(pairs))[: round(share * len(pairs))]
    clean = pairs.clean.copy()
    clean[chosen] = clean[np.roll(chosen, 1)]
    return replace(pairs, clean=clean)


def trial(file: IO[bytes], condition: Condition, seed: int, epochs: int) -> None:
    pairs = paper_pairs(seed, condition.scr_db, condition.snr_db)
    test, rng = pairs[-ORIENTATIONS:], np.random.default_rng(seed)
    # The validation pairs are mismatched too: whoever has such labels has no better ones.
    known = mismatched(pairs[:-ORIENTATIONS], condition.mismatch_percent / 100, rng)
    training, validation = known.split(0.1, seed)
    outputs = Controls(training, validation)(test)
    times: dict[str, tuple[float, float]] = {}
    for method in get_args(Method):
        depth = 3 if "stacked" in method else 1
        settings = TrainingSettings(
            method=method,
            hidden=tuple(max(1, condition.nodes >> layer) for layer in range(depth)),
            epochs=epochs if method == REFINED else None,
            seed=seed,
        )
        start_s = time.perf_counter()
        model = train(training, validation, settings, "the frontal study").model
        train_s = time.perf_counter() - start_s
        model.denoise(test.noisy[:2])  # the weights are laid out on first use
        start_s = time.perf_counter()
        outputs[method] = model.denoise(test.noisy)
        times[method] = train_s, 1e3 * (time.perf_counter() - start_s) / len(test)
    results = [
        Result(
            method, condition, seed, *score(images, test.clean), *times.get(method, (None, None))
        )
        for method, images in outputs.items()
    ]
    write_trial(file, results, {"clean": test.clean} | outputs)
