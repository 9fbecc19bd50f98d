"""The mean tones of a recording of the empty room."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clearecho.stream.arrays import RadarArray
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Raw, Tones
from clearecho.stream.recording.reader import open_recording

MIN_SHARED_TONES = 0.95  # two measurements of one band may differ in their faint edge tones


@dataclass(frozen=True, kw_only=True)
class EmptyRoom:
    path: Path
    array: RadarArray
    tones: Tones

    def tones_for(self, array: RadarArray) -> Tones:
        """The mean tones, in the order of `array`'s pairs."""
        rows = {pair: row for row, pair in enumerate(self.array.pairs)}
        _, theirs, ours = np.intersect1d(
            np.rint(array.band.tones_hz / 1e5),
            np.rint(self.array.band.tones_hz / 1e5),
            return_indices=True,
        )
        if not rows.keys() >= set(array.pairs) or len(ours) < MIN_SHARED_TONES * array.band.count:
            raise UserError(
                f"The background {self.path} ({self.array}) does not have the pairs and tones "
                f"of the input ({array}). Record it with the same sensor and profile."
            )
        tones = np.zeros((len(array.pairs), array.band.count), np.complex64)
        tones[:, theirs] = self.tones[[rows[pair] for pair in array.pairs]][:, ours]
        return tones


def read_empty_room(path: Path) -> EmptyRoom:
    array, summed, count = None, np.zeros((), np.complex128), 0
    for frame in open_recording(path):
        if not isinstance(frame, Raw) or array not in (None, frame.array):
            raise UserError(f"{path} can't be a background: it must hold one array's raw traces.")
        array, summed, count = frame.array, summed + frame.tones, count + 1
    assert array is not None  # a recording with no frames does not open
    return EmptyRoom(path=path, array=array, tones=(summed / count).astype(np.complex64))
