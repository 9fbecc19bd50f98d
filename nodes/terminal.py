"""A status line over two small images in coloured blocks, redrawn in place.

The summary shares a core with the chain, and may be watched over a slow link. So every escape
code is made beforehand, and one is sent only where the colour changes.
"""

import os
import sys
from functools import cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from rich.color import Color, ColorSystem
from rich.console import COLOR_SYSTEMS, Console

from clearecho.stream.colours import LEVELS, SOURCE_COLOURS
from clearecho.stream.messages import Denoised, Floats, Signature

SIDE, SHADES = 24, 16  # a character holds two pixels, one above the other
UPPER_HALF, GAP = "▀", "  "
PLAIN, CLEAR_LINE, CLEAR_BELOW = "\x1b[0m", "\x1b[K", "\x1b[J"


@cache
def _picked(size: int) -> NDArray[np.int64]:
    return np.asarray(np.linspace(0, size - 1, SIDE).round(), np.int64)


def _code(upper: Color, lower: Color, system: ColorSystem) -> str:
    front, back = upper.downgrade(system), lower.downgrade(system)
    return f"\x1b[{';'.join(front.get_ansi_codes() + back.get_ansi_codes(foreground=False))}m"


class Terminal:
    def __init__(self) -> None:
        console = Console(stderr=True)
        self._system = None if console.no_color else COLOR_SYSTEMS.get(console.color_system or "")
        self._cells: dict[bool, list[str]] = {}  # by whether it is stale, then by the two shades
        if self._system and console.encoding.startswith("utf"):
            steps = np.linspace(0, 255, SHADES).astype(int)
            for stale, ramp in ((False, LEVELS[steps]), (True, np.tile(40 + steps // 4, (3, 1)).T)):
                colours = [Color.from_rgb(*rgb) for rgb in ramp.tolist()]
                self._cells[stale] = [_code(a, b, self._system) for a in colours for b in colours]

    def show(self, line: str, frame: Denoised | Signature, stale: bool) -> None:
        columns, rows = (size or 80 for size in os.get_terminal_size(sys.stderr.fileno()))
        lines = [line[: columns - 1]]  # a line that wrapped would put the cursor out
        if self._system and not stale:
            colour = Color.parse(SOURCE_COLOURS[frame.header.source])
            lines[0] = _code(Color.parse("#ffffff"), colour, self._system) + lines[0] + PLAIN
        fits = columns > 2 * SIDE + len(GAP) and rows > SIDE // 2 + 2
        if self._cells and fits and frame.image is not None:
            images = [image for image in (frame.image, frame.denoised) if image is not None]
            lines += map(GAP.join, zip(*(self._blocks(i, stale) for i in images), strict=True))
            lines.append("image".ljust(SIDE) + GAP + ("not denoised", "denoised")[len(images) - 1])
        # The cursor rests at the top, so that a log line from any node lands above the picture.
        back = f"\x1b[{len(lines) - 1}A" * (len(lines) > 1)
        sys.stderr.write("\r" + f"{CLEAR_LINE}\r\n".join(lines) + f"{CLEAR_BELOW}{back}\r")
        sys.stderr.flush()

    def _blocks(self, image: Floats, stale: bool) -> list[str]:
        down, across = (_picked(size) for size in image.shape)
        small = image[down[::-1, None], across]
        shades = (small.clip(0, 1) * (SHADES - 1) + 0.5).astype(int)
        codes = self._cells[stale]
        return [
            "".join(codes[cell] + UPPER_HALF * len(list(run)) for cell, run in groupby(row)) + PLAIN
            for row in (shades[::2] * SHADES + shades[1::2]).tolist()
        ]

    def clear(self) -> None:
        sys.stderr.write(f"\r{CLEAR_BELOW}")
        sys.stderr.flush()
