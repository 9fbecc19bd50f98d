"""The StackedSDAE's forward product, equation 23, as one call that allocates nothing.

x̃ = clip(W₂₂ φ(W₂₁ φ(W₁₂ φ(W₁₁ x̂))), 0, 1)        for any depth, each W with a bias

Memory traffic sets the speed, so the weights of inputs that are zero are never read. In a
sparse network that is most of them. If all fit in eight bits, they are kept in eight.
"""

from collections.abc import Sequence, Sized
from typing import Any, get_args

import numpy as np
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
BATCH_ROWS = 512
LINEAR, TANH, SIGMOID, RELU = range(4)  # in the order of `Activation`
CLIP = 4
NETWORK_TYPES = (
    array_of(np.int64, 2),
    array_of(np.int16, 2),
    array_of(np.float32, 2),
    array_of(np.float32, 2),
    array_of(np.uint32, 1),
)


class ForwardProduct:
    """The layers, laid out in the order in which the kernel reads them. Not thread safe."""

    def __init__(self, layers: Sequence[Layer], activation: Activation) -> None:
        shapes = np.array([layer.levels.shape for layer in layers], np.int64)
        strips = np.concatenate([_blocks(layer.levels) for layer in layers])
        if np.array_equal(strips.astype(np.int8), strips):
            strips = strips.astype(np.int8).view(np.int16)  # which `propagate` tells by the width
        levels = aligned_zeros(*strips.shape, dtype=np.int16)
        levels[:] = strips
        finish = np.concatenate([_blocks(np.stack((layer.steps, layer.bias))) for layer in layers])
        width = padded(int(shapes.max()), BLOCK)
        # The arguments of `propagate`.
        self.network = (
            np.column_stack((shapes, _functions(layers, activation))),
            levels,
            finish,
            aligned_zeros(2, width),
            np.zeros(width, np.uint32),
        )

    def __call__(self, rows: Floats, out: Floats) -> None:
        """Fill `out` (n, outputs) from `rows` (n, inputs). Both are C-contiguous float32."""
        _forward(rows, *self.network, out)


class BatchProduct:
    """The same product for many rows. They share each weight that is read, so BLAS is faster."""

    def __init__(self, layers: Sequence[tuple[Floats, Floats]], activation: Activation) -> None:
        """`layers` has each one's weights and bias."""
        self._layers = [
            (weights, np.pad(bias, (0, -len(bias) % LANES))[None], function)
            for (weights, bias), function in zip(
                layers, _functions(layers, activation), strict=True
            )
        ]
        self._codes = [aligned_zeros(BATCH_ROWS, bias.size) for _, bias, _ in self._layers]

    def __call__(self, rows: Floats) -> Floats:
        """The outputs for at most BATCH_ROWS rows, in a buffer that the next call overwrites."""
        for (weights, bias, function), codes in zip(self._layers, self._codes, strict=True):
            rows = np.matmul(rows, weights, out=codes[: len(rows), : weights.shape[1]])
            _finish(codes[: len(rows)], bias, function)
        return rows


def _functions(layers: Sized, activation: Activation) -> list[int]:
    return [get_args(Activation).index(activation)] * (len(layers) - 1) + [CLIP]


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


@kernel()
def _finish(codes: Floats, bias: Floats, function: int) -> None:
    for row in range(len(codes)):
        for first in range(0, codes.shape[1], LANES):
            value = load(codes, (row, first)) + load(bias, (0, first))
            store(codes, (row, first), _activate(value, function))


@kernel()
def propagate(
    layers: NDArray[np.int64],
    levels: NDArray[np.int16],
    finish: Floats,
    codes: Floats,
    active: NDArray[np.uint32],
) -> int:
    """Pass the input in `codes[0]` through the layers. Returns the row with the output."""
    if levels.shape[1] < BLOCK:
        return _propagate(layers, levels.view(np.int8), finish, codes, active)
    return _propagate(layers, levels, finish, codes, active)


@kernel()
def _propagate(
    layers: NDArray[np.int64],
    levels: NDArray[Any],
    finish: Floats,
    codes: Floats,
    active: NDArray[np.uint32],
) -> int:
    row = block = 0
    for layer in range(len(layers)):
        inputs, outputs, function = layers[layer, 0], layers[layer, 1], layers[layer, 2]
        source, target = layer & 1, 1 - (layer & 1)
        count = np.uint64(0)
        for k in range(inputs):
            active[count] = k
            count += np.uint64(codes[source, k] != 0)
        for first in range(0, outputs, BLOCK):
            a = b = c = d = repeat(0)
            for place in range(count):
                x, at = codes[source, active[place]], row + active[place]
                a += x * load(levels, (at, 0))
                b += x * load(levels, (at, LANES))
                c += x * load(levels, (at, 2 * LANES))
                d += x * load(levels, (at, 3 * LANES))
            for part, summed in enumerate((a, b, c, d)):
                lane = part * LANES
                value = summed * load(finish, (block, lane)) + load(finish, (block + 1, lane))
                store(codes, (target, first + lane), _activate(value, function))
            row += inputs
            block += 2
    return len(layers) & 1


@kernel((array_of(np.float32, 2, readonly=True), *NETWORK_TYPES, array_of(np.float32, 2)))
def _forward(
    rows: Floats,
    layers: NDArray[np.int64],
    levels: NDArray[np.int16],
    finish: Floats,
    codes: Floats,
    active: NDArray[np.uint32],
    out: Floats,
) -> None:
    if rows.shape[1] != layers[0, 0] or out.shape != (len(rows), layers[-1, 1]):
        raise ValueError("the rows do not have the model's size")
    for row in range(len(rows)):
        for k in range(rows.shape[1]):
            codes[0, k] = rows[row, k]
        result = propagate(layers, levels, finish, codes, active)
        for k in range(out.shape[1]):
            out[row, k] = codes[result, k]
