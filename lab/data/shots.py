"""The random shots that the shipped models learn from."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from clearecho.hw.sim.echoes import point_at
from clearecho.hw.sim.scenes import Wall
from clearecho.lab.data.bodies import Course, Vector, log_uniform, point_cloud
from clearecho.lab.data.pairs import Pairs
from clearecho.lab.data.studio import REAL_NOISE_RMS, Actor, Shot, Studio

RATES_HZ = (5.0, 100.0)
MIN_GHOST_LAG_M = 0.5
MAX_FRAMES = 32


def place(azimuth_deg: float, elevation_deg: float, range_m: float) -> Vector:
    point_m: Vector = point_at(*np.array([[azimuth_deg], [elevation_deg], [range_m]]))[0]
    return point_m


def in_view(course: Course, times_s: Vector, half_view_deg: float = 50.0) -> bool:
    """Whether the body's centre stays before the sensor and within its range gate."""
    centres_m = course.centres_m(times_s)
    range_m = np.linalg.norm(centres_m, axis=1)
    inside = np.abs(centres_m[:, :2]).max(axis=1) < range_m * math.sin(math.radians(half_view_deg))
    return bool(np.all(inside & (range_m > 0.7) & (range_m < 4.3) & (centres_m[:, 2] > 0)))


def following_wall(rng: np.random.Generator, courses: Sequence[Course], times_s: Vector) -> Wall:
    """A wall whose mirror image of everyone stays at least 0.5 m farther, and 6–12 dB weaker."""
    centres_m = np.concatenate([course.centres_m(times_s) for course in courses])
    while True:
        bearing_rad = rng.uniform(-1.7, 1.7)
        normal = np.array([math.sin(bearing_rad), 0.0, math.cos(bearing_rad)])
        along_m = centres_m @ normal
        distance_m = max(along_m.max(), 0.2) + rng.uniform(0.25, 1.1)
        mirrored_m = centres_m + 2 * np.outer(distance_m - along_m, normal)
        lag_m = np.linalg.norm(mirrored_m, axis=1) - np.linalg.norm(centres_m, axis=1)
        if lag_m.min() >= MIN_GHOST_LAG_M:
            return Wall(distance_m, bearing_rad, rng.uniform(6, 12))


def random_course(rng: np.random.Generator, times_s: Vector) -> Course:
    speed = rng.choice([0.0, rng.uniform(0, 0.3), rng.uniform(0.3, 1.9)], p=[0.25, 0.25, 0.5])
    lying = speed == 0 and rng.random() < 0.35
    while True:
        elevation_deg = rng.uniform(-42, 42) if lying or rng.random() < 0.2 else rng.normal(0, 9)
        centre_m = place(rng.uniform(-48, 48), elevation_deg, rng.triangular(0.7, 2.0, 4.3))
        course = Course(centre_m, speed, rng.uniform(0, math.tau), lying)
        if in_view(course, times_s):
            return course
        speed *= 0.98  # a long shot may have no room for a fast walk


def training_shot(rng: np.random.Generator) -> Shot:
    """Nobody to three people, at any frame rate, with any mix of ghosts and noise."""
    rate_hz = log_uniform(rng, *RATES_HZ)
    # Frames of one shot are much alike, so many short shots teach more than a few long ones.
    most_frames = MAX_FRAMES if rng.random() < 0.3 else 17
    frames = min(int(rng.integers(10, most_frames)), round(3 * rate_hz))
    times_s = np.arange(frames, dtype=np.float64) / rate_hz
    noise_rms = REAL_NOISE_RMS * (log_uniform(rng, 0.7, 1.4) if rng.random() < 0.7 else 0.15)
    count = rng.choice([0, 1, 2, 3], p=[0.14, 0.47, 0.36, 0.03])
    courses = [random_course(rng, times_s) for _ in range(max(count, 1))]
    if count == 1 and rng.random() < 0.45:  # the commonest use: someone who lingers in front
        centre_m = place(rng.normal(0, 10), rng.normal(0, 7), rng.uniform(1.5, 2.6))
        courses = [Course(centre_m, rng.uniform(0, 0.25), rng.uniform(0, math.tau))]

    height, actors = log_uniform(rng, 2e-4, 3e-2), list[Actor]()
    for course in courses:
        there: range | None = None
        if count == 0:
            there = range(0)  # never there, but the ghosts are as strong as if they were
        elif rng.random() < (0.5 if actors else 0.22):
            moment = int(rng.integers(2, frames - 4))
            there = range(moment, frames) if rng.random() < 0.8 else range(moment)
        spread_db = 0 if not actors else 3.5 if rng.random() < 0.7 else 10
        level = 10 ** (rng.uniform(-spread_db, spread_db) / 20)
        actors.append(Actor(point_cloud(rng, course, times_s), height * level, there))

    residue = rng.uniform(0, 0.3) * rng.integers(2)
    if rng.random() < (0.13 if count else 0.3):
        return Shot(times_s, actors, noise_rms=noise_rms, residue=residue)
    walls = [following_wall(rng, courses, times_s) for _ in range(rng.choice([0, 0, 1, 1, 1, 2]))]
    clutter_db = rng.normal(-1, 2.5) if rng.random() < 0.85 else rng.uniform(3, 25)
    snr_db = rng.uniform(-1.5, 2) if rng.random() < 0.7 else rng.uniform(3, 25)
    return Shot(
        times_s,
        actors,
        walls,
        clutter_db if rng.random() < (0.94 if count else 0.7) else None,
        snr_db if rng.random() < 0.75 else None,
        noise_rms,
        residue,
        steady=rng.random() < 0.5,
    )


def training_pairs(
    studios: Sequence[Studio], rng: np.random.Generator, shots: int, dtype: DTypeLike = np.float32
) -> Pairs:
    """That many random shots, filmed in each of the studios in turn."""
    films = (studios[k % len(studios)].film(training_shot(rng)) for k in range(shots))
    stored = (film.with_images(lambda images: images.astype(dtype)) for film in films)
    return Pairs.joined(stored, at_most=shots * MAX_FRAMES)
