"""The tracker on random simulated scenes: accuracy, crossings, a still person, an empty room."""

import math
from collections.abc import Iterator

import numpy as np

from bench.timing import verdict
from clearecho.hw.sim.motion import Routine, Walk
from clearecho.hw.sim.scenes import Body, Person, Scene, Wall
from clearecho.hw.sim.simulator import Simulator
from clearecho.stream.arrays import WALABOT
from clearecho.stream.imaging.imager import Imager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Raw, Stamper
from clearecho.stream.tracking.tracker import Tracker

FIRST_SEED = 1000  # the tracker's constants were chosen on seeds below this
RUNS = 100
SETTLED_S = 2.5  # people arrive at 1 s
RATES_HZ = (5, 10, 30)

Seen = tuple[float, np.ndarray, dict[int, np.ndarray]]


def follow(scene: Scene, seed: int, duration_s: float, rate_hz: float) -> Iterator[Seen]:
    """Each frame's time, the true places on the floor, and the tracked ones by id."""
    simulator, stamper = Simulator(scene, WALABOT, seed), Stamper("bench", "simulated")
    imager, tracker = Imager(ImagingSettings(detect=True)), Tracker()
    for time_s in np.arange(0, duration_s, 1 / rate_hz).tolist():
        sweep = simulator.sweep(time_s)
        raw = Raw(header=stamper.stamp(time_s), array=WALABOT, tones=sweep.tones)
        tracks = tracker.process(imager.process(raw)).tracks
        yield time_s, sweep.chests_m[:, ::2], {t.id: np.array(t.position_m[::2]) for t in tracks}


def _body(rng: np.random.Generator) -> Body:
    return Body(*rng.uniform((1.5, 0.85, 0.002, 0.18), (1.95, 1.3, 0.006, 0.35)))


def _place(rng: np.random.Generator) -> tuple[float, float]:
    range_m, angle = rng.uniform(1.2, 3.4), math.radians(rng.uniform(-35, 35))
    return range_m * math.sin(angle), range_m * math.cos(angle)


def walker(seed: int, *, clutter_db: float | None = None, wall: bool = False) -> tuple[int, float]:
    """How many tracks one walker gave, and the rms error of the nearest."""
    rng = np.random.default_rng(seed)
    routine = Routine(_place(rng), [Walk(_place(rng), rng.uniform(0.4, 1.3)) for _ in range(5)])
    walls = (Wall(3.7, rng.uniform(-0.4, 0.4), rng.uniform(6, 12)),) * wall
    scene = Scene((Person(routine, _body(rng)),), walls, clutter_db=clutter_db)
    ids, errors = set(), []
    for time_s, truth, tracks in follow(scene, seed, 12, RATES_HZ[seed % 3]):
        ids |= tracks.keys()
        if time_s >= SETTLED_S:  # a frame with no track counts as a metre off
            errors.append(min((math.dist(at, truth[0]) for at in tracks.values()), default=1.0))
    return len(ids), float(np.sqrt(np.mean(np.square(errors))))


def crossing(seed: int) -> bool:
    """Whether two people whose paths cross, half a metre or more apart, keep their ids."""
    rng = np.random.default_rng(seed)
    near_m, apart_m, slant_m = rng.uniform((1.7, 0.5, -0.4), (2.3, 0.9, 0.4))
    routines = [
        Routine(
            (-1.2 * way, z_m - slant_m), [Walk((1.2 * way, z_m + slant_m), rng.uniform(0.4, 0.7))]
        )
        for way, z_m in ((1, near_m), (-1, near_m + apart_m))
    ]
    scene = Scene(tuple(Person(routine, _body(rng)) for routine in routines))
    seen = [one for one in follow(scene, seed, 8, RATES_HZ[seed % 3]) if one[0] >= SETTLED_S - 0.3]

    def ids(truth: np.ndarray, tracks: dict[int, np.ndarray]) -> list[int]:
        return [min(tracks, key=lambda id: math.dist(tracks[id], at), default=0) for at in truth]

    before, after = ids(*seen[0][1:]), ids(*seen[-1][1:])
    return (
        before == after and len({id for *_, tracks in seen for id in tracks}) == len({*before}) == 2
    )


def still(seed: int, rate_hz: float = 5) -> float:
    """The share of 10 minutes in which someone who only breathes is present."""
    rng = np.random.default_rng(seed)
    scene = Scene((Person(Routine((1.6, 1.6), [Walk(_place(rng))]), _body(rng)),))
    return float(np.mean([len(s[2]) == 1 for s in follow(scene, seed, 605, rate_hz) if s[0] > 5]))


def false_entries(seed: int, frames: int, rate_hz: float = 30) -> int:
    return len(
        {
            id
            for *_, tracks in follow(Scene(jitter=seed % 2), seed, frames / rate_hz, rate_hz)
            for id in tracks
        }
    )


def run() -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + RUNS)
    for name, options in (
        ("alone", {}),
        ("in random clutter", {"clutter_db": 0}),
        ("by a wall", {"wall": True}),
    ):
        counts, errors = np.array([walker(seed, **options) for seed in seeds]).T
        print(f"  one walker {name}: one track in {np.mean(counts == 1):.0%} of {RUNS} runs")
        print(f"    worst run {errors.max():.2f} m rms")
        verdict("  rms error, m", float(np.sqrt(np.mean(errors**2))), at_most=0.15)
    verdict("share of crossings with ids kept", np.mean([crossing(s) for s in seeds]), at_least=0.9)
    verdict("least share of 10 minutes present", min(map(still, seeds[:10])), at_least=1)
    entries = sum(false_entries(seed, 10_000, RATES_HZ[seed % 3]) for seed in seeds[:10])
    print(f"  false entries in 100,000 frames of empty rooms: {entries} (target 0)")
