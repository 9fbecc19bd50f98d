"""What a user may choose about a recording that is being made."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from clearecho.stream.errors import UserError

SEGMENT_MB, SEGMENT_S = 500.0, 3600.0
_Amount = Annotated[float, Meta(gt=0, le=1e9)]


class RecordingSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    force: bool = False  # overwrite an existing file; segments are only ever added to
    segment_mb: _Amount | None = None  # a new segment begins at this size,
    segment_s: _Amount | None = None  # or after this long
    keep_gb: _Amount | None = None  # with neither of these, nothing is ever deleted
    keep_segments: Annotated[int, Meta(ge=2)] | None = None

    def __post_init__(self) -> None:
        if self.keep_gb and self.keep_gb * 1e9 < 2 * self.segment_limits[0]:
            raise UserError(
                f"Keeping {self.keep_gb:g} GB leaves no room for two segments. "
                "Keep more, or make them smaller."
            )

    @property
    def segment_limits(self) -> tuple[float, float]:
        """In bytes, and in seconds."""
        fitting_mb = min(SEGMENT_MB, 100 * self.keep_gb) if self.keep_gb else SEGMENT_MB
        return 1e6 * (self.segment_mb or fitting_mb), self.segment_s or SEGMENT_S

    def in_segments(self, output: Path) -> bool:
        rules = (self.segment_mb, self.segment_s, self.keep_gb, self.keep_segments)
        return any(rules) or output.is_dir() or not (output.suffix or output.exists())
