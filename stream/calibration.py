"""What sets one unit apart from the ideal array, and how to take it out of the tones."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from clearecho.stream.arrays import MAX_PAIRS, RadarArray
from clearecho.stream.errors import UserError

MIN_GAIN = 0.1  # a weaker pair is dead: making up for its gain would only bring up its noise
CENTRE_TOLERANCE = 0.02
_Seconds = Annotated[float, Meta(ge=-1e-6, le=1e-6)]


class PairResponse(Struct, frozen=True, array_like=True, gc=False):
    """A pair multiplies each tone by gain · exp(j · phase − j2π (f − centre) · delay)."""

    tx: int
    rx: int
    gain: Annotated[float, Meta(ge=0, le=1e6)]
    phase_rad: Annotated[float, Meta(ge=-7, le=7)]
    delay_s: _Seconds  # beyond time zero


class Calibration(Struct, frozen=True, kw_only=True):
    time_zero_s: _Seconds
    mirror: bool  # the board's x runs the other way
    centre_hz: Annotated[float, Meta(ge=1e6, le=1e12)]  # of the band that it was measured in
    pairs: Annotated[tuple[PairResponse, ...], Meta(max_length=MAX_PAIRS)]

    def misfit(self, array: RadarArray) -> str | None:
        """Why it is not for this array. None if it is."""
        if missing := set(array.pairs) - {(pair.tx, pair.rx) for pair in self.pairs}:
            return f"it lacks the pair {min(missing)}"
        if abs(array.band.centre_hz / self.centre_hz - 1) > CENTRE_TOLERANCE:
            return f"it is for a band around {self.centre_hz / 1e9:g} GHz"
        return None

    def correction(self, array: RadarArray) -> NDArray[np.complex64]:
        """The (pairs, tones) factors that turn the unit's tones into those of the ideal `array`."""
        if reason := self.misfit(array):
            raise UserError(
                f"The calibration does not fit the input ({array}): {reason}. "
                "Run `clearecho calibrate` with the same sensor and profile."
            )
        known = {(p.tx, p.rx): (p.gain, p.phase_rad, p.delay_s) for p in self.pairs}
        gain, phase_rad, delay_s = np.array([known[pair] for pair in array.pairs]).T[..., None]
        tones_hz = array.band.tones_hz
        cycles = (tones_hz - self.centre_hz) * delay_s
        cycles += tones_hz * (self.time_zero_s - array.time_zero_s)
        weight = (gain >= MIN_GAIN) / np.maximum(gain, MIN_GAIN)
        return np.asarray(weight * np.exp(2j * np.pi * cycles - 1j * phase_rad), np.complex64)
