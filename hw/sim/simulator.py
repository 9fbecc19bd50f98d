"""The simulated sensor: a scene's echoes, plus what a real unit adds to them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.sim import echoes
from clearecho.hw.sim.body import ellipsoids
from clearecho.hw.sim.echoes import Scatterers
from clearecho.hw.sim.scenes import Scene
from clearecho.stream.arrays import RadarArray
from clearecho.stream.messages import Header, Tones, Truth

DRIFT = 0.01 + 1j * math.radians(2)  # how far a pair's gain and phase wander either way


class Sweep(NamedTuple):
    """One frame's tones, and the truth behind them."""

    tones: Tones
    chests_m: NDArray[np.float64]
    people: Scatterers

    def truth(self, header: Header, array: RadarArray | None = None) -> Truth:
        return Truth(
            header=header,
            people_m=self.chests_m.astype(np.float32),
            scatterers_m=self.people.points_m.astype(np.float32),
            amplitudes=self.people.amplitudes.real.astype(np.float32),
            array=array,
        )


class Simulator:
    """The same scene, array, seed and times always give the same sweeps."""

    def __init__(self, scene: Scene, array: RadarArray, seed: int = 0) -> None:
        self.scene, self.array = scene, array
        self._rng = rng = np.random.default_rng(seed)
        pairs = len(array.pairs)

        # Real units couple at 0.53–0.65 ns with a peak of 0.08–0.8: most between neighbours.
        apart_m = np.linalg.norm(np.diff(array.pair_positions_m, axis=1), axis=2)
        delays_s = array.time_zero_s + np.interp(apart_m, (0.02, 0.1), (0.03e-9, 0.15e-9))
        peaks = np.interp(apart_m, (0.02, 0.04, 0.1), (0.8, 0.3, 0.08))
        phases = np.exp(2j * np.pi * rng.random((pairs, 1)))
        furniture = echoes.lit(
            echoes.points_in_view(rng, scene.furniture), 10 ** rng.uniform(-1, 1, scene.furniture)
        )
        self._static = echoes.delayed_tones(array.band, delays_s, peaks * phases)
        self._static += echoes.echo_tones(array, furniture)

        self._drift_hz = 1 / rng.uniform(200, 900, (2, pairs, 1))
        self._drift_phase = rng.uniform(0, math.tau, (2, pairs, 1))

    def people(self, time_s: float) -> tuple[NDArray[np.float64], Scatterers]:
        """Each person's chest, (people, 3), and the scatterers of all their bodies."""
        chests_m, bodies = [], []
        for person in self.scene.people:
            if time_s >= person.arrives_s:
                pose = person.routine.pose(time_s - person.arrives_s)
                parts = ellipsoids(person.body, pose, time_s, -self.scene.sensor_height_m)
                chests_m.append((parts.starts_m[0] + parts.ends_m[0]) / 2)
                bodies.append(echoes.lit(*parts.reflect()))
        return np.reshape(chests_m, (-1, 3)), echoes.together(bodies)

    def sweep(self, time_s: float) -> Sweep:
        scene = self.scene
        chests_m, people = self.people(time_s)
        moving = [people, *(echoes.mirrored(people, wall) for wall in scene.walls)]
        if scene.clutter_db is not None:
            power = people.power / 10 ** (scene.clutter_db / 10)
            moving.append(echoes.random_clutter(self._rng, power))
        return Sweep(self.measure(echoes.together(moving), time_s), chests_m, people)

    def measure(self, scatterers: Scatterers, time_s: float) -> Tones:
        """The tones of any scatterers in this room, with coupling, drift and noise."""
        tones = echoes.echo_tones(self.array, scatterers)
        tones += self._static
        gain, phase = np.sin(math.tau * self._drift_hz * time_s + self._drift_phase)
        wander = self.scene.drift * (DRIFT.real * gain + 1j * DRIFT.imag * phase)
        if self.scene.jitter:
            shake = self.scene.jitter * self._rng.standard_normal(2)
            wander += DRIFT.real * shake[0] + 1j * DRIFT.imag * shake[1]
        tones *= np.exp(wander).astype(np.complex64)
        parts = tones.view(np.float32)
        part_rms = self.scene.noise_rms / math.sqrt(self.array.band.count)
        parts += part_rms * self._rng.standard_normal(parts.shape, np.float32)
        return tones
