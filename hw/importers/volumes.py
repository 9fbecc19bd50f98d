"""Saved `GetRawImage` results to frames. They do not say which arena they cover."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.importers.contents import Contents
from clearecho.hw.importers.settings import ImportSettings
from clearecho.hw.walabot.profiles import TRACE_LENGTHS
from clearecho.stream.errors import UserError, log
from clearecho.stream.messages import Arena, Header, Volume

# KAIST-ITC's public fall-detection recordings, which are the only ones known by their shape.
USUAL_SHAPE = (19, 19, 86)
USUAL_ARENA = ((-45.0, 45.0), (-45.0, 45.0), (10.0, 180.0))
MAX_VOXELS = 1 << 24
_OPTIONS = "--theta-deg MIN MAX, --phi-deg MIN MAX and --range-cm MIN MAX"


def holds_volumes(contents: Contents, settings: ImportSettings) -> bool:
    shape = contents.values.shape
    if len(shape) != 3:
        return len(shape) == 4
    of_traces = contents.pairs or contents.step_s or settings.axes or settings.pairs
    return not of_traces and max(shape) < min(TRACE_LENGTHS)


class VolumeReader:
    """Makes frames of every file whose images have the shape of the first one's."""

    default_rate_hz = 5.0

    def __init__(self, first: Contents, settings: ImportSettings) -> None:
        self._shape = shape = first.values.shape[-3:]
        if min(shape) < 2 or math.prod(shape) > MAX_VOXELS:
            raise UserError(
                f"{first.path} holds an array of shape {first.values.shape}. GetRawImage frames "
                f"are (theta, phi, range), with 2 or more of each and up to {MAX_VOXELS} voxels."
            )
        given = (settings.theta_deg, settings.phi_deg, settings.range_cm)
        if not all(given) and shape != USUAL_SHAPE:
            raise UserError(
                f"{first.path} has the shape of GetRawImage frames, {shape}, which do not say "
                f"what they cover. Give the arena that they were taken with: {_OPTIONS}."
            )
        theta, phi, range_cm = (
            span or usual for span, usual in zip(given, USUAL_ARENA, strict=True)
        )
        try:
            range_m = (range_cm[0] / 100, range_cm[1] / 100)
            self._arena = Arena(theta_deg=theta, phi_deg=phi, range_m=range_m)
        except ValueError as error:
            raise UserError(f"{str(error).capitalize()}. Give {_OPTIONS}.") from error
        if not all(given):
            log.info(
                "Taking the arena to be theta %g to %g°, phi %g to %g° and %g to %g cm. "
                "If it was not, give %s.",
                *(*theta, *phi, *range_cm, _OPTIONS),
            )

    def open(self, contents: Contents) -> tuple[int, Iterator[NDArray[Any]]]:
        """How many frames a file has, and each one's voxels."""
        values = contents.values
        if values.shape[-3:] != self._shape or len(values.shape) > 4:
            raise UserError(
                f"{contents.path} has shape {values.shape}, and the frames before it "
                f"{self._shape}. Import it on its own."
            )
        single = len(values.shape) == 3

        def frames() -> Iterator[NDArray[Any]]:
            for index, voxels in enumerate([values.whole()] if single else values.slices(0)):
                if not ((voxels >= 0) & (voxels <= 255) & (np.rint(voxels) == voxels)).all():
                    raise UserError(
                        f"{contents.path}, frame {index + 1}: a value is not a whole number from "
                        "0 to 255. Save the images as GetRawImage gives them."
                    )
                yield voxels

        return 1 if single else values.shape[0], frames()

    def frame(self, header: Header, voxels: NDArray[Any]) -> Volume:
        return Volume(header=header, arena=self._arena, voxels=voxels.astype(np.uint8))

    def __str__(self) -> str:
        return f"{'×'.join(map(str, self._shape))} voxels"
