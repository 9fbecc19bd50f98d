"""Antenna arrays: where the antennas are, which pairs are measured, and at which tones.

Positions are in metres from the centre of the board, USB end down: x across, y up.
The command line and the supervisor need the names in `ARRAYS`, so numpy loads only on use.
"""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LIGHT_M_PER_S = 299_792_458.0
MAX_PAIRS = 512
MAX_TONES = 4096

Pair = tuple[int, int]  # tx and rx antenna numbers, counted from 1
_Metres = Annotated[float, Meta(ge=-10, le=10)]


class Band(Struct, frozen=True, kw_only=True):
    """Evenly stepped tones."""

    start_hz: Annotated[float, Meta(ge=1e6, le=1e12)]
    step_hz: Annotated[float, Meta(ge=1e3, le=1e10)]
    count: Annotated[int, Meta(ge=2, le=MAX_TONES)]

    @property
    def tones_hz(self) -> "NDArray[np.float64]":
        import numpy as np

        return self.start_hz + self.step_hz * np.arange(self.count, dtype=np.float64)

    @property
    def stop_hz(self) -> float:
        return self.start_hz + self.step_hz * (self.count - 1)

    @property
    def centre_hz(self) -> float:
        return (self.start_hz + self.stop_hz) / 2

    @property
    def wavelength_m(self) -> float:
        """At the centre of the band."""
        return LIGHT_M_PER_S / self.centre_hz

    @property
    def unambiguous_range_m(self) -> float:
        return LIGHT_M_PER_S / (2 * self.step_hz)

    def __str__(self) -> str:
        return f"{self.count} tones at {self.start_hz / 1e9:g}–{self.stop_hz / 1e9:g} GHz"


class RadarArray(Struct, frozen=True, kw_only=True):
    """All that is needed to make sense of a frame of tones. Every frame carries it."""

    antennas_m: Annotated[tuple[tuple[_Metres, _Metres], ...], Meta(max_length=2 * MAX_PAIRS)]
    pairs: Annotated[tuple[Pair, ...], Meta(min_length=1, max_length=MAX_PAIRS)]
    band: Band
    time_zero_s: Annotated[float, Meta(ge=-1e-6, le=1e-6)] = 0.5e-9  # the delay at zero range

    def __post_init__(self) -> None:
        known = len(self.antennas_m)
        for tx, rx in self.pairs:
            if not (1 <= tx <= known and 1 <= rx <= known):
                raise ValueError(f"pair ({tx}, {rx}) names an antenna outside 1–{known}")

    @property
    def pair_positions_m(self) -> "NDArray[np.float64]":
        """Shape (pairs, tx and rx, x and y)."""
        import numpy as np

        positions: NDArray[np.float64] = np.array(self.antennas_m)[np.array(self.pairs) - 1]
        return positions

    def paths_m(self, points_m: "NDArray[np.float64]") -> "NDArray[np.float64]":
        """The way from tx to each of the (n, 3) points and on to rx, shape (pairs, n)."""
        import numpy as np

        antennas = np.array(self.antennas_m)
        x, y, z = points_m.T
        legs = np.sqrt((x - antennas[:, :1]) ** 2 + (y - antennas[:, 1:]) ** 2 + z**2)
        tx, rx = np.array(self.pairs).T - 1
        paths: NDArray[np.float64] = legs[tx] + legs[rx]
        return paths

    def __str__(self) -> str:
        return f"{len(self.pairs)} pair{'s' * (len(self.pairs) > 1)} with {self.band}"


_FOUR_BY_FOUR_M = tuple(
    (x, y) for y in (0.056, 0.036, 0.016, -0.004) for x in (-0.03, -0.01, 0.01, 0.03)
)
WALABOT_ANTENNAS_M = (*_FOUR_BY_FOUR_M, (-0.03, -0.024), (0.03, -0.024))

EU_BAND = Band(start_hz=6.3e9, step_hz=12.5e6, count=137)  # what every known real trace has
US_BAND = Band(start_hz=3.3e9, step_hz=12.5e6, count=561)  # as the vendor and the paper state

WALABOT = RadarArray(
    antennas_m=WALABOT_ANTENNAS_M,
    pairs=(
        *((tx, rx) for tx in (1, 4, 17, 18) for rx in (2, 3, 6, 7, 10, 11, 14, 15)),
        *((1, rx) for rx in (4, 8, 12, 16, 18)),
        *((17, rx) for rx in (8, 12, 16)),
    ),
    band=EU_BAND,
)

WALABOT_US = replace(WALABOT, band=US_BAND)

# The paper's array: sixteen receivers 2 cm apart, lit by one transmitter at their centre.
IDEAL_4X4 = RadarArray(
    antennas_m=(*_FOUR_BY_FOUR_M, (0.0, 0.026)),
    pairs=tuple((17, rx) for rx in range(1, 17)),
    band=US_BAND,
)

# What the simulator, `train` and `evaluate` offer by name.
ARRAYS = {"walabot": WALABOT, "walabot-us": WALABOT_US, "ideal-4x4": IDEAL_4X4}
