"""What the processor that Numba compiles for can do."""

import re

from llvmlite import binding
from numba.core.registry import cpu_target

_PROBE = (
    "define <64 x i8> @f(<64 x i8> %a, <64 x i8> %b) {%c = add <64 x i8> %a, %b ret <64 x i8> %c}"
)


def _register_bytes() -> int:
    """The width of a byte addition. Asking LLVM honours every way of naming Numba's target."""
    assembly = cpu_target.target_context.codegen()._tm.emit_assembly(binding.parse_assembly(_PROBE))
    widest = re.search(r"vpaddb.*%([yz])mm", assembly)
    return {"y": 32, "z": 64}[widest[1]] if widest else 16


REGISTER_BYTES = _register_bytes()
"""16 for NEON, 32 for AVX2, 64 for AVX-512."""

NEON = binding.get_process_triple().startswith(("aarch64", "arm64"))
