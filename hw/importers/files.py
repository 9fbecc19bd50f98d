"""A list of files as one stream of frames."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from clearecho.hw.importers.contents import Contents
from clearecho.hw.importers.matlab import mat_arrays
from clearecho.hw.importers.numpy_files import npy_arrays, npz_arrays
from clearecho.hw.importers.settings import ImportSettings
from clearecho.hw.importers.text import read_text
from clearecho.hw.importers.traces import TraceReader
from clearecho.hw.importers.variables import gather
from clearecho.hw.importers.volumes import VolumeReader, holds_volumes
from clearecho.stream.errors import UserError, log
from clearecho.stream.messages import Capture, Stamper

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".npy", ".npz", ".mat")
UNIX_TIMES_S = (1e9, 4e9)  # times within these are dates, from 2001 to 2096
MAX_DURATION_S = 1e9


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """The files, and those in any folders, with `frame2` before `frame10`."""
    files = []
    for path in paths:
        inside = [path]
        if path.is_dir():
            visible = path.glob("[!.]*")
            inside = [file for file in visible if file.suffix.lower() in SUFFIXES]
        if not inside:
            raise UserError(f"The folder {path} has no file that ends in {', '.join(SUFFIXES)}.")
        files += inside

    def key(path: Path) -> list[str | int]:
        parts = re.split(r"(\d+)", str(path).casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    return sorted(files, key=key)


def read_file(path: Path, settings: ImportSettings) -> Contents:
    match path.suffix.lower():
        case ".npy":
            return gather(path, npy_arrays(path), settings)
        case ".npz":
            return gather(path, npz_arrays(path), settings)
        case ".mat":
            return gather(path, mat_arrays(path), settings)
        case ".xls" | ".xlsx" | ".ods":
            raise UserError(f"{path} is a spreadsheet. Save it as CSV, and import that.")
        case ".mcap":
            raise UserError(f"{path} is a recording already. Play it with `clearecho replay`.")
    return read_text(path)


class Import:
    """The frames of some files, in the order given. Only one file is open at a time."""

    def __init__(self, paths: list[Path], settings: ImportSettings) -> None:
        self._paths, self._settings = paths, settings
        self._first = read_file(paths[0], settings)
        self.reader: TraceReader | VolumeReader
        if holds_volumes(self._first, settings):
            self.reader = VolumeReader(self._first, settings)
        else:
            self.reader = TraceReader(self._files(), settings)
        self.count_hint = len(paths) * self.reader.open(self._first)[0]
        self._period_s = 1 / (settings.rate_hz or self.reader.default_rate_hz)
        if self.count_hint > 1 and self._first.times_s is None and not settings.rate_hz:
            log.info(
                "The frames have no times, so they are taken to come at %g Hz. "
                "To change that, give --rate.",
                self.reader.default_rate_hz,
            )

    def _files(self) -> Iterator[Contents]:
        return chain([self._first], (read_file(path, self._settings) for path in self._paths[1:]))

    def __iter__(self) -> Iterator[Capture]:
        stamper = Stamper(self._paths[0].name.encode(errors="replace").decode()[:128], "imported")
        origin_s, last_s = None, None
        for contents in self._files():
            count, frames = self.reader.open(contents)
            times_s = self._times_s(contents, count)
            if last_s is not None and times_s[0] <= last_s:  # this file's clock starts afresh
                times_s = times_s - times_s[0] + last_s + self._period_s
            origin_s, last_s = times_s[0] if origin_s is None else origin_s, times_s[-1]
            if last_s - origin_s > MAX_DURATION_S:
                raise UserError(f"{contents.path}: time spans decades. Give --rate instead.")
            for time_s, values in zip(times_s, frames, strict=True):
                header = stamper.stamp(float(time_s - origin_s))
                if UNIX_TIMES_S[0] < time_s < UNIX_TIMES_S[1]:
                    header = replace(header, wall_ns=round(time_s * 1e9))
                yield self.reader.frame(header, values)

    def _times_s(self, contents: Contents, count: int) -> NDArray[np.float64]:
        times_s = contents.times_s
        if times_s is None or self._settings.rate_hz:
            return np.arange(count, dtype=np.float64) * self._period_s
        remedy = "Save one time in seconds for each frame, or give --rate instead."
        if len(times_s) != count:
            raise UserError(
                f"{contents.path} has {len(times_s)} times for {count} frames. {remedy}"
            )
        for index in np.flatnonzero(np.diff(times_s) < 0)[:1]:
            raise UserError(f"{contents.path}: time runs backwards at frame {index + 2}. {remedy}")
        if times_s[0] > UNIX_TIMES_S[1] or (count > 1 and times_s[0] == times_s[-1]):
            raise UserError(f"{contents.path}: time stands still, or is not in seconds. {remedy}")
        return times_s
