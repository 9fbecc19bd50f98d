"""A model applied to many images that have nothing to do with each other.

With no past and no ranges, five of a history's views are just the image, and the other three and
most notes never vary. Their weights are summed beforehand, which leaves a seventh of the first
layer, and no history to keep.
"""

import numpy as np
from numpy.typing import NDArray

from clearecho.stream.denoising import centring, history
from clearecho.stream.denoising.forward import BATCH_ROWS, BatchProduct
from clearecho.stream.denoising.gates import apply_gates
from clearecho.stream.denoising.history import AVERAGED, FRAME, MEASURED, PICTURES, PLACE, SHIFT
from clearecho.stream.denoising.model import VIEWS, Model, cell_count
from clearecho.stream.lanes import kernel
from clearecho.stream.messages import Floats

COPIES = [history.IMAGE, history.KEPT, history.LEAST, history.QUICK, history.SLOW]
VARYING_NOTES = [FRAME, FRAME + 1, SHIFT, SHIFT + 1, SHIFT + 2, SHIFT + 3]
BLACK = 1e-5  # a darker image has no steady echo, and so goes the long way


class Batches:
    """Not thread safe."""

    def __init__(self, model: Model) -> None:
        self._model, self._input = model, model.info.input
        layers = [(layer.weights, layer.bias) for layer in model.layers]
        if self._input.history:
            layers[0] = self._folded(*layers[0])
            self._rows = np.zeros((BATCH_ROWS, len(layers[0][0])), np.float32)
            self._pixels = np.ones((len(PICTURES), self._input.sizes[1]), np.float32)
        self._product = BatchProduct(layers, model.info.activation)

    def _folded(self, weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
        shape, cells = self._input.shape, cell_count(self._input.shape)
        white, fixed = np.ones(shape, np.float32), np.empty(len(weights), np.float32)
        pixels = np.empty((len(PICTURES), white.size), np.float32)
        history.observe(
            white, 0 * white, 0.0, 0.0, 0, False, *history.new_state(shape), fixed, pixels
        )
        copies = np.add.outer(np.multiply(COPIES, cells), np.arange(cells))
        notes = np.add(VIEWS * cells, VARYING_NOTES)
        fixed[copies] = fixed[notes] = 0
        return np.vstack((weights[copies].sum(axis=0), weights[notes])), bias + fixed @ weights

    def __call__(self, images: Floats, out: Floats) -> None:
        """Fill `out` from `images`. Both are C-contiguous (n, height, width)."""
        for first in range(0, len(images), BATCH_ROWS):
            given, denoised = images[first : first + BATCH_ROWS], out[first : first + BATCH_ROWS]
            if not self._input.history:
                denoised.reshape(len(given), -1)[:] = self._product(given.reshape(len(given), -1))
                continue
            rows, shifts = self._rows[: len(given)], np.zeros((len(given), 2), np.int64)
            black = _observe(given, self._input.centred, rows, shifts, denoised)
            _gate(self._product(rows), shifts, self._pixels, denoised)
            for k in np.flatnonzero(black):
                denoised[k] = self._model.denoise(given[k])


@kernel(fast=True)
def _observe(
    images: Floats, centred: bool, rows: Floats, shifts: NDArray[np.int64], measured: Floats
) -> NDArray[np.bool_]:
    """Each image's one view and varying notes, and itself over its peak. Says which are black."""
    width, cells = images.shape[2], rows.shape[1] - 6
    across, black = (width + 1) // 2, np.empty(len(images), np.bool_)
    people = np.empty(cells, np.float32)
    for k in range(len(images)):
        given, flat = images[k].reshape(-1), measured[k].reshape(-1)
        view, notes, peak, most = rows[k, :cells], rows[k, cells:], np.float32(1e-6), np.float32(0)
        for pixel in range(len(flat)):
            flat[pixel] = min(max(given[pixel], np.float32(0)), np.float32(1))
            peak = max(peak, flat[pixel])
        gain = np.float32(1 / peak)
        for pixel in range(len(flat)):
            flat[pixel] *= gain
        for y in range(cells // across):
            for x in range(across):
                view[np.uint64(y * across + x)] = flat[np.uint64(2 * (y * width + x))]
        for cell in range(cells):
            people[cell] = history.presence(view[cell], view[cell], view[cell])
            most = max(most, view[cell])
        black[k], notes[0], notes[1] = most * peak < BLACK, peak, history.is_lit(peak)
        if centred:
            shifts[k] = centring.centre(view.reshape(1, cells), people, width, notes[2:])
        for note in range(len(notes)):
            notes[note] *= history.NOTE_GAIN
    return black


@kernel()
def _gate(outputs: Floats, shifts: NDArray[np.int64], pixels: Floats, images: Floats) -> None:
    """Turn the measured `images` into the denoised ones. Every pixel is steady and trusted."""
    _, height, width = images.shape
    for k in range(len(images)):
        flat = images[k].reshape(-1)
        for pixel in range(len(flat)):
            pixels[AVERAGED, pixel] = pixels[MEASURED, pixel] = flat[pixel]
        centring.find_places(height, width, shifts[k, 0], shifts[k, 1], pixels[PLACE])
        apply_gates(outputs[k], pixels, flat)
