"""What a user may have to say about files, because the files do not."""

import re

from msgspec import Struct

from clearecho.hw.walabot.profiles import ProfileName
from clearecho.stream.errors import UserError

Span = tuple[float, float]


class ImportSettings(Struct, frozen=True, kw_only=True):
    profile: ProfileName | None = None
    pairs: str | None = None
    axes: str | None = None
    variable: str | None = None
    rate_hz: float | None = None
    theta_deg: Span | None = None
    phi_deg: Span | None = None
    range_cm: Span | None = None

    @property
    def axis_names(self) -> tuple[str, ...]:
        names = tuple(re.findall(r"\w+", (self.axes or "").lower()))
        others = sorted(name for name in names if name != "samples")
        usable = others in ([], ["frames"], ["pairs"], ["frames", "pairs"])
        if names and not (usable and names.count("samples") == 1):
            raise UserError(
                f"--axes {self.axes} is not usable. Name each axis in order, once, from frames, "
                "pairs and samples: for example --axes samples,pairs."
            )
        return names
