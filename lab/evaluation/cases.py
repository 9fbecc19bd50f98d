"""The simulated cases that the model card reports, and what is measured in each.

Half the people are the live simulator's jointed bodies, which the recipe never uses, and half
are fresh point clouds. Frame rates are spread over 5–100 Hz.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from clearecho.lab.data.bodies import Course, Vector, jointed, log_uniform, point_cloud
from clearecho.lab.data.shots import MIN_GHOST_LAG_M, RATES_HZ, following_wall, in_view, place
from clearecho.lab.data.studio import Actor, Shot
from clearecho.lab.evaluation.metrics import score
from clearecho.stream.messages import ANGLES_DEG, Floats

Rng = np.random.Generator
SETTLING = 2  # frames are scored from the third on, which is what a newcomer is allowed
SHOWS = 0.4
ARRIVAL = 8  # the frame in which a newcomer appears
HEIGHTS = (1e-3, 1e-2)  # of people's images, in trace units: a real unit's noise is near 3e-5


class Take(NamedTuple):
    """A shot, its clean images, and what some method made of its cluttered ones."""

    shot: Shot
    clean: Floats
    output: Floats


Measures = dict[str, Callable[[Sequence[Take]], float]]


class Case(NamedTuple):
    title: str
    shot: Callable[[Rng], Shot]  # with ghosts but no added noise
    measures: Measures
    noisy: bool = True  # whether the SNR that is being tested applies


def _times_s(rng: Rng, most_s: float = 3.0) -> Vector:
    rate_hz = log_uniform(rng, *RATES_HZ)
    return np.arange(min(40, round(most_s * rate_hz)), dtype=np.float64) / rate_hz


def _course(
    rng: Rng,
    times_s: Vector,
    speed: float,
    azimuth_deg: tuple[float, float] = (-42, 42),
    range_m: tuple[float, float] = (1.0, 3.8),
    *,
    lying: bool = False,
) -> Course:
    while True:
        distance_m, height_m = rng.uniform(*range_m), rng.uniform(-0.3, 0.2) - 0.5 * lying
        elevation_deg = math.degrees(math.asin(height_m / distance_m))
        centre_m = place(rng.uniform(*azimuth_deg), elevation_deg, distance_m)
        course = Course(centre_m, speed, rng.uniform(0, math.tau), lying)
        if in_view(course, times_s, 45.0):
            return course


def _staged(rng: Rng, times_s: Vector, courses: Sequence[Course], *, wall: bool = True) -> Shot:
    """People within 3 dB of each other, at 0 dB signal to clutter."""
    body, height = jointed if rng.random() < 0.5 else point_cloud, log_uniform(rng, *HEIGHTS)
    levels = [1.0, 10 ** (rng.uniform(-3, 3) / 20)]
    actors = [Actor(body(rng, c, times_s), height * levels[k]) for k, c in enumerate(courses)]
    return Shot(times_s, actors, [following_wall(rng, courses, times_s)] if wall else [], 0.0)


def paper_shot(rng: Rng) -> Shot:
    times_s = _times_s(rng)
    course = _course(rng, times_s, rng.uniform(0.02, 0.15), (-10, 10), (1.9, 2.1))
    return _staged(rng, times_s, [course], wall=False)


def _anywhere(rng: Rng) -> Shot:
    times_s, speeds = _times_s(rng, 2.0), rng.uniform(0.3, 1.3, 2) * rng.integers(2, size=2)
    return _staged(rng, times_s, [_course(rng, times_s, v) for v in speeds[: rng.integers(1, 3)]])


def _empty(rng: Rng, *, haunted: bool) -> Shot:
    shot = paper_shot(rng)
    absent = [actor._replace(frames=range(0)) for actor in shot.actors]
    return shot._replace(actors=absent, clutter_db=0.0 if haunted else None)


def _two(rng: Rng) -> Shot:
    while True:
        times_s, speeds = _times_s(rng, 2.0), rng.uniform(0.3, 1.0, 2) * rng.integers(2, size=2)
        courses = [_course(rng, times_s, speed) for speed in speeds]
        left, right = (_angles_deg(course.centres_m(times_s))[:, 0] for course in courses)
        if np.abs(left - right).min() >= 35:
            return _staged(rng, times_s, courses)


def _lying(rng: Rng) -> Shot:
    times_s = _times_s(rng)
    return _staged(rng, times_s, [_course(rng, times_s, 0, range_m=(1.5, 3.5), lying=True)])


def _edge(rng: Rng) -> Shot:
    times_s = _times_s(rng)
    side_deg = (38.0, 45.0) if rng.random() < 0.5 else (-45.0, -38.0)
    return _staged(rng, times_s, [_course(rng, times_s, 0, side_deg)])


def _brisk(rng: Rng) -> Shot:
    times_s = _times_s(rng, 2.0)
    return _staged(rng, times_s, [_course(rng, times_s, 1.5)])


def _newcomer(rng: Rng) -> Shot:
    """Into an empty room, or one where someone already is."""
    shot = _two(rng)
    first, second = shot.actors
    newcomer = second._replace(frames=range(ARRIVAL, len(shot.times_s)))
    if len(shot.times_s) < ARRIVAL + 3:
        return _newcomer(rng)
    return shot._replace(actors=[first, newcomer][rng.integers(2) :])


def _weak_behind(rng: Rng) -> Shot:
    """A real person who is just where, and as weak as, a following ghost would be."""
    while True:
        shot = _two(rng)
        near_m, far_m = (np.linalg.norm(_centres_m(actor), axis=1) for actor in shot.actors)
        if (far_m - near_m).min() >= MIN_GHOST_LAG_M:
            first, second = shot.actors
            weak = second._replace(height=first.height * 10 ** (-rng.uniform(6, 12) / 20))
            return shot._replace(actors=[first, weak], walls=[])


def _uncluttered(rng: Rng) -> Shot:
    shot, gain = _anywhere(rng), log_uniform(rng, 0.3, 1)  # some so faint that the image is dim
    actors = [actor._replace(height=actor.height * gain) for actor in shot.actors]
    return Shot(shot.times_s, actors)


def _angles_deg(points_m: Vector) -> Vector:
    """(n, azimuth and elevation)."""
    sines = points_m[:, :2] / np.linalg.norm(points_m, axis=1, keepdims=True)
    return np.asarray(np.degrees(np.arcsin(sines)), np.float64)


def _settled(takes: Sequence[Take]) -> tuple[Floats, Floats]:
    output = np.concatenate([take.output[SETTLING:] for take in takes])
    return output, np.concatenate([take.clean[SETTLING:] for take in takes])


def _dark(takes: Sequence[Take]) -> float:
    return float(np.mean(_settled(takes)[0].max(axis=(1, 2)) < 0.1))


def _peak_in_place(takes: Sequence[Take]) -> float:
    output, clean = _settled(takes)
    ours, theirs = (
        np.array(np.divmod(images.reshape(len(images), -1).argmax(axis=1), images.shape[2]))
        for images in (output, clean)
    )
    return float(np.mean((np.abs(ours - theirs).max(axis=0) <= 2) & output.any(axis=(1, 2))))


def _centres_m(actor: Actor) -> Vector:
    return np.array([np.average(b.points_m, 0, np.abs(b.amplitudes) ** 2) for b in actor.body])


def _level(actor: Actor, images: Floats) -> Floats:
    """In each frame, the brightest pixel within 6° of the actor's azimuth."""
    near = np.abs(ANGLES_DEG - _angles_deg(_centres_m(actor))[:, :1].clip(-45, 45)) <= 6
    return np.asarray((images.max(axis=1) * near).max(axis=1), np.float32)


