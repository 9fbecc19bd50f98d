"""The scan profiles that give raw signals."""

import math
from typing import Literal, NamedTuple

ProfileName = Literal["sensor", "narrow", "short-range"]


class Profile(NamedTuple):
    code: int  # for the SDK's SetProfile
    samples: tuple[int, ...]  # in a trace
    step_s: float
    pairs: int | None  # None where the number is not known for certain


PROFILES: dict[ProfileName, Profile] = {
    "sensor": Profile(0x20000, (8192,), 9.765625e-12, 40),
    "narrow": Profile(0x20001, (4096,), 19.53125e-12, 12),
    "short-range": Profile(0x10000, (4096, 2048), 9.765625e-12, None),
}
TRACE_LENGTHS = sorted({count for profile in PROFILES.values() for count in profile.samples})
BAND_CENTRES_HZ = (5e9, 9e9)  # US units centre on 6.8 GHz, and EU units on 7.15 GHz


def snapped(step_s: float) -> float:
    """A profile's exact step, if this is one that was rounded when it was saved."""
    exact = (profile.step_s for profile in PROFILES.values())
    return next((known for known in exact if math.isclose(step_s, known, rel_tol=1e-3)), step_s)
