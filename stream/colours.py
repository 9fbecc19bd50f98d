"""The colours that the window, the terminal and exports share. They need no plotting library."""

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.messages import Floats

Colours = NDArray[np.uint8]  # (..., red, green and blue)

SOURCE_COLOURS = {"live": "#1a7f37", "simulated": "#b35900", "replay": "#1f5fbf"}
SPAN_DB = 30.0  # of an image on the dB scale


def _ramp(anchors: str) -> Colours:
    known = np.frombuffer(bytes.fromhex(anchors), np.uint8).reshape(-1, 3)
    places = np.linspace(0, 255, len(known))
    channels = [np.interp(np.arange(256), places, channel) for channel in known.T]
    return np.rint(np.column_stack(channels)).astype(np.uint8)


# Inferno (CC0), whose lightness rises evenly from black.
LEVELS = _ramp(
    "000003 0b0726 240b4e 410967 5d126e 781c6d 932567 ae305b "
    "c73e4c dc5039 ed6825 f7850e fba40a f9c52c f2e660 fcfea4"
)
# Even steps of hue at one lightness in Oklab, which leaves brightness free to show the level.
RANGES = _ramp(
    "fb8d85 f5955f e4a242 c9b13c a4be55 76c87b 3ccca3 00cbc9 0dc5e9 58bbff 88aeff b0a1ff"
)


def to_decibels(amplitude: Floats) -> Floats:
    level_db: Floats = 20 * np.log10(np.maximum(amplitude, 1e-12))
    return level_db


def shades(share: Floats) -> NDArray[np.uint8]:
    """Values in 0..1 as places in a ramp."""
    return np.asarray(share.clip(0, 1) * 255 + 0.5, np.uint8)
