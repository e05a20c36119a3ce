"""Eight numbers that kernels treat as one: LLVM's vectors, as a type of Numba's.

Operators work on each lane, and a plain number counts for all of them. Integers have 32 bits.
Floats have 64, and round as plain ones do. LLVM splits a vector to suit the processor.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from envcore.toolkit.aliases import DType
from envcore_pusht.task.array_types import Array

WIDTH = 8
Wide: TypeAlias = Any  # eight numbers, inside a kernel
# What Numba hands an intrinsic. Its public modules do not name these types.
TypingContext: TypeAlias = Any
Context: TypeAlias = Any
Signature: TypeAlias = Any
Primitive: TypeAlias = Any  # a signature and the function that generates its code

_LANE_TYPES = {
    types.boolean: ir.IntType(1),
    types.int32: ir.IntType(32),
    types.float64: ir.DoubleType(),
}
# LLVM's instruction for integers, and for floats.
_ARITHMETIC = {
    operator.add: ("add", "fadd"),
    operator.sub: ("sub", "fsub"),
    operator.mul: ("mul", "fmul"),
    operator.truediv: ("", "fdiv"),
    operator.and_: ("and_", ""),
    operator.or_: ("or_", ""),
    operator.lshift: ("shl", ""),
    operator.rshift: ("ashr", ""),
}
_COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.ne: "!=",
    operator.ge: ">=",
    operator.gt: ">",
}


def aligned_record(dtype: DType) -> Array:
    """Make one zeroed record at the start of a cache line, so that its vectors straddle none."""
    memory = np.zeros(dtype.itemsize + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][: dtype.itemsize].view(dtype)


class _Wide(types.Type):  # type: ignore[misc]
    """Numba's type for a vector of `WIDTH` booleans, integers or floats."""

    def __init__(self, lane: types.Type) -> None:
        self.lane, self.vector = lane, ir.VectorType(_LANE_TYPES[lane], WIDTH)
        super().__init__(f"wide({lane})")

    def __reduce__(self) -> Any:
        return _Wide, (self.lane,)


_MASK, _INTS, _FLOATS = map(_Wide, _LANE_TYPES)
register_model(_Wide)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _common(*kinds: types.Type) -> _Wide:
    """Choose the vector type that can hold values of all these types."""
    lanes = [kind.lane if isinstance(kind, _Wide) else kind for kind in kinds]
    if any(isinstance(lane, types.Float) for lane in lanes):
        return _FLOATS
    return _INTS if any(isinstance(lane, types.Integer) for lane in lanes) else _MASK


def _picked(builder: ir.IRBuilder, vector: ir.Value, places: Any) -> ir.Value:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), list(places))
    return builder.shuffle_vector(vector, vector, order)


def _as(
    context: Context,
    builder: ir.IRBuilder,
    value: ir.Value,
    given: types.Type,
    wanted: types.Type,
) -> ir.Value:
    """Emit the conversion of a value to a type. A plain number is copied to every lane."""
    if not isinstance(wanted, _Wide):
        return context.cast(builder, value, given, wanted)
    if isinstance(given, _Wide):
        return value if given == wanted else builder.sitofp(value, wanted.vector)
    lane = context.cast(builder, value, given, wanted.lane)
    first = builder.insert_element(wanted.vector(ir.Undefined), lane, ir.IntType(32)(0))
    return _picked(builder, first, [0] * WIDTH)


def _define(function: Callable[[Any, Any], Any]) -> None:
    """Teach Numba a binary operator on vectors."""

    def operands(*kinds: types.Type) -> _Wide:
        return _FLOATS if function is operator.truediv else _common(*kinds)

    def result_type(a: types.Type, b: types.Type) -> _Wide | None:
        if not (isinstance(a, _Wide) or isinstance(b, _Wide)):
            return None
        return _MASK if function in _COMPARISONS else operands(a, b)

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        kind = operands(*signature.args)
        a, b = (
            _as(context, builder, *one, kind) for one in zip(values, signature.args, strict=True)
        )
        if function in _ARITHMETIC:
            return getattr(builder, _ARITHMETIC[function][kind == _FLOATS])(a, b)
        compare = builder.fcmp_ordered if kind == _FLOATS else builder.icmp_signed
        return compare(_COMPARISONS[function], a, b)

    type_callable(function)(lambda _: result_type)
    for kinds in ((_Wide, _Wide), (_Wide, types.Any), (types.Any, _Wide)):
        lower_builtin(function, *kinds)(generate)


def _define_unary(function: Callable[[Any], Any], kind: _Wide, instruction: str) -> None:
    type_callable(function)(lambda _: lambda operand: kind if operand == kind else None)
    lower_builtin(function, kind)(lambda _, builder, __, of: getattr(builder, instruction)(*of))


for _function in (*_ARITHMETIC, *_COMPARISONS):
    _define(_function)
_define_unary(operator.neg, _FLOATS, "fneg")
_define_unary(operator.invert, _MASK, "not_")


