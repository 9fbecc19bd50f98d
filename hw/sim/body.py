"""An articulated body of ellipsoids, and where each of them reflects."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.sim.motion import Pose
from clearecho.hw.sim.scenes import Body

# Lengths, as shares of the body's height.
THIGH, SHANK, UPPER_ARM, FOREARM = 0.245, 0.285, 0.186, 0.23
HIP_OUT, SHOULDER_OUT = 0.05, 0.12
WAIST_UP, SHOULDER_UP, NECK_UP, CROWN_UP = 0.12, 0.29, 0.33, 0.47
STRIDE = 0.8  # two steps
# Chest, abdomen and head, then for each side the thigh, shank, upper arm and forearm.
RADII = np.array([0.085, 0.08, 0.052, *[0.042, 0.03, 0.026, 0.021] * 2])
BREATHES = np.array([1.0, 0.6, *[0.0] * 9])
BED_M = 0.5
WAVE_HZ = 1.5


class Ellipsoids(NamedTuple):
    """Spheroids with their axis from `starts_m` to `ends_m`, each (n, 3)."""

    starts_m: NDArray[np.float64]
    ends_m: NDArray[np.float64]
    radii_m: NDArray[np.float64]

    def reflect(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For a radar at the origin: each one's specular point, and its cross-section in m²."""
        centres, half_axes = (self.ends_m + self.starts_m) / 2, (self.ends_m - self.starts_m) / 2
        sight = -centres / np.sqrt((centres**2).sum(axis=1, keepdims=True))
        a2, c2 = self.radii_m**2, (half_axes**2).sum(axis=1)
        # The spheroid is {p: pᵀ S⁻¹ p = 1}. It faces the unit vector n at S n / √(nᵀ S n).
        along = (half_axes * sight).sum(axis=1) * (1 - a2 / c2)
        shaped = a2[:, None] * sight + along[:, None] * half_axes
        depth2 = (shaped * sight).sum(axis=1)
        return centres + shaped / np.sqrt(depth2)[:, None], np.pi * a2**2 * c2 / depth2**2


def ellipsoids(body: Body, pose: Pose, time_s: float, floor_m: float) -> Ellipsoids:
    """The body's parts, chest first, over a floor at y = `floor_m`."""
    # Limbs are laid out from the pelvis along (right, up, forward), in body heights.
    limbs = [
        ((0.0, WAIST_UP / 2, 0.0), (0.0, NECK_UP, 0.0)),
        ((0.0, -WAIST_UP / 2, 0.0), (0.0, 1.5 * WAIST_UP, 0.0)),
        ((0.0, NECK_UP, 0.0), (0.0, CROWN_UP, 0.0)),
    ]
    gait = math.tau * pose.walked_m / (STRIDE * body.height_m)
    legs = 0.0
    for side in (1, -1):
        swing = side * pose.walk * math.sin(gait)
        thigh = 0.4 * swing + pose.sit * math.pi / 2
        shank = 0.4 * swing - 0.9 * pose.walk * max(0.0, side * math.cos(gait))
        hip = (side * HIP_OUT, 0.0, 0.0)
        knee = _hang(hip, THIGH, thigh)
        foot = _hang(knee, SHANK, shank)
        legs = max(legs, -foot[1])

        wave = pose.wave if side == 1 else 0.0
        flap = 2.8 + 0.5 * math.sin(math.tau * WAVE_HZ * time_s)
        shoulder = (side * SHOULDER_OUT, SHOULDER_UP, 0.0)
        elbow = _hang(shoulder, UPPER_ARM, -0.35 * swing, outward=1.4 * wave)
        hand = _hang(elbow, FOREARM, 0.2 - 0.5 * swing + pose.sit, outward=flap * wave)
        limbs += [(hip, knee), (knee, foot), (shoulder, elbow), (elbow, hand)]

    # Lying down tips the body backwards about the pelvis; then it turns to its heading.
    tip_cos, tip_sin = math.cos(pose.lie * math.pi / 2), math.sin(pose.lie * math.pi / 2)
    cos, sin = math.cos(pose.heading_rad), math.sin(pose.heading_rad)
    axes = [
        (cos, 0.0, -sin),
        (-tip_sin * sin, tip_cos, -tip_sin * cos),
        (tip_cos * sin, tip_sin, tip_cos * cos),
    ]
    pelvis_m = (1 - pose.lie) * legs * body.height_m + pose.lie * BED_M
    points = body.height_m * np.array(limbs) @ axes + (pose.x_m, floor_m + pelvis_m, pose.z_m)
    breath_m = body.breath_m * math.sin(math.tau * body.breath_hz * time_s)
    radii_m = RADII * body.height_m * body.girth + BREATHES * breath_m
    return Ellipsoids(points[:, 0], points[:, 1], radii_m)


def _hang(
    joint: tuple[float, float, float], length: float, forward: float, outward: float = 0.0
) -> tuple[float, float, float]:
    """The far end of a limb that hangs from `joint`, swung by two angles in radians."""
    return (
        joint[0] + length * math.cos(forward) * math.sin(outward),
        joint[1] - length * math.cos(forward) * math.cos(outward),
        joint[2] + length * math.sin(forward),
    )
