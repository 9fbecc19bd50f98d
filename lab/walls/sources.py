"""What the radar sends: a steady sinusoid, or a Gaussian pulse on a carrier."""

import math

import numpy as np
from msgspec import Struct

from clearecho.lab.walls.plan import Vector
from clearecho.stream.arrays import LIGHT_M_PER_S

RAMP_CYCLES = 10
STEADY_CYCLES = 20  # that are measured, once the last echo has had time to arrive
EDGE_DB = 12.0  # how much weaker a pulse is at the edges of its band than at the carrier
FADE = 0.15  # the share of a pulse's run over which the record fades, so that its cut can't ring


class Sinusoid(Struct, frozen=True, kw_only=True, tag=str.lower):
    carrier_hz: float

    @property
    def tones_hz(self) -> Vector:
        return np.array([self.carrier_hz])

    @property
    def highest_hz(self) -> float:
        """Above this it holds nothing that could alias into its tones."""
        return 2 * self.carrier_hz

    @property
    def duration_s(self) -> float:
        return (RAMP_CYCLES + STEADY_CYCLES) / self.carrier_hz

    def current_a(self, time_s: Vector) -> Vector:
        cycles = time_s * self.carrier_hz
        return _rise(cycles / RAMP_CYCLES) * np.sin(math.tau * cycles)

    def window(self, time_s: Vector, end_s: float) -> Vector:
        """The weight of each instant in the Fourier transform of a run."""
        return _rise(2 * ((end_s - time_s) * self.carrier_hz / STEADY_CYCLES).clip(0, 1), 2)


class Pulse(Struct, frozen=True, kw_only=True, tag=str.lower):
    carrier_hz: float
    bandwidth_hz: float = 2e9
    range_m: float = 10.0  # unambiguous, which sets the step between tones

    @property
    def tones_hz(self) -> Vector:
        """An odd number, so that the middle one is the carrier."""
        step_hz = LIGHT_M_PER_S / (2 * self.range_m)
        side = round(self.bandwidth_hz / 2 / step_hz)
        return self.carrier_hz + step_hz * np.arange(-side, side + 1, dtype=np.float64)

    @property
    def highest_hz(self) -> float:
        return self.carrier_hz + 1.5 * self.bandwidth_hz

    @property
    def _width_s(self) -> float:
        return math.sqrt(EDGE_DB / 10 * math.log(10)) / (math.pi * self.bandwidth_hz)

    @property
    def duration_s(self) -> float:
        return 10 * self._width_s

    def current_a(self, time_s: Vector) -> Vector:
        since_s = time_s - self.duration_s / 2
        envelope: Vector = np.exp(-0.5 * (since_s / self._width_s) ** 2)
        return envelope * np.sin(math.tau * self.carrier_hz * since_s)

    def window(self, time_s: Vector, end_s: float) -> Vector:
        return _rise((1 - time_s / end_s) / FADE)


def _rise(share: Vector, limit: float = 1) -> Vector:
    """Smoothly from 0 to 1 as `share` goes from 0 to 1, and with a `limit` of 2 back again."""
    return np.asarray(np.sin(math.pi / 2 * share.clip(0, limit)) ** 2, np.float64)


Source = Sinusoid | Pulse
