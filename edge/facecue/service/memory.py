"""Giving back the memory that only start-up needed."""

import ctypes
import gc
import mmap
import re
import sys
from pathlib import Path

# One of the compiler's mappings in smaps: read-only, and with no page that differs from the file.
_CLEAN_MAPPING = re.compile(
    rb"^(\w+)-(\w+) r-.p .*libllvmlite.*\n(?:[A-Z].*\n)*?Anonymous: +0 kB\n", re.MULTILINE
)


def release_compiler() -> None:
    """Unmap the pages of LLVM, which is idle once the kernels are loaded, and trim the heap.

    This is always safe: a page that is needed again is read back from the library's file.
    """
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)
    gc.collect()
    if hasattr(libc, "malloc_trim"):  # Only glibc has it.
        libc.malloc_trim(0)
    for span in _CLEAN_MAPPING.findall(Path("/proc/self/smaps").read_bytes()):
        start, end = (int(address, 16) for address in span)
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
