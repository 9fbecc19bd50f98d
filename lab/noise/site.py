"""What was recorded at a site, as the levels that its pictures are cut from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.arrays import RadarArray
from clearecho.stream.denoising.model import ModelInput
from clearecho.stream.errors import UserError
from clearecho.stream.imaging.settings import ImagingSettings
from clearecho.stream.messages import Aperture, Floats, SignatureAxes
from clearecho.stream.signatures.denoiser import misfit
from clearecho.stream.signatures.settings import SignatureSettings
from clearecho.stream.signatures.transforms import as_image

Kind = Literal["image", "doppler", "range"]
Frames = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class View:
    """How the site's pictures are formed. An array of levels tells only its axes."""

    shape: tuple[int, int]
    axes: SignatureAxes | None = None  # None for frontal images
    array: RadarArray | None = None
    picture: SignatureSettings | None = None
    imaging: ImagingSettings | None = None
    aperture: Aperture | None = None

    @property
    def kind(self) -> Kind:
        return self.axes.kind if self.axes else "image"

    @property
    def span(self) -> int:
        """The frames in one picture."""
        return self.shape[1] if self.axes else 1

    @property
    def alike(self) -> tuple[int, ...]:
        """The axes of (n, rows, columns) along which the noise has the same statistics."""
        return (0, 2) if self.axes else (0,)


@dataclass(frozen=True, kw_only=True)
class Site:
    """Levels are in decibels. Each frame is a signature's column, or a whole frontal image."""

    view: View
    levels_db: Floats  # (frames, rows) or (frames, rows, columns)
    time_s: NDArray[np.float64]  # since its own recording began
    stretch: Frames  # frames with one number follow each other with no gap
    least_peak_db: float = -240.0  # a frontal image's full scale is never lower
    # What people did, if that is known: a name, and the frame in the middle of it.
    events: tuple[tuple[str, int], ...] = ()

    @classmethod
    def joined(cls, parts: Sequence["Site"]) -> "Site":
        first = parts[0]
        made_for = ModelInput(
            shape=first.view.shape, aperture=first.view.aperture, signature=first.view.axes
        )
        for view in (part.view for part in parts[1:]):
            reason = made_for.misfit(view.shape, view.aperture)
            if reason or (view.axes and (reason := misfit(made_for, view.shape, view.axes))):
                raise UserError(
                    f"A model of the first file would not fit the others: {reason}. "
                    "Give files from one sensor, at one rate."
                )
        offsets = np.cumsum([0, *(len(part.time_s) for part in parts)]).tolist()
        placed = list(zip(parts, offsets, strict=False))
        return replace(
            first,
            levels_db=np.concatenate([part.levels_db for part in parts]),
            time_s=np.concatenate([part.time_s for part in parts]),
            stretch=np.concatenate([part.stretch + offset for part, offset in placed]),
            events=tuple(
                (name, at + offset) for part, offset in placed for name, at in part.events
            ),
        )

    @property
    def frame_s(self) -> float:
        return float(np.median(np.diff(self.time_s))) if len(self.time_s) > 1 else 0.0

    def starts(self, allowed: Mask) -> Frames:
        """The first frame of every picture that holds only allowed frames, and no gap."""
        span, before = self.view.span, np.concatenate(([0], np.cumsum(allowed)))
        first = np.arange(max(len(allowed) - span + 1, 0))
        whole = before[first + span] - before[first] == span
        return np.flatnonzero(whole & (self.stretch[first] == self.stretch[first + span - 1]))

    def patches(self, starts: Frames, span: int | None = None) -> Floats:
        """(n, rows, columns), in decibels. A signature's may have any `span`."""
        if self.view.axes is None:
            return self.levels_db[starts]
        frames = starts[:, None] + np.arange(span or self.view.span)
        return np.ascontiguousarray(self.levels_db[frames].swapaxes(1, 2))

    def shown(self, power: Floats, beside: Floats) -> Floats:
        """Pictures of `power` in 0..1, on the scale that a node would give those of `beside`."""
        least = np.float32(10 ** (self.least_peak_db / 10))
        peaks = np.maximum(beside.max(axis=(1, 2), keepdims=True), least)
        if self.view.axes:
            return as_image(power, self.view.axes.kind, peaks)
        return np.asarray(np.sqrt(power / peaks))


def power_of(levels_db: NDArray[np.floating]) -> Floats:
    return np.exp(np.float32(np.log(10) / 10) * levels_db, dtype=np.float32)
