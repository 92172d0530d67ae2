"""A float32 vector of fixed length for Numba, which LLVM keeps in SIMD registers.

A kernel uses it to accumulate whole rows without a store for each term. Vectors
support `+ - * /` with each other and with scalars. Lengths must be compile-time constants.
An `index` is a row of a matrix that is one vector wide, or the (row, column) of a vector's start.
"""

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gfsbench.ops.cpu.processor import LANE_COUNT

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_CACHE_LINE_BYTES = 64  # on x86-64 and most Arm processors
_FMA_FLAGS = ("contract",)  # a·b + c may be one instruction; nothing is reordered
literal_intrinsic = intrinsic(prefer_literal=True)


class Vector(types.Type):
    def __init__(self, length: int) -> None:
        self.length = length
        # LLVM scalarizes a loop-carried vector unless its lane count is a power of two.
        self.lane_count = 2 ** (length - 1).bit_length()
        super().__init__(f"Vector{length}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lane_count))


def _shuffle(builder: ir.IRBuilder, vector: ir.Value, indices: Iterable[int]) -> ir.Value:
    """Return the elements at `indices`, padded with undefined lanes that are never stored."""
    mask = list(indices)
    mask += [vector.type.count] * (Vector(len(mask)).lane_count - len(mask))
    undefined = vector.type(ir.Undefined)  # selected by the indices past the end of `vector`
    return builder.shuffle_vector(vector, undefined, ir.VectorType(_INT, len(mask))(mask))


def _broadcast(
    context: Any, builder: ir.IRBuilder, value: ir.Value, value_type: Any, length: int
) -> Any:
    """Expand a scalar or a shorter vector to `length`, repeating each element consecutively."""
    if not isinstance(value_type, Vector):
        number = context.cast(builder, value, value_type, types.float32)
        value = builder.insert_element(ir.VectorType(_FLOAT, 1)(None), number, _INT(0))
    count = getattr(value_type, "length", 1)
    return _shuffle(builder, value, (index * count // length for index in range(length)))


def _get_pointer(
    context: Any, builder: ir.IRBuilder, signature: Any, args: Any, length: int
) -> ir.Value:
    """Return a pointer to `length` floats. `args` starts with an array and an index."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    if isinstance(index_type, types.BaseTuple):
        row, column = (
            context.cast(builder, builder.extract_value(args[1], axis), value_type, types.intp)
            for axis, value_type in enumerate(index_type)
        )
        offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    else:
        row = context.cast(builder, args[1], index_type, types.intp)
        offset = builder.mul(row, row.type(length))
    start = builder.gep(array.data, [offset])
    return builder.bitcast(start, ir.VectorType(_FLOAT, length).as_pointer())


def _register_elementwise(function: Callable, emit: Callable[..., ir.Value]) -> None:
    """Overload `function` for two vectors. A shorter vector or a scalar is broadcast."""

    @type_callable(function)
    def _(context: Any) -> Callable:
        def infer_type(a: Any, b: Any) -> Vector | None:
            lengths = [value_type.length for value_type in (a, b) if isinstance(value_type, Vector)]
            return Vector(max(lengths)) if lengths else None

        return infer_type

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        length = signature.return_type.length
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, *pair, length) for pair in pairs))


def _emit_max(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)  # a NaN in `a` stays


_register_elementwise(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FMA_FLAGS))
_register_elementwise(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FMA_FLAGS))
_register_elementwise(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FMA_FLAGS))
_register_elementwise(operator.truediv, lambda builder, a, b: builder.fdiv(a, b, flags=_FMA_FLAGS))
_register_elementwise(max, _emit_max)


@literal_intrinsic
def zeros(typing: Any, length: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return ir.VectorType(_FLOAT, signature.return_type.lane_count)(None)

    return Vector(length.literal_value)(length), emit


@literal_intrinsic
def load(typing: Any, array: Any, index: Any, length: Any) -> Any:
    """Return the `length` elements of `array` at `index`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        start = _get_pointer(context, builder, signature, args, length.literal_value)
        return _shuffle(builder, builder.load(start, align=4), range(length.literal_value))

    return Vector(length.literal_value)(array, index, length), emit


@literal_intrinsic
def prefetch(typing: Any, array: Any, index: Any, length: Any) -> Any:
    """Prefetch the start of the vector at `index`. The hardware prefetcher loads the rest."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        pointer = ir.IntType(8).as_pointer()
        function_type = ir.FunctionType(ir.VoidType(), [pointer, _INT, _INT, _INT])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        start = builder.bitcast(
            _get_pointer(context, builder, signature, args, length.literal_value), pointer
        )
        for offset in range(
            0, min(4 * length.literal_value, 8 * _CACHE_LINE_BYTES), _CACHE_LINE_BYTES
        ):
            # The arguments mean: read access, maximum locality, data cache.
            builder.call(function, [builder.gep(start, [_INT(offset)]), _INT(0), _INT(3), _INT(1)])

    return types.void(array, index, length), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector` to `array` at `index`."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        start = _get_pointer(context, builder, signature, args, vector.length)
        offset = 0
        while offset < vector.length:
            remaining_count = vector.length - offset
            size = 2 ** (remaining_count.bit_length() - 1)  # the largest power of two that fits
            segment = _shuffle(builder, args[2], range(offset, offset + size))
            target = builder.gep(builder.bitcast(start, _FLOAT.as_pointer()), [_INT(offset)])
            builder.store(segment, builder.bitcast(target, segment.type.as_pointer()), align=4)
            offset += size

    return types.void(array, index, vector), emit


@literal_intrinsic
def sum_slices(typing: Any, vector: Any, slice_count: Any) -> Any:
    """Return the sum of each of `slice_count` equal, contiguous slices of `vector`."""
    count = slice_count.literal_value

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        value, size = args[0], vector.length // count
        while size > 1:
            term_count = next(factor for factor in range(2, size + 1) if size % factor == 0)
            size //= term_count
            # Add whole registers while a slice has several, and then neighbouring lanes.
            stride = size if count == 1 or size % LANE_COUNT == 0 else 1
            first = [
                index // stride * stride * term_count + index % stride
                for index in range(count * size)
            ]
            source = value
            value = _shuffle(builder, source, first)
            for term in range(1, term_count):
                other = _shuffle(builder, source, (index + term * stride for index in first))
                value = builder.fadd(value, other, flags=_FMA_FLAGS)
        return value

    return Vector(count)(vector, slice_count), emit


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """Return e^x for a vector or a float32 of at most 88. Unlike libm's, it vectorizes.

    With n = round(x / ln 2) and r = x − n·ln 2, e^x = 2^n·e^r, and e^r is a short Taylor series.
    """

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        floats = args[0].type
        ints = ir.VectorType(_INT, x.lane_count) if isinstance(x, Vector) else _INT

        def multiply_add(a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
            return builder.fadd(builder.fmul(a, b, flags=_FMA_FLAGS), c, flags=_FMA_FLAGS)

        power = _emit_max(builder, args[0], floats(-87.0))
        rounding_constant = floats(1.5 * 2**23 + 127)  # adding it leaves n + 127 in the lowest bits
        shifted = multiply_add(power, floats(1 / math.log(2)), rounding_constant)
        r = multiply_add(
            builder.fsub(shifted, rounding_constant, flags=_FMA_FLAGS), floats(-math.log(2)), power
        )
        series = floats(1 / math.factorial(6))
        for degree in reversed(range(6)):
            series = multiply_add(series, r, floats(1 / math.factorial(degree)))
        scale = builder.bitcast(builder.shl(builder.bitcast(shifted, ints), ints(23)), floats)
        return builder.fmul(series, scale, flags=_FMA_FLAGS)

    return x(x), emit
