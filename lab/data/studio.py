"""Films a simulated shot twice through the live imager: as it is, and with nobody's ghosts.

Signal to clutter and SNR are ratios of mean image power in each frame: the clean image, to
the random ghosts alone or to the noise alone. That is far harsher than the same ratio between
tones, because imaging gains some 35 dB over noise.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clearecho.hw.sim import echoes
from clearecho.hw.sim.echoes import Scatterers
from clearecho.hw.sim.scenes import Scene, Wall
from clearecho.lab.data.bodies import Vector
from clearecho.lab.data.pairs import Pairs
from clearecho.stream.arrays import RadarArray
from clearecho.stream.imaging.imager import ToneImager
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Floats, Image, Raw, Stamper, Tones

REAL_NOISE_RMS = Scene().noise_rms


class Actor(NamedTuple):
    body: Sequence[Scatterers]  # in each frame, at any strength
    height: float  # the rms peak of their image, in trace units
    frames: range | None = None  # when they are there, if not throughout


class Shot(NamedTuple):
    times_s: Vector
    actors: Sequence[Actor]
    walls: Sequence[Wall] = ()
    clutter_db: float | None = None  # None: no random ghosts
    snr_db: float | None = None  # None: only the sensor's own noise, which the clean twin shares
    noise_rms: float = REAL_NOISE_RMS
    residue: float = 0.0  # the share of its power that a briefly learned background adds for good
    steady: bool = False  # the ratios hold only on average: ghosts and noise keep one strength


class Studio:
    def __init__(self, array: RadarArray, rng: np.random.Generator) -> None:
        self._array, self._rng = array, rng
        self._shape = (len(array.pairs), array.band.count)
        self._imager = ToneImager(array, ImagingSettings(), np.zeros(self._shape, np.complex64))
        # With its clock stopped the imager keeps the empty room as given, so shots can share it.
        self._header = Stamper("studio", "simulated").stamp(0.0)
        # Drawing noise would take longer than imaging it, so frames cut theirs from one reel.
        reel = rng.standard_normal(1 << 23, np.float32) / np.float32(math.sqrt(array.band.count))
        self._reel = reel.view(np.complex64)
        # The mean image power of noise with rms 1 in a trace, and of ghosts with power 1 there.
        self._noise_power = self._clutter_power = 1.0
        self._noise_power = float(self._powers([self.noise(1.0) for _ in range(32)]).mean())
        ghosts = [echoes.echo_tones(array, self.ghosts(1.0)) for _ in range(128)]
        self._clutter_power = float(self._powers(ghosts).mean())

    def ghosts(self, image_power: float) -> Scatterers:
        """Fresh random ghosts, whose image has this mean power."""
        return echoes.random_clutter(self._rng, image_power / self._clutter_power)

    def noise(self, image_power: float) -> Tones:
        """Fresh noise, whose image has this mean power."""
        size = math.prod(self._shape)
        first = self._rng.integers(len(self._reel) - size)
        rms = np.float32(math.sqrt(image_power / self._noise_power))
        return rms * self._reel[first : first + size].reshape(self._shape)

    def film(self, shot: Shot) -> Pairs:
        """The shot as one sequence. A frame with nobody in it is black in the clean twin."""
        gains, mean_power = self._balance(shot)
        own_noise = self._noise_power * shot.noise_rms**2
        residue, clean, noisy = self.noise(shot.residue * own_noise), [], []
        for frame in range(len(shot.times_s)):
            people = echoes.together(
                _scaled(actor.body[frame], gain)
                for actor, gain in zip(shot.actors, gains, strict=True)
                if actor.frames is None or frame in actor.frames
            )
            tones = residue + self.noise(own_noise)
            if people.power:
                tones += echoes.echo_tones(self._array, people)
            twin, power, more_noise = self._image(tones), mean_power, 0.0
            if people.power and not shot.steady:
                power = float(np.square(np.asarray(twin.image)).mean()) * twin.scale**2
            if shot.snr_db is not None:
                more_noise = max(0.0, power / 10 ** (shot.snr_db / 10) - own_noise)
            ghosts = [echoes.mirrored(people, wall) for wall in shot.walls]
            if shot.clutter_db is not None:
                ghosts.append(self.ghosts(power / 10 ** (shot.clutter_db / 10)))
            if ghosts:
                tones += echoes.echo_tones(self._array, echoes.together(ghosts))
            if more_noise:
                tones += self.noise(more_noise)
            noisy.append(self._image(tones) if ghosts or more_noise else twin)
            clean.append(np.multiply(np.asarray(twin.image), people.power > 0))
        pairs = Pairs.of_frames(clean, noisy)
        np.copyto(np.asarray(pairs.time_s), shot.times_s)
        return pairs

    def _balance(self, shot: Shot) -> tuple[list[float], float]:
        """The gain that brings each actor to their height, and their mean image power together."""
        frames = np.unique(np.linspace(0, len(shot.times_s) - 1, 5).astype(int))
        gains, together = [], np.float32(0)
        for actor in shot.actors:
            powers = self._powers([echoes.echo_tones(self._array, actor.body[k]) for k in frames])
            gains.append(actor.height / math.sqrt(powers.max(axis=(1, 2)).mean()))
            together = np.maximum(together, gains[-1] ** 2 * powers)
        return gains, float(np.mean(together))

    def _image(self, tones: Tones) -> Image:
        return self._imager.process(Raw(header=self._header, array=self._array, tones=tones))

    def _powers(self, sweeps: Sequence[Tones]) -> Floats:
        """Their images, squared, in trace units."""
        frames = map(self._image, sweeps)
        return np.array([(np.asarray(f.image) * f.scale) ** 2 for f in frames], np.float32)


def _scaled(scatterers: Scatterers, gain: float) -> Scatterers:
    return Scatterers(scatterers.points_m, scatterers.amplitudes * gain)
