"""What a user may choose about learning a site."""

from typing import Literal

from msgspec import Struct

NoiseName = Literal["real", "gan", "awgn", "mix", "shaped"]
Span = tuple[float, float]  # from and to, in seconds


class LearningSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    noise: NoiseName = "real"
    snr_db: float | None = None  # else it is estimated, if anyone was recorded
    snr_only: bool = False  # no pair has another SNR, or is empty
    pairs: int | None = None  # else as many as suit the pictures' size
    gan_steps: int = 2000
