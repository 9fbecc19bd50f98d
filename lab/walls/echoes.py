"""Equation 24: a moving body's echo, given the field that lights it.

s(t, f) = Σ_b a_b · H(ρ_b(t), f)² · exp(−j4πf (r_b(t) − ρ_b(t)) / c)

H² is the way there and back in the plane. The last factor makes up the way in three dimensions.
"""

import numpy as np

from clearecho.lab.walls.fields import Field, RandomWalls, free_space
from clearecho.lab.walls.people import Motion
from clearecho.lab.walls.plan import Vector
from clearecho.lab.walls.solver import Problem
from clearecho.stream.arrays import LIGHT_M_PER_S
from clearecho.stream.messages import Tones


class Echoes:
    """A motion's echoes at some times and at some of a source's tones, each (times, tones)."""

    def __init__(
        self, problem: Problem, motion: Motion, times_s: Vector, tones: slice = slice(None)
    ) -> None:
        self._tones, self._tones_hz = tones, problem.source.tones_hz[tones]
        radar = problem.plan.radar
        radar_m = np.array([radar.at_m[0], radar.height_m, radar.at_m[1]])
        points_m, amplitudes = motion.scatterers(times_s, radar_m)
        # A foot that swings past the patch takes the field at its edge, and keeps its own phase.
        limits_m = np.transpose([problem.patch.x_m, problem.patch.z_m])
        self._places_m = points_m[..., ::2].reshape(-1, 2).clip(*limits_m)
        self._flat_m = np.linalg.norm(self._places_m - radar_m[::2], axis=1).clip(1e-3)
        extra_m = np.linalg.norm(points_m - radar_m, axis=2) - self._flat_m.reshape(
            amplitudes.shape
        )
        angles = (extra_m[..., None] * (-4 * np.pi / LIGHT_M_PER_S * self._tones_hz)).astype("f4")
        self._factors = amplitudes[..., None].astype("f4") * (np.cos(angles) + 1j * np.sin(angles))

    def _summed(self, there: Tones, back: Tones) -> Tones:
        return np.asarray(((there * back).reshape(self._factors.shape) * self._factors).sum(axis=1))

    def in_free_space(self) -> Tones:
        field = free_space(self._flat_m, self._tones_hz)
        return self._summed(field, field)

    def among(self, walls: Field) -> Tones:
        field = walls.at(self._places_m, self._tones)
        return self._summed(field, field)

    def realised(self, walls: RandomWalls, draws: Tones) -> Tones:
        """(realisations, times, tones), for fields of mean + draw · deviation."""
        mean, deviation = walls.at(self._places_m, self._tones)
        xi = draws[:, None, None]
        linear = 2 * self._summed(mean, deviation) + xi * self._summed(deviation, deviation)
        return self._summed(mean, mean) + xi * linear
