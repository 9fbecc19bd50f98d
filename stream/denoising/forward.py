"""The StackedSDAE's forward product, equation 23, as one call that allocates nothing.

x̃ = clip(W₂₂ φ(W₂₁ φ(W₁₂ φ(W₁₁ x̂))), 0, 1)        for any depth, each W with a bias
"""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numba import int64
from numpy.typing import NDArray

from clearecho.stream.denoising.model import Activation, Layer
from clearecho.stream.lanes import (
    LANES,
    Lanes,
    aligned_zeros,
    array_of,
    kernel,
    load,
    padded,
    repeat,
    store,
    where_greater,
)
from clearecho.stream.messages import Floats

BLOCK = 4 * LANES  # outputs summed at once: four chains of additions hide each other's delay
LINEAR, TANH, SIGMOID, RELU = range(4)  # in the order of `Activation`
CLIP = 4


class ForwardProduct:
    """The layers, laid out in the order in which the kernel reads them. Not thread safe."""

    def __init__(self, layers: Sequence[Layer], activation: Activation) -> None:
        self._activation = get_args(Activation).index(activation)
        self._shapes = np.array([layer.levels.shape for layer in layers], np.int64)
        levels = np.concatenate([_blocks(layer.levels) for layer in layers])
        self._levels = aligned_zeros(*levels.shape, dtype=np.int16)
        self._levels[:] = levels
        self._steps = np.concatenate([_blocks(layer.steps[None]) for layer in layers])
        self._bias = np.concatenate([_blocks(layer.bias[None]) for layer in layers])
        self._codes = aligned_zeros(2, padded(int(self._shapes.max()), BLOCK))

    def __call__(self, images: Floats, out: Floats) -> None:
        """Fill `out` (n, outputs) from `images` (n, inputs). Both are C-contiguous float32."""
        _forward(
            images,
            self._shapes,
            self._levels,
            self._steps,
            self._bias,
            self._activation,
            self._codes,
            out,
        )


def _blocks(matrix: NDArray[Any]) -> NDArray[Any]:
    """Cut (rows, outputs) into strips of BLOCK outputs, and stack them."""
    rows, outputs = matrix.shape
    whole = np.pad(matrix, ((0, 0), (0, -outputs % BLOCK)))
    return whole.reshape(rows, -1, BLOCK).swapaxes(0, 1).reshape(-1, BLOCK)


@kernel(inline=True)
def _clip(x: Lanes, low: float, high: float) -> Lanes:
    x = where_greater(x, low, x, low)
    return where_greater(x, high, high, x)


@kernel(inline=True)
def _tanh(x: Lanes) -> Lanes:
    """To 1e-6: a Padé approximant at x/16, then four times the double-angle formula."""
    u = _clip(x, -9, 9) * (1 / 16)
    t = u * (15 + u * u) / (15 + 6 * u * u)
    for _ in range(4):
        t = (t + t) / (1 + t * t)
    return t


@kernel(inline=True)
def _activate(x: Lanes, activation: int) -> Lanes:
    if activation == RELU:
        return where_greater(x, 0, x, 0)
    if activation == CLIP:
        return _clip(x, 0, 1)
    if activation == TANH:
        return _tanh(x)
    if activation == SIGMOID:
        return 0.5 + 0.5 * _tanh(0.5 * x)
    return x


@kernel(
    (
        array_of(np.float32, 2, readonly=True),
        array_of(np.int64, 2),
        array_of(np.int16, 2),
        array_of(np.float32, 2),
        array_of(np.float32, 2),
        int64,
        array_of(np.float32, 2),
        array_of(np.float32, 2),
    )
)
def _forward(
    images: Floats,
    shapes: NDArray[np.int64],
    levels: NDArray[np.int16],
    steps: Floats,
    bias: Floats,
    activation: int,
    codes: Floats,
    out: Floats,
) -> None:
    if images.shape[1] != shapes[0, 0] or out.shape != (len(images), shapes[-1, 1]):
        raise ValueError("the images do not have the model's size")
    for image in range(len(images)):
        for pixel in range(images.shape[1]):
            codes[0, pixel] = images[image, pixel]
        row = block = 0
        for layer in range(len(shapes)):
            source, target = layer & 1, 1 - (layer & 1)
            function = CLIP if layer == len(shapes) - 1 else activation
            for first in range(0, shapes[layer, 1], BLOCK):
                a = b = c = d = repeat(0)
                for k in range(shapes[layer, 0]):
                    x = codes[source, k]
                    a += x * load(levels, (row + k, 0))
                    b += x * load(levels, (row + k, LANES))
                    c += x * load(levels, (row + k, 2 * LANES))
                    d += x * load(levels, (row + k, 3 * LANES))
                for part, summed in enumerate((a, b, c, d)):
                    at = (block, part * LANES)
                    value = summed * load(steps, at) + load(bias, at)
                    store(codes, (target, first + part * LANES), _activate(value, function))
                row += shapes[layer, 0]
                block += 1
        for pixel in range(out.shape[1]):
            out[image, pixel] = codes[len(shapes) & 1, pixel]
