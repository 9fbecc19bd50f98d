"""Arrays of traces to raw frames: the order of the axes, the pairs, the time step and the band."""

import math
from collections.abc import Iterator
from itertools import islice, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.importers.contents import Contents
from clearecho.hw.importers.pairs import pairs_from_option
from clearecho.hw.importers.settings import ImportSettings
from clearecho.hw.walabot.profiles import BAND_CENTRES_HZ, PROFILES, TRACE_LENGTHS
from clearecho.stream.arrays import WALABOT_ANTENNAS_M, Pair, RadarArray
from clearecho.stream.errors import UserError
from clearecho.stream.messages import Header, Raw
from clearecho.stream.tones import NoBandError, band_of, measure_bins, to_tones

AXES = ("frames", "pairs", "samples")
MIN_SAMPLES, MAX_SAMPLES = 256, 1 << 16
BAND_TRACES = 160  # the band is measured on this many
MAX_VALUE = 1e6  # a trace stays within ±1, or ±32768 if it was saved as integers


class TraceFile:
    """One file's traces, as frames of (pairs, samples)."""

    def __init__(self, contents: Contents, settings: ImportSettings) -> None:
        self.path, self.step_s, self._values = contents.path, contents.step_s, contents.values
        self.pairs = pairs_from_option(settings.pairs) if settings.pairs else contents.pairs
        self._axes = _axes(contents, self.pairs, settings.axis_names)
        sizes = dict(zip(self._axes, self._values.shape, strict=True))
        self.count, self.samples = sizes.get("frames", 1), sizes["samples"]
        self._width = sizes.get("pairs", 1)
        if self._width != (len(self.pairs) if self.pairs else 1):
            raise UserError(
                f"{self.path} has {self._width} traces in a frame, and {len(self.pairs or ())} "
                "pairs are named. Name each trace's antennas in order, as in --pairs 1-2,1-3."
            )

    def __iter__(self) -> Iterator[NDArray[Any]]:
        if "frames" in self._axes:
            frames = self._values.slices(self._axes.index("frames"))
        else:
            frames = iter([self._values.whole()])
        within = [axis for axis in self._axes if axis != "frames"]
        for index, frame in enumerate(frames):
            traces = np.moveaxis(frame, within.index("samples"), -1).reshape(self._width, -1)
            if not -MAX_VALUE < float(traces.min()) <= float(traces.max()) < MAX_VALUE:
                raise UserError(
                    f"{self.path}, frame {index + 1}: a value is not finite, or is beyond "
                    f"±{MAX_VALUE:g}. Remove that frame, or save the file again."
                )
            yield traces


def _axes(
    contents: Contents, pairs: tuple[Pair, ...] | None, named: tuple[str, ...]
) -> tuple[str, ...]:
    """The name of each axis: as given, or else the one order that fits."""
    shape = contents.values.shape
    about = f"{contents.path} holds an array of shape {shape}"
    lengths = range(MIN_SAMPLES, MAX_SAMPLES + 1) if contents.step_s else TRACE_LENGTHS
    orders = [named] if named else list(permutations(AXES, len(shape)))
    if named and len(named) != len(shape):
        raise UserError(f"{about}. Give --axes one name for each of its {len(shape)} axes.")
    sized = {order: dict(zip(order, shape, strict=True)) for order in orders}
    orders = [order for order in orders if sized[order].get("samples", 0) in lengths]
    if not orders:
        raise UserError(
            f"{about}, with no {'samples ' * bool(named)}axis as long as a Walabot's trace: one of "
            f"{TRACE_LENGTHS}. Save whole traces, or a capture .npz with their dt."
        )
    width = len(pairs) if pairs else 1
    fitting = [order for order in orders if sized[order].get("pairs", 1) == width]
    if len(orders) == 1 or (AXES in fitting and contents.pairs):  # as a capture file has them
        return orders[0]
    if not pairs and 1 not in shape and len(shape) > 1:
        as_frames = ",".join(next(order for order in orders if "frames" in order))
        otherwise = f" If they are one pair's frames, add --axes {as_frames}." * (len(shape) == 2)
        raise UserError(
            f"{about}, and does not name its pairs. Give them in order, as in --pairs 1-2,1-3, or "
            f"--pairs sensor or narrow for that profile's pairs by rising tx, then rx.{otherwise}"
        )
    # Orders that differ only in what they call an axis of length one read the same.
    distinct = {tuple(a for a in order if sized[order][a] > 1): order for order in fitting}
    if len(distinct) > 1:
        choices = " or ".join(f"--axes {','.join(order)}" for order in distinct.values())
        raise UserError(f"{about}, which can be read in several ways. Add {choices}.")
    return (fitting or orders)[0]


