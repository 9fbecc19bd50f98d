"""People in a plan: bodies of eleven ellipsoids, over time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from clearecho.hw.sim.body import Ellipsoids, ellipsoids
from clearecho.hw.sim.motion import Routine, Stay, Walk
from clearecho.hw.sim.scenes import Body
from clearecho.lab.walls.plan import Box, Plan, Vector

WALK_S = 6.05  # the paper's six seconds, after the half window that the first column looks back
KEY_RATE_HZ = 40  # a routine is posed this often, and splined between
TURN_S = 0.3  # that a routine takes to set off
LANE_M, REACH_M = 0.25, 0.45  # how far people stray from the plan's line, and their limbs from them
SPEEDS_M_PER_S = (0.5, 1.4)
PATCH_STEP_M = 0.25  # patches are rounded up, so that like motions share a cached field


class Motion(NamedTuple):
    """Key frames, from time 0 on, in the plan's coordinates."""

    rate_hz: float
    starts_m: Vector  # (frames, parts, 3): the ends of each ellipsoid's axis
    ends_m: Vector
    radii_m: Vector  # (frames, parts)

    @property
    def duration_s(self) -> float:
        return (len(self.radii_m) - 1) / self.rate_hz

    @property
    def footprint_m(self) -> Vector:
        """(frames, points, x and z): both ends of every part."""
        return np.concatenate((self.starts_m, self.ends_m), axis=1)[..., ::2]

    def scatterers(self, times_s: Vector, radar_m: Vector) -> tuple[Vector, Vector]:
        """Each part's specular point (times, parts, 3), and the root of its cross-section in m."""
        keys_s = np.arange(len(self.radii_m)) / self.rate_hz
        starts_m, ends_m, radii_m = (CubicSpline(keys_s, keys)(times_s) for keys in self[1:])
        parts = Ellipsoids(
            starts_m.reshape(-1, 3) - radar_m, ends_m.reshape(-1, 3) - radar_m, radii_m.ravel()
        )
        points_m, cross_sections_m2 = parts.reflect()
        amplitudes = np.sqrt(cross_sections_m2).reshape(radii_m.shape)
        return points_m.reshape(starts_m.shape) + radar_m, amplitudes


def acted(routine: Routine, body: Body, duration_s: float = WALK_S) -> Motion:
    """One of the simulator's people, from the moment that they have set off."""
    times_s = np.arange(math.ceil(duration_s * KEY_RATE_HZ) + 1) / KEY_RATE_HZ
    frames = [ellipsoids(body, routine.pose(TURN_S + t), t, 0.0) for t in times_s.tolist()]
    return Motion(KEY_RATE_HZ, *(np.array(keys) for keys in zip(*frames, strict=True)))


def plain_walk(plan: Plan) -> Motion:
    """The plan's walk from end to end, in the paper's six seconds."""
    walk = plan.walk
    return acted(Routine(walk.from_m, [Walk(walk.to_m, walk.length_m / WALK_S)]), Body())


def random_walk(plan: Plan, seed: int, number: int) -> Motion:
    """Someone of any build walks up and down near the plan's line, and may pause to turn."""
    rng, line = np.random.default_rng([seed, number]), plan.walk

    def near(along_m: float) -> tuple[float, float]:
        for _ in range(20):
            aside_m = rng.uniform(-LANE_M, LANE_M)
            if plan.is_open(*line.place(along_m, aside_m + math.copysign(REACH_M, aside_m))):
                return line.place(along_m, aside_m)
        return line.place(along_m, 0)

    start, end = near(rng.uniform(0, line.length_m)), int(rng.integers(2))
    steps: list[Walk | Stay] = []
    while Routine(start, steps).duration_s < TURN_S + WALK_S + 1:
        steps.append(Walk(near(end * line.length_m), rng.uniform(*SPEEDS_M_PER_S)))
        if rng.random() < 0.2:
            steps.append(Stay("stand", rng.uniform(0, 0.5), rng.uniform(0, math.tau)))
        end = 1 - end
    return acted(Routine(start, steps), Body(rng.uniform(1.55, 1.95), rng.uniform(0.85, 1.3)))


def patch(plan: Plan, motions: Sequence[Motion] = ()) -> Box:
    """The part of the floor that those motions, and the simulator's walks, cover."""
    ends_m = np.array([plan.walk.from_m, plan.walk.to_m])
    covered_m = [ends_m - LANE_M - REACH_M, ends_m + LANE_M + REACH_M]
    covered_m += [each.footprint_m.reshape(-1, 2) for each in motions]
    steps = np.concatenate(covered_m) / PATCH_STEP_M
    x_m, z_m = PATCH_STEP_M * np.transpose([np.floor(steps.min(0)), np.ceil(steps.max(0))])
    return Box(
        x_m=tuple(x_m.clip(*plan.floor.x_m).tolist()), z_m=tuple(z_m.clip(*plan.floor.z_m).tolist())
    )