def _primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function that kernels call from one that emits LLVM code for it.

    Numba passes the first argument, and a kernel passes the rest.
    """
    wrapped: Callable[..., Any] = intrinsic(definition)
    return wrapped


def _address(
    context: Context,
    builder: ir.IRBuilder,
    signature: Signature,
    values: Sequence[ir.Value],
    vector: ir.Type,
) -> ir.Value:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.bitcast(builder.gep(array.data, [values[1]]), vector.as_pointer())


@_primitive
def where(typing: TypingContext, condition: types.Type, a: types.Type, b: types.Type) -> Primitive:
    """Compute `a if condition else b` in each lane. It takes plain numbers too."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        kinds = zip(values, signature.args, (mask, kind, kind), strict=True)
        return builder.select(*(_as(context, builder, *one) for one in kinds))

    if any(isinstance(one, _Wide) for one in (condition, a, b)):
        mask, kind = _MASK, _common(a, b)
    else:
        mask, kind = types.boolean, typing.unify_types(a, b)
    return kind(condition, a, b), generate


@_primitive
def sqrt(_: TypingContext, floats: types.Type) -> Primitive:
    """Take the square root in each lane. It takes a plain float too."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        name = f"llvm.sqrt.v{WIDTH}f64" if floats == _FLOATS else "llvm.sqrt.f64"
        kind = values[0].type
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name),
            values,
        )

    return floats(floats), generate


@_primitive
def bits(_: TypingContext, mask: types.Type) -> Primitive:
    """Pack a mask into an integer, with a bit for each lane that is true."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), generate


@_primitive
def trailing_zeros(_: TypingContext, integer: types.Type) -> Primitive:
    """Count the zero bits below the lowest bit that is set in a plain integer."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return integer(integer), generate


@_primitive
def truncated(_: TypingContext, floats: types.Type) -> Primitive:
    """Round each lane towards zero, to an integer. Past 32 bits the result is arbitrary."""
    return _INTS(floats), lambda _, builder, __, values: builder.fptosi(values[0], _INTS.vector)


@_primitive
def lane_numbers(_: TypingContext) -> Primitive:
    """Return the vector 0, 1, ..., `WIDTH` - 1."""
    return _INTS(), lambda *_: _INTS.vector(list(range(WIDTH)))


@_primitive
def load(_: TypingContext, array: types.Type, start: types.Type) -> Primitive:
    """Read `array[start : start + WIDTH]`, which must lie inside a contiguous array."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        return builder.load(_address(context, builder, signature, values, kind.vector), align=1)

    kind = _Wide(array.dtype)
    return kind(array, types.intp), generate


@_primitive
def store(_: TypingContext, array: types.Type, start: types.Type, wide: types.Type) -> Primitive:
    """Write a vector, or one number in every lane, to `array[start : start + WIDTH]`."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        value = _as(context, builder, values[2], wide, kind)
        builder.store(value, _address(context, builder, signature, values, kind.vector), align=1)

    kind = _Wide(array.dtype)
    return types.void(array, types.intp, wide), generate


@_primitive
def load_pairs(_: TypingContext, array: types.Type, start: types.Type) -> Primitive:
    """Read `2 * WIDTH` integers, as one vector from the even places and one from the odd."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> ir.Value:
        vector = ir.VectorType(ir.IntType(32), 2 * WIDTH)
        both = builder.load(_address(context, builder, signature, values, vector), align=1)
        halves = [_picked(builder, both, range(first, 2 * WIDTH, 2)) for first in range(2)]
        return cgutils.pack_array(builder, halves)

    return types.UniTuple(_INTS, 2)(array, types.intp), generate


@_primitive
def store_rgb(
    _: TypingContext, array: types.Type, start: types.Type, colors: types.Type
) -> Primitive:
    """Write the three low bytes of each lane, from the byte `start` of a contiguous array."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        every = builder.bitcast(values[2], ir.VectorType(ir.IntType(8), 4 * WIDTH))
        kept = _picked(builder, every, [place for place in range(4 * WIDTH) if place % 4 < 3])
        builder.store(kept, _address(context, builder, signature, values, kept.type), align=1)

    return types.void(array, types.intp, colors), generate


@_primitive
def copy_array(_: TypingContext, source: types.Type, target: types.Type) -> Primitive:
    """Copy one contiguous array into another of the same shape and type, with no temporary."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        given, filled = (
            context.make_array(kind)(context, builder, one)
            for kind, one in zip(signature.args, values, strict=True)
        )
        cgutils.raw_memcpy(builder, filled.data, given.data, given.nitems, given.itemsize)

    return types.void(source, target), generate


@_primitive
def prefetch(_: TypingContext, address: types.Type) -> Primitive:
    """Ask the processor to bring some memory into its cache. Any address is safe."""

    def generate(
        context: Context,
        builder: ir.IRBuilder,
        signature: Signature,
        values: Sequence[ir.Value],
    ) -> None:
        hints = map(ir.IntType(32), (0, 2, 1))  # to be read, into the second cache, as data
        given = [builder.inttoptr(values[0], cgutils.voidptr_t), *hints]
        kind = ir.FunctionType(ir.VoidType(), [one.type for one in given])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch"), given)

    return types.void(types.int64), generate
