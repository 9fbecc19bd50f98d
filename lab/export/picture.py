"""One picture of an animation, drawn straight in the GIF's palette."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from clearecho.stream.colours import LEVELS, SOURCE_COLOURS, to_decibels
from clearecho.stream.messages import HALF_VIEW_DEG, Denoised, Floats

Canvas = NDArray[np.uint8]  # of places in the palette

SIDE, LEFT, GAP, BANNER, TOP = 216, 44, 52, 30, 56  # pixels
RIGHT = LEFT + SIDE + GAP  # where the second image begins
WIDTH, HEIGHT = RIGHT + SIDE + 56, TOP + SIDE + 44
PROFILE_DB = (-100, 0)

# The palette has three ramps: the levels, then white on the page, and white on the banner.
# Few levels make a small file.
SHADES, INKS = 32, 8
PAGE, ON_BANNER = SHADES, SHADES + INKS
_PALETTE = np.vstack(
    [
        LEVELS[np.linspace(0, 255, SHADES).astype(int)],
        np.linspace((21, 23, 28), (227, 230, 236), INKS),
        np.linspace(ImageColor.getrgb(SOURCE_COLOURS["replay"]), (255, 255, 255), INKS),
    ]
).astype(np.uint8)


def draw(frame: Denoised) -> Image.Image:
    if frame.image is None:
        canvas = _profile_page(frame.first_range_m, float(frame.range_m[-1])).copy()
        _draw_profile(canvas, frame.range_profile)
    else:
        canvas = _images_page().copy()
        for left, image in ((LEFT, frame.image), (RIGHT, frame.denoised)):
            if image is None:
                _write(canvas, "no model fits", left + SIDE // 2, TOP + SIDE // 2)
            else:
                large = Image.fromarray(image[::-1]).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
                canvas[TOP : TOP + SIDE, left : left + SIDE] = _shades(np.asarray(large))
    canvas[:BANNER] = ON_BANNER
    _write(canvas, frame.header.label, 10, BANNER // 2, align=0, size=17, ramp=ON_BANNER)
    state = "learning the background    " * frame.learning + f"{frame.header.time_s:.1f} s"
    _write(canvas, state, WIDTH - 10, BANNER // 2, align=1, size=15, ramp=ON_BANNER)
    picture = Image.fromarray(canvas)
    picture.putpalette(_PALETTE.tobytes())
    return picture


def _shades(share: NDArray[np.floating]) -> Canvas:
    return np.asarray(share.clip(0, 1) * (SHADES - 1) + 0.5, np.uint8)


@cache
def _images_page() -> Canvas:
    canvas = np.full((HEIGHT, WIDTH), PAGE, np.uint8)
    for left, title in ((LEFT, "Image"), (RIGHT, "Denoised")):
        _write(canvas, title, left + SIDE // 2, TOP - 12, size=15)
        _write(canvas, "azimuth (deg)", left + SIDE // 2, TOP + SIDE + 30)
        for angle_deg in (-HALF_VIEW_DEG, 0, HALF_VIEW_DEG):
            along = round(SIDE / 2 + (SIDE / 2 - 4) * angle_deg / HALF_VIEW_DEG)
            _write(canvas, f"{angle_deg:g}", left + along, TOP + SIDE + 11)
            _write(canvas, f"{angle_deg:g}", left - 5, TOP + SIDE - along, align=1)
    _write(np.rot90(canvas, -1), "elevation (deg)", HEIGHT - TOP - SIDE // 2, 11)
    bar = RIGHT + SIDE + 12
    canvas[TOP : TOP + SIDE, bar : bar + 12] = _shades(np.linspace(1, 0, SIDE))[:, None]
    for level in (0, 0.5, 1):
        _write(canvas, f"{level:g}", bar + 17, TOP + round(SIDE * (1 - level)), align=0)
    return canvas


@lru_cache(1)
def _profile_page(near_m: float, far_m: float) -> Canvas:
    canvas = np.full((HEIGHT, WIDTH), PAGE, np.uint8)
    width = RIGHT + SIDE - LEFT
    _write(canvas, "Echo (dB). These frames give no angles.", LEFT + width // 2, TOP - 12, size=15)
    _write(canvas, "range (m)", LEFT + width // 2, TOP + SIDE + 30)
    for share in np.linspace(0, 1, 5):
        range_m, level_db = near_m + share * (far_m - near_m), np.interp(share, (0, 1), PROFILE_DB)
        _write(canvas, f"{range_m:.2f}", LEFT + round(share * width), TOP + SIDE + 11)
        _write(canvas, f"{level_db:g}", LEFT - 5, TOP + round((1 - share) * SIDE), align=1)
    return canvas


def _draw_profile(canvas: Canvas, profile: Floats) -> None:
    """Filled from below, in the colours of the level."""
    area = canvas[TOP : TOP + SIDE, LEFT : RIGHT + SIDE]
    bins = np.linspace(0, len(profile) - 1, area.shape[1])
    level_db = np.interp(bins, np.arange(len(profile)), to_decibels(profile))
    heights = np.linspace(1, 0, SIDE)[:, None]
    area[:] = _shades(0.3 + 0.7 * heights) * (heights <= np.interp(level_db, PROFILE_DB, (0, 1)))


def _write(
    canvas: Canvas, text: str, x: int, y: int, align: float = 0.5, size: int = 13, ramp: int = PAGE
) -> None:
    """`align` is the share of the text that lies left of `x`. Its middle is at the height `y`."""
    ink = _ink(text, size)
    height, width = ink.shape
    left, top = x - round(align * width), y - height // 2
    np.copyto(canvas[top : top + height, left : left + width], ramp + ink, where=ink > 0)


@lru_cache(8)
def _ink(text: str, size: int) -> Canvas:
    font = ImageFont.load_default(size)
    mask = Image.new("L", (round(font.getlength(text)) + 1, size + 4))
    ImageDraw.Draw(mask).text((0, 0), text, 255, font)
    return np.asarray(np.asarray(mask) // (256 // INKS), np.uint8)
