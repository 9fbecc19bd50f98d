"""Sixteen float32 values as one number inside numba kernels.

Radar loops are short (40 pairs, 31 angles), too short for the compiler to vectorise well by
itself. A `Lanes` value says what to do outright. It takes + − * / with other lanes or with
scalars, and LLVM maps it to whatever the processor has: AVX-512, AVX2, SSE or NEON.
"""

import math
import operator
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import DTypeLike, NDArray

from clearecho.stream.folders import runtime_folder

LANES = 16
HUGE_PAGE = 2 << 20
Lanes = Any  # exists only in compiled code

_Function = TypeVar("_Function", bound=Callable[..., Any])
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


def kernel(
    signature: Any = None, *, inline: bool = False, fast: bool = False
) -> Callable[[_Function], _Function]:
    """Compile a function, cached on disk: on import if given a signature, else when called.

    `fast` is for plain loops over finite values: their minima and maxima can then be vectorised.
    It reorders no sum. That would make a fresh kernel and a cached one differ in the last bit.
    """
    liberties = {"nnan", "ninf", "nsz"} if fast else False
    compiled: Callable[[_Function], _Function] = numba.njit(
        signature,
        cache=True,
        nogil=True,
        error_model="numpy",
        forceinline=inline,
        fastmath=liberties,
    )

    def decorate(function: _Function) -> _Function:
        try:
            return compiled(function)
        except RuntimeError as error:
            if "cannot cache" not in str(error):
                raise
        # The install is read-only and the user has no home, so numba found nowhere to write.
        numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = str(runtime_folder() / "kernels")
        return compiled(function)

    return decorate


def array_of(dtype: DTypeLike, ndim: int, *, readonly: bool = False) -> Any:
    """The type of a C-contiguous array, for a kernel's signature."""
    return types.Array(numba.from_dtype(np.dtype(dtype)), ndim, "C", readonly=readonly)


def padded(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    # Between frames the processor forgets its pages too. numpy asks for huge ones in a block
    # of 4 MiB or more, and those that are never touched cost nothing.
    boundary = HUGE_PAGE if size > HUGE_PAGE // 4 else 64
    memory = np.zeros(padded(size, boundary) + boundary, np.uint8)
    start = -memory.ctypes.data % boundary
    return memory[start : start + size].view(dtype).reshape(shape)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _as_lanes(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments as vectors, each scalar repeated in every lane."""
    vectors = []
    for value, kind in zip(args, signature.args, strict=True):
        if kind != _lanes:
            scalar = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, _INDICES([0] * LANES))
        vectors.append(value)
    return vectors


def _pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """The address of `array[index]`, as that of sixteen of the array's elements."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    element = cgutils.get_item_pointer(context, builder, array_type, array, index)
    vector = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(element, vector.as_pointer())


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """`load(array, index)`: sixteen float32 or integer elements, from the tuple `index` on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_pointer(context, builder, signature, args), align=1)
        return values if array.dtype == types.float32 else builder.sitofp(values, _VECTOR)

    return _lanes(array, index), build


@_intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """`store(array, index, values)`: the opposite of `load`, for float32."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, signature, args), align=4)

    return types.void(array, index, values), build


@_intrinsic
def repeat(_: Any, scalar: Any) -> Any:
    """`repeat(scalar)`: the scalar in every lane."""
    return _lanes(scalar), lambda *call: _as_lanes(*call)[0]


@_intrinsic
def _shift_in(_: Any, values: Any, scalar: Any) -> Any:
    """Move every lane down by one, and put the scalar in the last."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = _as_lanes(context, builder, signature, args)
        return builder.shuffle_vector(*operands, _INDICES(list(range(1, LANES + 1))))

    return _lanes(values, scalar), build


@kernel(inline=True)
def load_column(matrix: NDArray[np.float32], first_row: int, column: int) -> Lanes:
    """Sixteen elements down a column. Those past the last row are zero."""
    values = repeat(0)
    for lane in range(LANES):
        row = np.uint64(first_row + lane)
        values = _shift_in(
            values, matrix[row, np.uint64(column)] if row < len(matrix) else np.float32(0)
        )
    return values


@_intrinsic
def where_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`where_greater(a, b, then, otherwise)`: lane by lane, `then if a > b else otherwise`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, then, otherwise = _as_lanes(context, builder, signature, args)
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _lanes(a, b, then, otherwise), build


@_intrinsic
def total(_: Any, values: Any) -> Any:
    """`total(values)`: the sum of the lanes, as a float64."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = args[0]
        for distance in (8, 4, 2, 1):
            partners = _INDICES([lane ^ distance for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.fpext(builder.extract_element(sums, ir.IntType(32)(0)), ir.DoubleType())

    return types.float64(values), build


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    @_intrinsic
    def compute(_: Any, a: Any, b: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            operands = _as_lanes(context, builder, signature, args)
            return getattr(builder, instruction)(*operands, flags=["contract"])  # allows FMA

        return _lanes(a, b), build

    for python_operator in operators:
        extending.overload(python_operator)(
            lambda a, b: (lambda a, b: compute(a, b)) if _lanes in (a, b) else None
        )


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul)
_define_arithmetic("fdiv", operator.truediv)
