"""Sixteen floats as one value in a kernel. LLVM maps it to the registers that the processor has.

Most kernels are plain loops, which the compiler vectorises. It gives up in silence on those that shuffle
values or keep many in registers, and they then run several times slower. Indices here are flat and unchecked.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, njit, types
from numpy.typing import NDArray

from edge.audio.samples import Floats

Vector = Any
"""Adds, subtracts and multiplies lane by lane. It exists only inside kernels."""

WIDTH = 16
_BYTES = 4 * WIDTH
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
# numba's own annotations describe the functions below, and not what these make of them.
_intrinsic: Callable[[Any], Any] = extending.intrinsic
_for_python_and_kernels: Callable[[Callable[[int], Floats]], Callable[[int], Floats]] = cast(
    Any, extending.register_jitable
)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("Vector")
extending.register_model(_VectorType)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _FLOATS)
)


@_for_python_and_kernels
def aligned(size: int) -> Floats:
    """Empty, and on a cache line: a load that straddles two costs double."""
    room = np.empty(size + WIDTH, np.float32)
    skipped = (_BYTES - np.int64(room.ctypes.data) % _BYTES) // 4
    return room[skipped : skipped + size]


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    if kind.dtype != types.float32 or kind.layout != "C":
        raise TypeError(f"vectors are read from contiguous float32, not {kind}")
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _FLOATS.as_pointer())


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return _VECTOR(array, types.intp), emit


@_intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, _VECTOR), emit


def _shuffled(builder: Any, one: Any, other: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), WIDTH)(list(lanes)))


@_intrinsic
def repeated(_: Any, value: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), values[0], ir.IntType(32)(0))
        return _shuffled(builder, first, first, [0] * WIDTH)

    return _VECTOR(types.float32), emit


def _of_two(emit: Callable[[Any, Any, Any], Any]) -> Any:
    def typed(_: Any, one: Any, other: Any) -> Any:
        return _VECTOR(_VECTOR, _VECTOR), lambda _, builder, __, values: emit(builder, *values)

    return _intrinsic(typed)


def _shuffle(lanes: Sequence[int]) -> Any:
    """A function that picks these lanes from two vectors laid end to end."""
    return _of_two(lambda builder, one, other: _shuffled(builder, one, other, lanes))


def _greater(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


maximum = _of_two(_greater)


@_intrinsic
def highest(_: Any, vector: Any) -> Any:
    """The greatest lane."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        top, turn = values[0], WIDTH
        while turn := turn // 2:
            top = _greater(builder, top, _shuffled(builder, top, top, range(turn, turn + WIDTH)))
        return builder.extract_element(top, ir.IntType(32)(0))

    return types.float32(_VECTOR), emit


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    apply = _of_two(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    extending.overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _VECTOR else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")

_ZIPPED = np.arange(2 * WIDTH).reshape(2, -1).T.ravel().tolist()
_zip_low, _zip_high = _shuffle(_ZIPPED[:WIDTH]), _shuffle(_ZIPPED[WIDTH:])


@njit(forceinline=True)
def transpose(source: Floats, rows: NDArray[np.int64], column: int, out: Floats, at: int) -> None:
    """Write `WIDTH` vectors: lane i of vector j is source[rows[i] + column + j]."""
    a, b = _zip_rows(source, rows, column, 0), _zip_rows(source, rows, column, 1)
    c, d = _zip_rows(source, rows, column, 2), _zip_rows(source, rows, column, 3)
    for quarter in range(4):
        vectors = _zip(a[quarter], b[quarter], c[quarter], d[quarter])
        for j in range(4):
            store(out, at + (4 * quarter + j) * WIDTH, vectors[j])


@njit(forceinline=True)
def _zip_rows(source: Floats, rows: NDArray[np.int64], column: int, first: int) -> tuple[Vector, ...]:
    a, b = load(source, rows[first] + column), load(source, rows[first + 4] + column)
    c, d = load(source, rows[first + 8] + column), load(source, rows[first + 12] + column)
    return _zip(a, b, c, d)


@njit(forceinline=True)
def _zip(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, ...]:
    low, high = (_zip_low(a, c), _zip_low(b, d)), (_zip_high(a, c), _zip_high(b, d))
    return _zip_low(*low), _zip_high(*low), _zip_low(*high), _zip_high(*high)


_MANTISSA_BITS = 23
_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)
_LN_2 = np.float32(math.log(2))
_ARTANH = tuple(np.float32(2 / odd) for odd in (1, 3, 5, 7))


@njit(fastmath={"contract"}, error_model="numpy")
def log(value: float | np.float32) -> np.float32:
    """Of one positive, normal float32. A loop that calls the C library's is not vectorised."""
    # value = 2^exponent × m with m near 1, and ln m = 2 artanh((m − 1) / (m + 1)).
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS)
    m = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
    x = (m - np.float32(1)) / (m + np.float32(1))
    a, b, c, d = _ARTANH
    return np.float32(np.float32(exponent) * _LN_2 + x * (a + x * x * (b + x * x * (c + x * x * d))))
