"""Takes out the frame-to-frame wobble of each pair's gain and phase.

A wobble of 1% in a wardrobe's echo is as strong as a person, and trembles like one. The direct
coupling is stronger still and nobody disturbs it, so it tells how each pair's gain has moved.
The static echoes then get their say: the correction is applied as far as they bear it out.
"""

from clearecho.stream.imaging.ranging import IM, RE
from clearecho.stream.lanes import LANES, Lanes, kernel, load, repeat, store, total, where_greater
from clearecho.stream.messages import Floats

MAX_WOBBLE = 0.2  # more than this is no wobble: the pair has no coupling to speak of


@kernel(inline=True)
def _wobble(rest: Floats, static: Floats, first: int) -> tuple[Lanes, Lanes]:
    """Sixteen pairs' change of gain: what is left of their coupling, over its static value."""
    re, im = (len(rest) - 1, RE, first), (len(rest) - 1, IM, first)
    r_re, r_im, b_re, b_im = load(rest, re), load(rest, im), load(static, re), load(static, im)
    power = b_re * b_re + b_im * b_im + 1e-30
    inverse = where_greater(r_re * r_re + r_im * r_im, MAX_WOBBLE**2 * power, 0, 1 / power)
    return (r_re * b_re + r_im * b_im) * inverse, (r_im * b_re - r_re * b_im) * inverse


@kernel(inline=True)
def _effect(static: Floats, bin: int, first: int, g_re: Lanes, g_im: Lanes) -> tuple[Lanes, Lanes]:
    b_re, b_im = load(static, (bin, RE, first)), load(static, (bin, IM, first))
    return g_re * b_re - g_im * b_im, g_re * b_im + g_im * b_re


@kernel(inline=True)
def steady(rest: Floats, static: Floats) -> None:
    """Correct `rest`, the echoes less `static`, in place. The last bin of each is the coupling."""
    expected = found = repeat(0)
    for first in range(0, rest.shape[2], LANES):
        g_re, g_im = _wobble(rest, static, first)
        for bin in range(len(rest) - 1):
            re, im = _effect(static, bin, first, g_re, g_im)
            expected += re * re + im * im
            found += re * load(rest, (bin, RE, first)) + im * load(rest, (bin, IM, first))
    share = min(total(found) / (total(expected) + 1e-60), 1.0)
    for first in range(0, rest.shape[2] if share > 0 else 0, LANES):
        g_re, g_im = _wobble(rest, static, first)
        for bin in range(len(rest) - 1):
            re, im = _effect(static, bin, first, g_re * share, g_im * share)
            store(rest, (bin, RE, first), load(rest, (bin, RE, first)) - re)
            store(rest, (bin, IM, first), load(rest, (bin, IM, first)) - im)
