"""Short vectors as Numba values, so that one kernel serves NEON, AVX2 and AVX-512.

Numba widens bytes to 64 bits and seldom vectorises the result. Here a vector keeps its element
type, and LLVM splits it over as many registers as it needs. Operators and the functions below
work lane by lane; a scalar on the right is repeated in every lane. Lane counts must be constants.
Arrays must be C-contiguous, and are indexed as if flat.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_intrinsic = intrinsic(prefer_literal=True)


def aligned(count: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line. Pages that are never written take no memory."""
    size = count * np.dtype(dtype).itemsize
    room = np.zeros(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.count))


def shuffle(builder: Any, lanes: Any, first: Any, second: Any = None) -> Any:
    """Emit the given lanes of one LLVM vector, or of two laid end to end."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(first, first if second is None else second, mask)


def repeat(builder: Any, scalar: Any, count: int) -> Any:
    """Emit a vector with `scalar` in every lane."""
    single = ir.Constant(ir.VectorType(scalar.type, 1), None)
    return shuffle(builder, [0] * count, builder.insert_element(single, scalar, ir.IntType(32)(0)))


def call(builder: Any, name: str, *args: Any, returns: Any = None) -> Any:
    """Emit a call to an LLVM intrinsic; `{}` in its name stands for the first argument's type."""
    kind = args[0].type
    name = "llvm." + name.format(f"v{kind.count}{kind.element.intrinsic_name}")
    signature = ir.FunctionType(returns or kind, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def address(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    """Emit a pointer to `count` elements, which NUMBA_BOUNDSCHECK=1 checks like any index."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for end in index, builder.add(index, index.type(count - 1)):
            cgutils.do_boundscheck(context, builder, end, array.nitems)
    pointer = builder.gep(array.data, [index])
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(pointer, vector.as_pointer())


@_intrinsic
def load(_: Any, array: Any, index: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = address(context, builder, array, args[0], args[1], count.literal_value)
        return builder.load(pointer, align=1)

    return Vector(array.dtype, count.literal_value)(array, types.intp, count), emit


@_intrinsic
def load_clipped(_: Any, array: Any, index: Any, count: Any) -> Any:
    """Load bytes from an array that is not ours to overrun. Lanes past its end are unset."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        start = builder.bitcast(
            address(context, builder, array, args[0], args[1], 1), cgutils.voidptr_t
        )
        left = builder.sub(context.make_array(array)(context, builder, args[0]).nitems, args[1])
        source, spare = (
            cgutils.alloca_once_value(builder, start),
            cgutils.alloca_once(builder, vector),
        )
        with cgutils.if_unlikely(builder, builder.icmp_signed("<", left, left.type(vector.count))):
            cgutils.raw_memcpy(builder, spare, start, left, 1)
            builder.store(builder.bitcast(spare, cgutils.voidptr_t), source)
        return builder.load(builder.bitcast(builder.load(source), vector.as_pointer()), align=1)

    return Vector(array.dtype, count.literal_value)(array, types.intp, count), emit


@_intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pointer = address(context, builder, array, args[0], args[1], vector.count)
        builder.store(args[2], pointer, align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, vector), emit


@_intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """`array.flat[index]`, without the test for a negative index."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        single = builder.load(address(context, builder, array, args[0], args[1], 1), align=1)
        return builder.extract_element(single, ir.IntType(32)(0))

    return array.dtype(array, types.intp), emit


@_intrinsic
def full(_: Any, count: Any, scalar: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return repeat(builder, args[1], count.literal_value)

    return Vector(scalar, count.literal_value)(count, scalar), emit


@_intrinsic
def every(_: Any, vector: Any, step: Any, start: Any) -> Any:
    """`vector[start::step]`."""
    lanes = range(start.literal_value, vector.count, step.literal_value)
    kind = Vector(vector.dtype, len(lanes))
    return kind(vector, step, start), lambda _, builder, __, args: shuffle(builder, lanes, args[0])


@_intrinsic
def join(_: Any, first: Any, second: Any) -> Any:
    lanes = range(2 * first.count)
    kind = Vector(first.dtype, len(lanes))
    return kind(first, second), lambda _, builder, __, args: shuffle(builder, lanes, *args)


@_intrinsic
def interleave(_: Any, even: Any, odd: Any) -> Any:
    lanes = [lane // 2 + lane % 2 * even.count for lane in range(2 * even.count)]
    kind = Vector(even.dtype, len(lanes))
    return kind(even, odd), lambda _, builder, __, args: shuffle(builder, lanes, *args)


@_intrinsic
def astype(_: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane's value, as NumPy does."""
    old, new = vector.dtype, dtype.dtype
    if isinstance(new, types.Float):
        name = "sitofp" if old.signed else "uitofp"
    elif isinstance(old, types.Float):
        name = "fptosi"
    else:
        name = "trunc" if new.bitwidth < old.bitwidth else "sext" if old.signed else "zext"

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, name)(args[0], context.get_value_type(signature.return_type))

    return Vector(new, vector.count)(vector, dtype), emit


