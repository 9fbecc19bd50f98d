"""What people do: routines of walking, standing, sitting, waving and lying down."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import Literal, NamedTuple

Place = tuple[float, float]  # x and z on the floor
CHANGE_S = {"stand": 0.6, "wave": 0.6, "sit": 1.5, "lie": 2.5}  # to take up each posture


class Pose(NamedTuple):
    x_m: float
    z_m: float
    heading_rad: float = math.pi  # 0 faces away from the sensor, π/2 faces +x
    walked_m: float = 0.0
    # How far, from 0 to 1, the body is into each activity:
    walk: float = 0.0
    sit: float = 0.0
    wave: float = 0.0
    lie: float = 0.0


class Walk(NamedTuple):
    to: Place
    speed_m_per_s: float = 0.8


class Stay(NamedTuple):
    posture: Literal["stand", "sit", "wave", "lie"]
    duration_s: float
    heading_rad: float = math.pi


class Routine:
    """Steps as key poses in time. It repeats if it ends where it began, and else stays there."""

    def __init__(self, start: Place, steps: Sequence[Walk | Stay]) -> None:
        self._times_s, self._poses = [0.0], [Pose(*start)]
        for step in steps:
            last = self._poses[-1]
            if isinstance(step, Walk):
                dx, dz = step.to[0] - last.x_m, step.to[1] - last.z_m
                if last.sit or last.lie:
                    self._add(CHANGE_S["lie" if last.lie else "sit"], Pose(*last[:4]))
                distance_m = math.hypot(dx, dz)
                stride = min(1.0, step.speed_m_per_s)
                self._add(0.3, Pose(*last[:2], math.atan2(dx, dz), last.walked_m, walk=stride))
                self._add(
                    distance_m / step.speed_m_per_s,
                    Pose(*step.to, math.atan2(dx, dz), last.walked_m + distance_m, walk=stride),
                )
            else:
                posture = {} if step.posture == "stand" else {step.posture: 1.0}
                held = Pose(*last[:2], step.heading_rad, last.walked_m, **posture)
                self._add(CHANGE_S[step.posture], held)
                self._add(step.duration_s, held)
        self._repeats = bool(steps) and self._poses[-1][:2] == start

    def _add(self, after_s: float, pose: Pose) -> None:
        before_rad = self._poses[-1].heading_rad
        turn_rad = math.remainder(pose.heading_rad - before_rad, math.tau)  # the shorter way
        self._times_s.append(self._times_s[-1] + after_s)
        self._poses.append(pose._replace(heading_rad=before_rad + turn_rad))

    @property
    def duration_s(self) -> float:
        return self._times_s[-1]

    def pose(self, time_s: float) -> Pose:
        if self._repeats:
            time_s %= self.duration_s
        if time_s >= self.duration_s:
            return self._poses[-1]
        key = bisect_right(self._times_s, time_s)
        share = (time_s - self._times_s[key - 1]) / (self._times_s[key] - self._times_s[key - 1])
        pairs = zip(self._poses[key - 1], self._poses[key], strict=True)
        return Pose(*(before + share * (after - before) for before, after in pairs))
