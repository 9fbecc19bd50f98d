"""A model applied to one frame after another, each in one fused call."""

import numpy as np
from numba import boolean, float64, int64
from numpy.typing import ArrayLike, NDArray

from clearecho.stream.denoising.forward import NETWORK_TYPES, propagate
from clearecho.stream.denoising.gates import apply_gates, smooth
from clearecho.stream.denoising.history import PICTURES, lights_up, new_state, observe
from clearecho.stream.denoising.model import Model
from clearecho.stream.lanes import array_of, kernel
from clearecho.stream.messages import Floats

BEFORE = len(PICTURES)  # the row of `pixels` that holds the last result


class FrameSequence:
    """Holds the history, for a model that takes one. Not thread safe."""

    def __init__(self, model: Model) -> None:
        self._model, self._input = model, model.info.input
        self._no_ranges = np.zeros(self._input.shape, np.float32)
        pixels = np.zeros((BEFORE + 1, self._no_ranges.size), np.float32)
        self._work = (
            self._input.history,
            self._input.centred,
            self._input.smoothed,
            self._input.wakes,
            *new_state(self._input.shape),
            pixels,
            *model.forward.network,
        )
        self._count = 0

    def reset(self) -> None:
        """Forget the frames so far."""
        self._count = 0

    def step(
        self, image: Floats, range_m: Floats | None = None, scale: float = 0.0, time_s: float = 0.0
    ) -> Floats:
        """Denoise the next frame. Its arrays are C-contiguous float32 of the model's shape."""
        if range_m is None or not self._input.ranges:
            range_m, scale = self._no_ranges, 0.0
        out = np.empty(self._input.shape, np.float32)
        self._count = _step(image, range_m, scale, time_s, self._count, *self._work, out)
        return out

    def denoise(self, images: ArrayLike) -> Floats:
        """Denoise the next images (..., height, width), of which nothing else is known."""
        given = self._model.checked(images)
        out = np.empty_like(given)
        shape = (-1, *self._input.shape)
        for image, denoised in zip(given.reshape(shape), out.reshape(shape), strict=True):
            denoised[:] = self.step(image)
        return out


_GIVEN, _MATRIX = array_of(np.float32, 2, readonly=True), array_of(np.float32, 2)
_STATE = (_MATRIX, array_of(np.float64, 1), _MATRIX, array_of(np.float32, 3), _MATRIX)


@kernel((_GIVEN, _GIVEN, float64, float64, int64, *[boolean] * 4, *_STATE, *NETWORK_TYPES, _MATRIX))
def _step(
    image: Floats,
    range_m: Floats,
    scale: float,
    time_s: float,
    count: int,
    history: bool,
    centred: bool,
    smoothed: bool,
    wakes: bool,
    memory: Floats,
    clock: NDArray[np.float64],
    bins: Floats,
    means: Floats,
    pixels: Floats,
    layers: NDArray[np.int64],
    levels: NDArray[np.int16],
    finish: Floats,
    codes: Floats,
    active: NDArray[np.uint32],
    out: Floats,
) -> int:
    """Returns how many frames the history then holds."""
    if image.shape != out.shape or range_m.shape != out.shape:
        raise ValueError("the image does not have the model's size")
    flat, denoised = image.reshape(-1), out.reshape(-1)
    if wakes and count > 2 and lights_up(image, bins):
        count = 0
    if history:
        state = memory, clock, bins, means
        observe(image, range_m, scale, time_s, count, centred, *state, codes[0], pixels)
    else:
        for pixel in range(len(flat)):
            codes[0, pixel] = flat[pixel]
    drawing = codes[propagate(layers, levels, finish, codes, active)]
    if history:
        apply_gates(drawing, pixels, denoised)
        if smoothed and count:
            smooth(drawing, denoised, pixels[BEFORE])
        for pixel in range(len(flat)):
            pixels[BEFORE, pixel] = denoised[pixel]
    else:
        for pixel in range(len(flat)):
            denoised[pixel] = drawing[pixel]
    return count + 1
