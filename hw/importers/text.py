"""Traces in CSV, TSV or plain text: in columns or in rows, with or without a time axis."""

import csv
import json
from collections import Counter
from contextlib import suppress
from itertools import compress, takewhile, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clearecho.hw.importers.contents import Contents, Stored
from clearecho.hw.importers.pairs import pairs_from_titles
from clearecho.hw.importers.time_axis import split_time_axis
from clearecho.hw.walabot.profiles import TRACE_LENGTHS
from clearecho.stream.errors import UserError

MAX_BYTES = 64 << 20  # four times the largest frame at full precision
# The comma comes last, so that a lone column of "0,25" reads as decimal commas.
DELIMITERS = (";", "\t", "|", " ", ",")
WIDE = 1000  # a line with more cells than this is a trace, and not one sample of each pair
_TIDY = (("−", "-"), ("\xa0", " "), ("[", ""), ("]", ""))  # brackets: a printed Python list


class _Line(NamedTuple):
    number: int
    text: str


def read_text(path: Path) -> Contents:
    lines = _lines(path)
    table = _Table(path, lines)
    heading = list(takewhile(lambda line: not table.is_data(line), lines))
    body = [line for line in lines[len(heading) :] if not line.text.startswith("#")]
    while body and not table.has_number(body[-1]):
        body.pop()  # a footer
    if not body:
        raise UserError(f"{path} holds no table of numbers. Give a trace file, .npy, .npz or .mat.")

    first = table.cells(body[0])
    if by_rows := len(first) > WIDE:
        titled = not _is_number(table.cells(body[-1])[0])
        titles = [[table.cells(line)[0] for line in body]]
        rows = table.numbers(body, skip=int(titled))
    else:
        if len(body) - 1 in TRACE_LENGTHS and first == list(map(str, range(len(first)))):
            del body[0]  # the column numbers that pandas writes as titles
        elif len(body) + 1 in TRACE_LENGTHS and heading and table.has_number(heading[-1]):
            body.insert(0, heading[-1])  # no title, but a first sample with a fault to report
        rows = table.numbers(body).T
        titles = [cells for cells in map(table.cells, heading) if len(cells) == len(rows)]

    def place(sample: int) -> str:
        if by_rows:
            return f"{path}, line {body[0].number}, column {sample + 1}"
        return f"{path}, line {body[sample].number}"

    if (samples := rows.shape[1]) not in TRACE_LENGTHS:
        raise UserError(
            f"{place(samples - 1)}: the trace ends after {samples} samples, and a Walabot's has "
            f"one of {TRACE_LENGTHS}. If the file was cut short or joined, save it again."
        )
    traces, is_trace, step_s = split_time_axis(rows, place)
    if not traces.size:
        raise UserError(f"{path} holds a time axis but no trace. Save the amplitudes too.")
    named = (pairs_from_titles(list(compress(row, is_trace)), path) for row in reversed(titles))
    return Contents(
        path=path,
        values=Stored.holding(traces if by_rows else traces.T),
        pairs=next(filter(None, named), None),
        step_s=step_s,
    )


def _lines(path: Path) -> list[_Line]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(
            f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a text file. Save one file "
            "for each frame, or a capture .npz."
        )
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace")  # which goes by the BOM
    for odd, plain in _TIDY:
        text = text.replace(odd, plain)
    lines = enumerate(text.splitlines(), 1)
    return [_Line(number, line) for number, line in lines if line.strip(' \t,;|"')]


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


class _Table:
    """Splits lines at whichever delimiter turns the most of them into numbers.

    A column with no number in it, such as one of remarks, is passed over.
    """

    def __init__(self, path: Path, lines: list[_Line]) -> None:
        self._path = path
        sample = [line.text[:2000] for line in lines[:: len(lines) // 200 + 1]]

        def numeric(delimiter: str) -> list[list[bool]]:
            return [list(map(_is_number, _split(text, delimiter))) for text in sample]

        def fit(delimiter: str) -> tuple[int, int]:
            found = numeric(delimiter)
            whole_lines = sum(sum(line) > 0.9 * len(line) for line in found)
            return (whole_lines, 0) if whole_lines > len(found) / 2 else (0, sum(map(sum, found)))

        self._delimiter = max(DELIMITERS, key=fit)
        columns = zip_longest(*numeric(self._delimiter)) if len(lines) > WIDE else ()
        self._wordy = {index for index, column in enumerate(columns) if not any(column)}

    def cells(self, line: _Line) -> list[str]:
        try:
            cells = _split(line.text.lstrip("#"), self._delimiter)
        except csv.Error as error:
            raise self._fault(line, "a cell is far too long for a number") from error
        return [cell for index, cell in enumerate(cells) if index not in self._wordy]

    def has_number(self, line: _Line) -> bool:
        return any(map(_is_number, self.cells(line)))

    def is_data(self, line: _Line) -> bool:
        cells = self.cells(line)
        if len(cells) > WIDE:  # a bad value in it is a fault to report, and no sign of a title
            return sum(map(_is_number, cells)) > len(cells) / 2
        return bool(cells) and all(map(_is_number, cells)) and not line.text.startswith("#")

    def numbers(self, lines: list[_Line], skip: int = 0) -> NDArray[np.float64]:
        if not (skip or self._wordy):  # a tidy table is read far faster in one go
            with suppress(ValueError):
                texts = [line.text for line in lines]
                tidy = np.loadtxt(texts, delimiter=self._delimiter, comments=None, ndmin=2)
                if np.isfinite(tidy).all():
                    return tidy
        rows = [self._values(line, skip) for line in lines]
        width = Counter(map(len, rows)).most_common(1)[0][0]
        for line, row in zip(lines, rows, strict=True):
            if len(row) != width:
                raise self._fault(line, f"there are {len(row)} values, and elsewhere {width}")
        table = np.array(rows)
        for row_index, column in np.argwhere(~np.isfinite(table))[:1]:
            raise self._fault(lines[row_index], f"{table[row_index, column]} is not finite")
        return table

    def _values(self, line: _Line, skip: int) -> list[float]:
        cells = self.cells(line)[skip:]
        try:
            return [float(cell.replace(",", ".")) for cell in cells]
        except ValueError:
            bad = next(cell for cell in cells if not _is_number(cell))
            raise self._fault(line, f"{bad[:40]!r} is not a number") from None

    def _fault(self, line: _Line, fault: str) -> UserError:
        return UserError(f"{self._path}, line {line.number}: {fault}. Mend it, or save it again.")


def _split(text: str, delimiter: str) -> list[str]:
    # A reader for each line, so that a stray quote cannot swallow the lines after it.
    line = text.strip(" ").rstrip(delimiter)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
