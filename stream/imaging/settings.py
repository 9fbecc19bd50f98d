"""What a user may choose about imaging."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from clearecho.stream.errors import UserError

Mount = Literal[0, 90, 180, 270]


class ImagingSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    min_range_m: float = 0.25  # nearer than this, the direct coupling drowns everything
    max_range_m: float = 4.7
    mount_deg: Mount = 0  # the board's turn from USB end down, from +x towards +y
    mirror: bool = False  # the board's x runs the other way
    background: Path | None = None  # a recording of the empty room; else it is learned
    calibration: Path | None = None  # to use instead of the one that the frames carry
    detect: bool = False  # also find the echoes that a tracker needs

    def __post_init__(self) -> None:
        if not 0 <= self.min_range_m < self.max_range_m <= 1000:
            raise UserError(
                f"The range gate {self.min_range_m:g}–{self.max_range_m:g} m is not usable. "
                "Give a --min-range of 0 or more and a larger --max-range, up to 1000."
            )

    @property
    def ranges_m(self) -> tuple[float, float]:
        return self.min_range_m, self.max_range_m
