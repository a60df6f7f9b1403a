"""The descriptor's inner loop: a tile of a matrix product that stays in registers.

It is written as LLVM code because its accumulators are too many to name, and their number
depends on the processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from facecue.detect.cpu import NEON, REGISTER_BYTES
from facecue.detect.simd import address, call, repeat, shuffle

ROWS = {16: 5 if NEON else 2, 32: 6, 64: 10}[REGISTER_BYTES]
"""As many rows of 16 sums as the registers hold."""
DEPTH = 4
"""Inputs are taken this many at a time."""
# NEON multiplies by a lane of a register, and x86 by a float in memory.
_INPUTS_A_LOAD = DEPTH if NEON else 1


@intrinsic(prefer_literal=True)
def multiply_tile(
    _: Any,
    memory: Any,
    starts: Any,
    row: Any,
    weights: Any,
    at: Any,
    shape: Any,
    out: Any,
    floor: Any,
    height: Any,
    width: Any,
) -> Any:
    """For each r below `height`, write `width` outputs at `memory[out + r * outputs]`.

    With `shape` = (lines, span, pitch, outputs), the inputs of r are `lines` runs of `span` floats,
    `pitch` apart, from `memory[starts[row + r]]`. From `weights[at]` come `width` biases, and then
    `width` weights for each input. No output is below `floor`.
    """
    lanes = width.literal_value

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def pointer(number: int, index: Any, offset: int, count: int) -> Any:
            index = builder.add(index, index.type(offset))
            return address(context, builder, signature.args[number], args[number], index, count)

        def read(number: int, index: Any, offset: int, count: int) -> Any:
            return builder.load(pointer(number, index, offset, count), align=4)

        _, _, first_row, _, first_weight, sizes, target, least, _, _ = args
        lines, span, pitch, outputs = cgutils.unpack_tuple(builder, sizes)
        intp, zero = span.type, ir.IntType(32)(0)
        origins = [
            builder.extract_element(read(1, first_row, r, 1), zero)
            for r in range(height.literal_value)
        ]
        biases = read(3, first_weight, 0, lanes)
        sums = [cgutils.alloca_once_value(builder, biases) for _ in origins]
        cursor = cgutils.alloca_once_value(builder, builder.add(first_weight, intp(lanes)))
        with cgutils.for_range(builder, lines) as line:
            begin = builder.mul(line.index, pitch)
            with cgutils.for_range_slice(builder, begin, builder.add(begin, span), intp(DEPTH)) as (
                k,
                _,
            ):
                weight = builder.load(cursor)
                builder.store(builder.add(weight, intp(DEPTH * lanes)), cursor)
                inputs = []
                for depth in range(DEPTH):
                    column = read(3, weight, depth * lanes, lanes)
                    lane = depth % _INPUTS_A_LOAD
                    if lane == 0:
                        inputs = [
                            read(0, builder.add(o, k), depth, _INPUTS_A_LOAD) for o in origins
                        ]
                    for total, values in zip(sums, inputs, strict=True):
                        value = shuffle(builder, [lane] * lanes, values)
                        builder.store(
                            call(builder, "fmuladd.{}", value, column, builder.load(total)), total
                        )
        floors = repeat(builder, least, lanes)
        for total in sums:
            value = builder.load(total)
            value = builder.select(builder.fcmp_ordered(">", value, floors), value, floors)
            builder.store(value, pointer(0, target, 0, lanes), align=4)
            target = builder.add(target, outputs)
        return context.get_dummy_value()

    intp, sizes = types.intp, types.UniTuple(types.intp, 4)
    kinds = memory, starts, intp, weights, intp, sizes, intp, types.float32, height, width
    return types.none(*kinds), emit
