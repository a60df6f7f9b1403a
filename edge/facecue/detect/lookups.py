"""Reading a table of 16 bytes in every lane at once, which each processor spells its own way."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from facecue.detect.cpu import NEON, REGISTER_BYTES
from facecue.detect.simd import Vector, call, shuffle


@intrinsic
def nibble(_: Any, first: Any, second: Any, third: Any, fourth: Any) -> Any:
    """Bytes whose low bits are four masks, the first lowest. Each mask takes one instruction."""
    kind = ir.VectorType(ir.IntType(8), first.count)

    def emit(_: Any, builder: Any, __: Any, masks: Any) -> Any:
        if NEON:
            bits = builder.sext(masks[0], kind)
            for bit in 1, 2, 3:
                mask = builder.sext(masks[bit], kind)
                bits = call(builder, "aarch64.neon.vsli.{}", bits, mask, ir.IntType(32)(bit))
            return builder.and_(bits, kind([15] * kind.count))
        bits = kind(None)
        for bit, mask in enumerate(masks):
            bits = builder.select(mask, builder.add(bits, kind([1 << bit] * kind.count)), bits)
        return bits

    return Vector(types.uint8, first.count)(first, second, third, fourth), emit


def _lookup_16(builder: Any, table: Any, index: Any) -> Any:
    """What a processor without a byte shuffle does."""
    result = table.type(None)
    for lane in map(ir.IntType(32), range(16)):
        value = builder.extract_element(table, builder.extract_element(index, lane))
        result = builder.insert_element(result, value, lane)
    return builder.select(
        builder.icmp_signed("<", index, index.type(None)), index.type(None), result
    )


def _lookup(builder: Any, table: Any, index: Any) -> Any:
    count = index.type.count
    if count > REGISTER_BYTES:
        halves = range(count // 2), range(count // 2, count)
        parts = [
            _lookup(builder, *(shuffle(builder, h, v) for v in (table, index))) for h in halves
        ]
        return shuffle(builder, range(count), *parts)
    if count == 16 and not NEON:
        return _lookup_16(builder, table, index)
    name = {16: "aarch64.neon.tbl1.{}", 32: "x86.avx2.pshuf.b", 64: "x86.avx512.pshuf.b.512"}[count]
    return call(builder, name, table, index)


@intrinsic
def lookup(_: Any, table: Any, index: Any) -> Any:
    """Within each group of 16 bytes, `table[index]`; an index of 128 gives 0.

    One instruction a register. A table of only 16 bytes serves every group.
    """

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        tables = shuffle(builder, [lane % table.count for lane in range(index.count)], args[0])
        return _lookup(builder, tables, args[1])

    return Vector(table.dtype, index.count)(table, index), emit
