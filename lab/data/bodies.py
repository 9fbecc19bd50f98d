"""Two unrelated kinds of simulated people: one to train on, and one to be tested by.

Clouds of points are drawn far more widely than real bodies vary, so that a model cannot lean
on the build or the gait of any one simulator. The live simulator's jointed body checks that.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.sim.body import BED_M, SHANK, THIGH, ellipsoids
from clearecho.hw.sim.echoes import Scatterers, lit
from clearecho.hw.sim.motion import Pose
from clearecho.hw.sim.scenes import Body

Vector = NDArray[np.float64]


class Course(NamedTuple):
    """A straight walk, or a stay: where the body's centre is half-way through, and how it goes."""

    centre_m: Vector
    speed_m_per_s: float = 0.0
    heading_rad: float = 0.0  # 0 is away from the sensor, π/2 is towards +x
    lying: bool = False

    @property
    def forward(self) -> Vector:
        return np.array([math.sin(self.heading_rad), 0.0, math.cos(self.heading_rad)])

    def centres_m(self, times_s: Vector) -> Vector:
        walked_m = self.speed_m_per_s * (times_s - times_s.mean())
        return np.asarray(self.centre_m + np.outer(walked_m, self.forward), np.float64)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def point_cloud(rng: np.random.Generator, course: Course, times_s: Vector) -> list[Scatterers]:
    """A random body on its course, at each of the times."""
    count = round(log_uniform(rng, 1, 40) if rng.random() < 0.4 else rng.uniform(5, 20))
    # Across, up and forward, in units of the body's half extents.
    layout = (
        rng.uniform(-1, 1, (count, 3)) if rng.random() < 0.6 else rng.normal(0, 0.5, (count, 3))
    )
    if rng.random() < 0.6:
        layout[0] *= 0.3  # a torso
    outlying = np.linalg.norm(layout[:, :2], axis=1)
    strengths = np.exp(rng.normal(0, rng.uniform(0, 0.8), count) - rng.uniform(0, 2) * outlying)
    half_extents_m = rng.uniform((0.1, 0.3, 0.02), (0.4, 0.95, 0.2))

    # Limbs swing with the pace or fidget, and the whole body breathes.
    swing_m = rng.uniform(0, 0.25) * min(course.speed_m_per_s, 1.0) + log_uniform(rng, 5e-4, 0.03)
    cycles = rng.uniform(0.3, 1.2) * times_s[:, None, None] + rng.random((count, 3))
    offsets_m = swing_m * np.outer(outlying, (0.3, 0.2, 1.0)) * np.sin(math.tau * cycles)
    offsets_m += layout * half_extents_m
    breath = np.sin(math.tau * (rng.uniform(0.2, 0.4) * times_s + rng.random()))
    offsets_m[..., 2] += rng.uniform(0.002, 0.008) * breath[:, None]

    forward, up = course.forward, np.array([0.0, 1.0, 0.0])
    axes = [np.cross(up, forward), *((forward, up) if course.lying else (up, forward))]
    points_m = course.centres_m(times_s)[:, None] + offsets_m @ np.array(axes)

    phases = rng.random(count) * (rng.random() < 0.7)
    amplitudes = np.tile(strengths * np.exp(2j * np.pi * phases), (len(times_s), 1))
    if rng.random() < 0.15:  # it twinkles from frame to frame
        twinkle = rng.normal(size=(*amplitudes.shape, 2)) @ (1, 1j)
        amplitudes *= 1 + log_uniform(rng, 0.03, 0.4) * twinkle
    if rng.random() < 0.5:  # the nearer parts are the stronger
        range_m = np.maximum(np.linalg.norm(points_m, axis=2), 0.5)
        amplitudes *= (np.linalg.norm(course.centre_m) / range_m) ** 2
    return [Scatterers(*frame) for frame in zip(points_m, amplitudes, strict=True)]


def jointed(rng: np.random.Generator, course: Course, times_s: Vector) -> list[Scatterers]:
    """The live simulator's body of ellipsoids, of a random build, with its pelvis on the course."""
    body = Body(height_m=rng.uniform(1.5, 1.95), girth=rng.uniform(0.85, 1.3))
    pelvis_m = BED_M if course.lying else (THIGH + SHANK) * body.height_m
    walk, frames = min(course.speed_m_per_s, 1.0), []
    since_s = times_s + rng.uniform(0, 10)
    for time_s, (x_m, y_m, z_m) in zip(since_s, course.centres_m(times_s), strict=True):
        walked_m = course.speed_m_per_s * time_s
        pose = Pose(x_m, z_m, course.heading_rad, walked_m, walk=walk, lie=float(course.lying))
        frames.append(lit(*ellipsoids(body, pose, time_s, y_m - pelvis_m).reflect()))
    return frames
