"""Whether a sensor that comes back still sees the room that it saw before."""

from collections.abc import Sequence

import numpy as np

from clearecho.stream.messages import Tones

SCANS = 8  # on either side of the gap: in their mean, whatever moves fades
STRONG = 30.0  # an echo counts if it has this many times the power of the quiet ranges
SAME = 0.1**2  # of its power, may an echo differ by; drift stays within 1% and 2°
MIN_SAME_SHARE = 0.1
COUPLING_CELLS = 5


def background_changed(scans_before: Sequence[Tones], scans_after: Sequence[Tones]) -> bool:
    """People and their ghosts change the echoes at many ranges, but leave some as they were.

    A sensor that has moved, or whose phases have, leaves none.
    """
    before, after = np.mean(scans_before, axis=0), np.mean(scans_after, axis=0)
    window = np.blackman(before.shape[1])
    old, difference = (
        (np.abs(np.fft.ifft(tones * window)) ** 2).mean(axis=0)
        for tones in (before, after - before)
    )
    quiet = np.quantile(old, 0.1)
    same = difference <= SAME * old + 3 * quiet
    # The direct coupling is the same in any room, so it can tell only of the phases.
    coupling = int(old.argmax())
    in_room = old > STRONG * quiet
    in_room.put(range(coupling - COUPLING_CELLS, coupling + COUPLING_CELLS + 1), False, "wrap")
    return not same[coupling] or bool(same[in_room].sum() < MIN_SAME_SHARE * in_room.sum())
