"""A study's results as one HTML file that needs nothing else. All text in it stays text."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { text-align: left }
"""


class Report:
    def __init__(self, title: str) -> None:
        self._parts = [
            f'<!doctype html><html lang="en"><meta charset="utf-8"><style>{_STYLE}</style>',
            _element("title", title),
            _element("h1", title),
        ]

    def section(self, heading: str, text: str) -> None:
        self._parts += [_element("h2", heading), _element("p", text)]

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        lines = [_row("th", header), *(_row("td", row) for row in rows)]
        self._parts += ["<table>", *lines, "</table>"]

    def figure(self, figure: Figure, description: str) -> None:
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=110)
        data = base64.b64encode(png.getvalue()).decode()
        self._parts.append(f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">')

    def html(self) -> bytes:
        return "\n".join([*self._parts, "</html>\n"]).encode()


def spread(values: NDArray[np.float64], digits: int) -> str:
    return f"{values.mean():.{digits}f} ± {values.std():.{digits}f}" if values.size else ""


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(_element(tag, cell) for cell in cells)}</tr>"
