"""A float32 vector value for Numba, so that sums stay in registers.

The type is LLVM's generic vector, which it lowers to whatever instructions the CPU has. Offsets count
elements of a C-contiguous array, and nothing here checks bounds.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import models, register_model

_NO_WRAPPERS: Any = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # they would only add compiling time
inlined = njit(error_model="numpy", forceinline=True, **_NO_WRAPPERS)
intrinsic: Any = extending.intrinsic  # its own type hints count the typing context as an argument

# A tuple's length is part of its Numba type, so passing one of these selects the width at compile time.
NARROW = (0,) * 4
WIDE = (0,) * 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_BYTES = ir.VectorType(ir.IntType(8), 64)


lowest_bit: Any = numbers.trailing_zeros


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    skip = -buffer.ctypes.data % 64
    return buffer[skip : skip + size].view(dtype).reshape(shape)


def as_tiles(points: np.ndarray, tile: int) -> np.ndarray:
    """tiles x columns x tile: the rows of `points` side by side, the last tile padded with zeros."""
    rows, columns = points.shape
    whole = rows // tile
    tiles = aligned_zeros(-(-rows // tile), columns, tile, dtype=points.dtype.type)
    tiles[:whole] = points[: whole * tile].reshape(whole, tile, columns).transpose(0, 2, 1)
    tiles[whole:, :, : rows % tile] = points[whole * tile :].T
    return tiles


def from_tiles(tiles: np.ndarray, rows: int) -> np.ndarray:
    return np.ascontiguousarray(tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:rows])


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def _pointer(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _repeat(builder: Any, value: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, _constant(first, 0, _INT))


def _constant(like: Any, value: float, element: Any = _FLOAT) -> Any:
    return ir.Constant(ir.VectorType(element, like.type.count), [value] * like.type.count)


@intrinsic
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, args, ir.VectorType(_FLOAT, len(width))), align=4)

    return Lanes(len(width))(array, offset, width), build


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(context, builder, signature, args, args[2].type), align=4)
        return context.get_dummy_value()

    return types.none(array, offset, value), build


@intrinsic
def splat(_: Any, number: Any, width: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, context.cast(builder, args[0], number, types.float32), len(width))

    return Lanes(len(width))(number, width), build


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0].type
        name = f"llvm.fmuladd.v{vector.count}f32"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * 3), name), args
        )

    return a(a, b, c), build


@intrinsic
def below(_: Any, a: Any, b: Any) -> Any:
    """One bit per lane, set where a < b."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(a.width))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, b), build


@intrinsic
def where_below(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return a(a, b, then, otherwise), build


@intrinsic
def moved_up(_: Any, before: Any, lanes: Any) -> Any:
    """Each lane takes the value of the one before it, and the first takes the last of `before`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = range(lanes.width - 1, 2 * lanes.width - 1)
        return builder.shuffle_vector(*args, ir.Constant(ir.VectorType(_INT, lanes.width), list(places)))

    return lanes(before, lanes), build


@intrinsic
def at_most(_: Any, codes: Any, offset: Any, threshold: Any) -> Any:
    """One bit for each of 64 bytes, set where the byte is at most the threshold."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_pointer(context, builder, signature, args, _BYTES), align=1)
        bits = builder.icmp_unsigned("<=", values, _repeat(builder, args[2], _BYTES.count))
        return builder.bitcast(bits, ir.IntType(_BYTES.count))

    return types.uint64(codes, offset, types.uint8), build


@intrinsic
def count_bits(_: Any, counts: Any, offset: Any, bits: Any) -> Any:
    """Add one to each of 64 bytes whose bit is set."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, signature, args, _BYTES)
        ones = builder.zext(builder.bitcast(args[2], ir.VectorType(ir.IntType(1), _BYTES.count)), _BYTES)
        builder.store(builder.add(builder.load(pointer, align=1), ones), pointer, align=1)
        return context.get_dummy_value()

    return types.none(counts, offset, types.uint64), build


def _binary(operation: Callable[[Any, Any, Any], Any]) -> Any:
    def typer(_: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda context, builder, signature, args: operation(builder, *args)

    return intrinsic(typer)


def _ratio(builder: Any, a: Any, b: Any) -> Any:
    zero = _constant(a, 0.0)
    return builder.select(builder.fcmp_ordered(">", b, zero), builder.fdiv(a, b), zero)


add = _binary(lambda builder, a, b: builder.fadd(a, b))
subtract = _binary(lambda builder, a, b: builder.fsub(a, b))
divide = _binary(lambda builder, a, b: builder.fdiv(a, b))
multiply = _binary(lambda builder, a, b: builder.fmul(a, b))
larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
ratio = _binary(_ratio)  # a / b, and 0 where b is not positive
