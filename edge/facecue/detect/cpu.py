"""What the processor that Numba compiles for can do."""

import re

from llvmlite import binding
from numba.core.registry import cpu_target

_PROBE = """
define <64 x i8> @add(<64 x i8> %a, <64 x i8> %b) {
    %sums = add <64 x i8> %a, %b
    ret <64 x i8> %sums
}
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
define i32 @dot(<16 x i8> %a, <16 x i8> %b) {
    %x = sext <16 x i8> %a to <16 x i32>
    %y = sext <16 x i8> %b to <16 x i32>
    %products = mul <16 x i32> %x, %y
    %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %products)
    ret i32 %sum
}
"""
# Asking LLVM honours every way of naming Numba's target.
_ASSEMBLY = cpu_target.target_context.codegen()._tm.emit_assembly(binding.parse_assembly(_PROBE))
_WIDEST = re.search(r"vpaddb.*%([yz])mm", _ASSEMBLY)

REGISTER_BYTES = {"y": 32, "z": 64}[_WIDEST[1]] if _WIDEST else 16
"""16 for NEON, 32 for AVX2, 64 for AVX-512."""

NEON = binding.get_process_triple().startswith(("aarch64", "arm64"))

DOT_PRODUCT = "sdot" in _ASSEMBLY
"""Whether NEON can add four products of bytes into each lane at once, as a Pi 5's can."""
