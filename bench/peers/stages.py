"""The peers' imager and denoiser, which do less than ours.

Their background is a plain running mean, they find no ranges and apply no gates, and they check
no message. The shipped weights need views of the last frames, so they borrow our kernel for that.
"""

from collections.abc import Callable

import numpy as np

from bench import forward, imaging
from bench.timing import hot
from clearecho.stream.denoising.history import PICTURES, new_state, observe

Stage = Callable[[np.ndarray], np.ndarray]
SHAPE = (31, 31)


def fastest(forms: dict[str, Callable[[], np.ndarray]]) -> Callable[[], np.ndarray]:
    times = hot(forms, rounds=5, round_s=0.005)
    return forms[min(times, key=times.__getitem__)]


def imager() -> Stage:
    cube, background = imaging.as_cube(imaging.TONES), imaging.TONES.copy()
    form = fastest(imaging.blas_forms(cube))

    def image(tones: np.ndarray) -> np.ndarray:
        rest = tones - background
        np.add(background, 0.01 * rest, out=background)
        cube[imaging.GRID.row, imaging.GRID.column] = rest
        peaks = form()
        return peaks / (peaks.max() + 1e-30)

    return image


def denoiser() -> Stage:
    rows = forward.ROWS.copy()
    product = fastest({"numpy": forward.with_numpy(rows), "onnx": forward.with_onnx(rows)})
    state, pixels = new_state(SHAPE), np.empty((len(PICTURES), 961), np.float32)
    no_ranges, count = np.zeros(SHAPE, np.float32), 0

    def denoise(image: np.ndarray) -> np.ndarray:
        nonlocal count
        observe(image, no_ranges, 0.0, 0.0, count, True, *state, rows[0], pixels)
        count += 1
        return product().reshape(-1)[:961].reshape(SHAPE).copy()

    for writable in (True, False):  # compile for both now, and not in the trial
        blank = no_ranges.copy()
        blank.flags.writeable = writable
        denoise(blank)
    return denoise