def _half_kept(takes: Sequence[Take]) -> float:
    kept = [
        _level(t.shot.actors[1], t.output) > _level(t.shot.actors[1], t.clean) / 2 for t in takes
    ]
    return float(np.concatenate([frames[SETTLING:] for frames in kept]).mean())


def _both_show(takes: Sequence[Take], *, within_db: float) -> float:
    """People twinkle. Only frames count whose clean image has both this close to its peak."""
    shown = []
    for shot, clean, output in takes:
        counted = np.all([_level(a, clean) > 10 ** (-within_db / 20) for a in shot.actors], axis=0)
        counted[:SETTLING] = False
        shown += list(np.all([_level(a, output) > SHOWS for a in shot.actors], axis=0)[counted])
    return float(np.mean(shown)) if shown else math.nan


def _shows_soon(takes: Sequence[Take]) -> float:
    shown = [_level(t.shot.actors[-1], t.output)[ARRIVAL : ARRIVAL + 3] > SHOWS for t in takes]
    return float(np.any(shown, axis=1).mean())


_LIKENESS: Measures = {
    "SSIM": lambda takes: score(*_settled(takes)).ssim,
    "NMSE": lambda takes: score(*_settled(takes)).nmse,
}
_IN_PLACE: Measures = {"peak within 2 px": _peak_in_place}
_BOTH: Measures = {
    "both > 0.4, within 3 dB": partial(_both_show, within_db=3),
    "both > 0.4, any frame": partial(_both_show, within_db=math.inf),
}
CASES = (
    Case("one slow person at 2 m", paper_shot, _LIKENESS),
    Case("one or two anywhere", _anywhere, _LIKENESS),
    Case("empty room", partial(_empty, haunted=False), {"peak < 0.1": _dark}),
    Case("empty, with ghosts", partial(_empty, haunted=True), {"peak < 0.1": _dark}),
    Case("two, 35° apart", _two, _BOTH),
    Case("weak person behind", _weak_behind, {"keeps half their level": _half_kept}),
    Case("lying down", _lying, _IN_PLACE),
    Case("edge of view", _edge, _IN_PLACE),
    Case("1.5 m/s", _brisk, _IN_PLACE),
    Case("newcomer", _newcomer, {"shows by frame 3": _shows_soon}),
    Case("no clutter", _uncluttered, {"SSIM": _LIKENESS["SSIM"]}, noisy=False),
)