class TraceReader:
    """Makes frames of every file that is laid out as the first is."""

    default_rate_hz = 10.0

    def __init__(self, files: Iterator[Contents], settings: ImportSettings) -> None:
        """Reads as many of `files` as it takes to measure the band."""
        self._settings = settings
        self._first = first = TraceFile(next(files), settings)

        def traces() -> Iterator[NDArray[Any]]:
            yield from (trace for frame in first for trace in frame)
            for contents in islice(files, 7):
                yield from (trace for frame in self.open(contents)[1] for trace in frame)

        sample = list(islice((trace for trace in traces() if np.ptp(trace)), BAND_TRACES))
        try:
            self._bins = measure_bins(np.array(sample or [np.zeros(first.samples)]))
        except NoBandError:
            raise UserError(
                f"{first.path} shows no band of tones, so it does not hold raw Walabot traces. "
                "Save what GetSignal gives, unfiltered; for an unusual layout see --axes."
            ) from None
        self._array = RadarArray(
            # A trace of no named pair is taken to come from the centre of the board.
            antennas_m=WALABOT_ANTENNAS_M if first.pairs else ((0.0, 0.0),),
            pairs=first.pairs or ((1, 1),),
            band=band_of(self._bins, first.samples, self._step_s()),
        )

    def _step_s(self) -> float:
        first, name = self._first, self._settings.profile
        if first.step_s:
            if name and not math.isclose(first.step_s, PROFILES[name].step_s):
                raise UserError(
                    f"{first.path} has a sample every {first.step_s * 1e12:g} ps, and the {name} "
                    f"profile every {PROFILES[name].step_s * 1e12:g} ps. Leave out --profile."
                )
            return first.step_s
        cycles = (self._bins.start + self._bins.stop - 1) / 2 / first.samples  # for each sample
        fitting = [
            other
            for other, profile in PROFILES.items()
            if first.samples in profile.samples
            and BAND_CENTRES_HZ[0] < cycles / profile.step_s < BAND_CENTRES_HZ[1]
        ]
        if fitting and name not in (None, *fitting):
            raise UserError(
                f"{first.path} does not fit the {name} profile: its {first.samples} samples and "
                f"its band are the {fitting[0]} profile's. Leave out --profile."
            )
        if not (name or fitting):
            raise UserError(
                f"{first.path} has no time axis, and no profile puts its tones in a Walabot's "
                "band. If the trace is whole, give --profile, or save its time axis with it."
            )
        return PROFILES[name or fitting[0]].step_s

    def open(self, contents: Contents) -> tuple[int, Iterator[NDArray[Any]]]:
        """How many frames a file has, and each one's traces in the first file's order."""
        file, first = TraceFile(contents, self._settings), self._first
        same_pairs = set(file.pairs or ()) == set(first.pairs or ())
        same_step = not (file.step_s and first.step_s) or math.isclose(file.step_s, first.step_s)
        if not (same_pairs and same_step and file.samples == first.samples):
            raise UserError(
                f"{file.path} differs from {first.path} in its pairs, its time step or the length "
                "of its traces. If it is whole, import it on its own."
            )
        if not (file.pairs and first.pairs) or file.pairs == first.pairs:
            return file.count, iter(file)
        order = [file.pairs.index(pair) for pair in first.pairs]
        return file.count, (traces[order] for traces in file)

    def frame(self, header: Header, traces: NDArray[Any]) -> Raw:
        return Raw(header=header, array=self._array, tones=to_tones(traces, self._bins))

    def __str__(self) -> str:
        return str(self._array)