@_intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as another element type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    count = vector.count * vector.dtype.bitwidth // dtype.dtype.bitwidth
    return Vector(dtype.dtype, count)(vector, dtype), emit


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of float lanes, added pairwise so that every processor gives the same bits."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        sums = args[0]
        while half := sums.type.count // 2:
            low, high = (shuffle(builder, range(at, at + half), sums) for at in (0, half))
            sums = builder.fadd(low, high)
        return builder.extract_element(sums, ir.IntType(32)(0))

    return vector.dtype(vector), emit


@_intrinsic
def any_of(_: Any, mask: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return call(builder, "vector.reduce.or.{}", args[0], returns=ir.IntType(1))

    return types.boolean(mask), emit


@_intrinsic
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    return chosen(mask, chosen, other), lambda _, builder, __, args: builder.select(*args)


def _lanewise(function: Any, emit: Callable[..., Any], result: Any = None) -> Any:
    """Define `function(vector, vector or scalar)` by `emit(builder, kind, a, b)`.

    `kind` is LLVM's prefix for the element type: "f", "s" or "u".
    """

    @type_callable(function)
    def _type(_: Any) -> Any:
        def typer(a: Any, b: Any) -> Any:
            if isinstance(a, Vector) and (b == a or isinstance(b, types.Number)):
                return Vector(result or a.dtype, a.count)
            return None

        return typer

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def _lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector, other), (a, b) = signature.args, args
        if other != vector:
            b = repeat(builder, context.cast(builder, b, other, vector.dtype), vector.count)
        dtype = vector.dtype
        return emit(builder, "f" if dtype == types.float32 else "s" if dtype.signed else "u", a, b)

    return function


def _named(emit: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    return _lanewise(lambda a, b: NotImplemented, emit)


def _arithmetic(name: str) -> Callable[..., Any]:
    def emit(builder: Any, kind: str, a: Any, b: Any) -> Any:
        if kind == "f":
            return getattr(builder, "f" + name)(a, b, flags=["contract"])
        return getattr(builder, name)(a, b)

    return emit


def _greater(builder: Any, kind: str, a: Any, b: Any) -> Any:
    compare = {"f": builder.fcmp_ordered, "s": builder.icmp_signed, "u": builder.icmp_unsigned}
    return compare[kind](">", a, b)


@_named
def average(builder: Any, _: str, a: Any, b: Any) -> Any:
    """(a + b + 1) // 2 of unsigned bytes, spelt as LLVM knows it."""
    wide = ir.VectorType(ir.IntType(16), a.type.count)
    one = wide([1] * wide.count)
    both = builder.add(builder.add(builder.zext(a, wide), builder.zext(b, wide)), one)
    return builder.trunc(builder.lshr(both, one), a.type)


@_named
def distance(builder: Any, _: str, a: Any, b: Any) -> Any:
    """|a - b| of unsigned integers."""
    return builder.sub(call(builder, "umax.{}", a, b), call(builder, "umin.{}", a, b))


@_named
def saturating_add(builder: Any, kind: str, a: Any, b: Any) -> Any:
    return call(builder, kind + "add.sat.{}", a, b)


@_named
def minimum(builder: Any, kind: str, a: Any, b: Any) -> Any:
    return builder.select(_greater(builder, kind, a, b), b, a)


@_named
def maximum(builder: Any, kind: str, a: Any, b: Any) -> Any:
    return builder.select(_greater(builder, kind, a, b), a, b)


_lanewise(operator.add, _arithmetic("add"))
_lanewise(operator.sub, _arithmetic("sub"))
_lanewise(operator.mul, _arithmetic("mul"))
_lanewise(operator.gt, _greater, types.boolean)
_lanewise(operator.xor, lambda builder, _, a, b: builder.xor(a, b))
_lanewise(operator.lshift, lambda builder, _, a, b: builder.shl(a, b))
_lanewise(operator.rshift, lambda builder, _, a, b: builder.lshr(a, b))
