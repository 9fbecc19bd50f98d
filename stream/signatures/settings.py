"""What a user may choose about live signatures."""

from typing import Annotated

from msgspec import Meta, Struct

_Metres = Annotated[float, Meta(ge=0, le=1e4)]


class SignatureSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    gate_m: tuple[_Metres, _Metres] = (0.5, 4.5)
    keep_static: bool = False  # else what does not move is taken out
    rows: Annotated[int, Meta(ge=8, le=1024)] = 64
    columns: Annotated[int, Meta(ge=1, le=1024)] = 15  # in a message, and so in a model's input
    # Of spectrograms only:
    window: Annotated[int, Meta(ge=4)] = 50  # in sweeps
    narrowband: bool = False  # use the middle tone alone, with no gate

    def __post_init__(self) -> None:
        if self.gate_m[0] >= self.gate_m[1]:
            raise ValueError("`gate_m` must run from a lower to a higher range")


# The paper's: 0.75 s of ±250 Hz or of 0–10 m, from 500 sweeps a second in frames of 25.
PAPER = SignatureSettings(gate_m=(0.0, 10.0), keep_static=True, narrowband=True)
PAPER_RATE_HZ, PAPER_SWEEPS = 500, 25
