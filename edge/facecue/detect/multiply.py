"""The convolutions' inner loop: a tile of a product of byte matrices that stays in registers.

It is written as LLVM code because its accumulators are too many to name, and their number
depends on the processor. Sums wrap at 16 bits, which harms nothing as long as the last one fits,
and inputs stay under 128, so that every processor's byte instructions give the same result.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from facecue.detect.cpu import DOT_PRODUCT, REGISTER_BYTES
from facecue.detect.simd import address, call, repeat, shuffle
from facecue.model.parts import BLOCK, DEPTH, TOP

WIDE = 2 * BLOCK if REGISTER_BYTES == 64 else BLOCK
"""The most outputs that a tile may have."""
ROWS = {16: 5 if DOT_PRODUCT else 3, 32: 5, 64: 10}[REGISTER_BYTES]
"""As many rows of sums as the registers hold."""

_BYTE, _SHORT, _WORD = map(ir.IntType, (8, 16, 32))
# The weights that one instruction takes, and the sums that it adds to.
_TAKEN = REGISTER_BYTES if DOT_PRODUCT or REGISTER_BYTES > 16 else 8
_BYTES = ir.VectorType(_BYTE, _TAKEN)
_SUMS = (
    ir.VectorType(_WORD, REGISTER_BYTES // 4)
    if DOT_PRODUCT
    else ir.VectorType(_SHORT, REGISTER_BYTES // 2)
)


def _multiply_add(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    if DOT_PRODUCT:
        return call(builder, "aarch64.neon.sdot.v4i32.v16i8", sums, inputs, weights)
    if REGISTER_BYTES > 16:
        name = {32: "x86.avx2.pmadd.ub.sw", 64: "x86.avx512.pmaddubs.w.512"}[REGISTER_BYTES]
        return builder.add(sums, call(builder, name, inputs, weights, returns=_SUMS))
    return builder.add(sums, builder.mul(builder.sext(inputs, _SUMS), builder.sext(weights, _SUMS)))


def _gathered(builder: Any, parts: list[Any], count: int) -> Any:
    """Accumulators laid end to end, with each output's neighbouring lanes added up."""
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        parts = [shuffle(builder, lanes, *parts[at : at + 2]) for at in range(0, len(parts), 2)]
    sums = parts[0]
    while (lanes_now := sums.type.count) > count:
        sums = builder.add(*(shuffle(builder, range(at, lanes_now, 2), sums) for at in (0, 1)))
    return builder.trunc(sums, ir.VectorType(_SHORT, count))


@intrinsic(prefer_literal=True)
def multiply_tile(
    _: Any, memory: Any, places: Any, weights: Any, job: Any, height: Any, width: Any
) -> Any:
    """For each r below `height`, write `width` outputs at `memory[out + r * outputs]`.

    `job` is (row, first, steps, weight, shift, out, outputs). In step s, the inputs of r are the
    `DEPTH` bytes from `memory[places[row + r] + places[first + s]]`. From `weights[weight]` come
    the int16 biases, and then for each step `DEPTH` weights for each output.
    """
    lanes = width.literal_value
    shorts, pieces = ir.VectorType(_SHORT, lanes), range(0, DEPTH * lanes, _TAKEN)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def pointer(number: int, index: Any, offset: int, count: int) -> Any:
            index = builder.add(index, index.type(offset))
            return address(context, builder, signature.args[number], args[number], index, count)

        def read(number: int, index: Any, offset: int, count: int, kind: Any) -> Any:
            place = builder.bitcast(pointer(number, index, offset, count), kind.as_pointer())
            return builder.load(place, align=1)

        row, first, steps, weight, shift, out, outputs = cgutils.unpack_tuple(builder, args[3])
        origins = [read(1, row, r, 1, row.type) for r in range(height.literal_value)]
        sums = [[cgutils.alloca_once_value(builder, _SUMS(None)) for _ in pieces] for _ in origins]
        builder.assume(builder.icmp_signed(">", steps, steps.type(0)))
        with cgutils.for_range(builder, steps) as step:
            offset = read(1, builder.add(first, step.index), 0, 1, row.type)
            at = builder.add(weight, builder.mul(step.index, row.type(DEPTH * lanes)))
            words = [read(0, builder.add(origin, offset), 0, DEPTH, _WORD) for origin in origins]
            inputs = [builder.bitcast(repeat(builder, w, _TAKEN // DEPTH), _BYTES) for w in words]
            for piece, stack in zip(pieces, zip(*sums, strict=True), strict=True):
                column = read(2, at, 2 * lanes + piece, _TAKEN, _BYTES)
                for levels, total in zip(inputs, stack, strict=True):
                    builder.store(
                        _multiply_add(builder, builder.load(total), levels, column), total
                    )

        biases = read(2, weight, 0, 2 * lanes, shorts)
        shifts = repeat(builder, builder.trunc(shift, _SHORT), lanes)
        for totals in sums:
            value = _gathered(builder, [builder.load(total) for total in totals], lanes)
            value = builder.ashr(builder.add(value, biases), shifts)
            value = call(builder, "smax.{}", value, shorts(None))
            value = call(builder, "smin.{}", value, shorts([TOP] * lanes))
            levels = builder.trunc(value, ir.VectorType(_BYTE, lanes))
            builder.store(levels, pointer(0, out, 0, lanes), align=1)
            out = builder.add(out, outputs)
        return context.get_dummy_value()

    return types.none(memory, places, weights, types.UniTuple(types.intp, 7), height, width), emit
