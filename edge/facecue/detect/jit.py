"""How kernels are compiled and cached.

Kernels take arrays and scalars, allocate nothing and release the GIL. Their callers check the
input and own the memory.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

# Without Numba's runtime there is no reference counting, so a call between kernels is free.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

# Numba dates a cached kernel by its own file alone, but ours inline code from their neighbours.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_STAMP = hashlib.sha256(_SOURCES).hexdigest()


class _Cache(FunctionCache):
    """A cache whose faults cost a compilation and never a start: power cuts and full disks."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = self._impl.filename_base + (".checked" if numba.config.BOUNDSCHECK else "")
        self._cache_file = IndexDataCacheFile(self.cache_path, name, _STAMP)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba would first load its whole compiler, for 24 MB that a cached kernel never uses.
            return self._load_overload(signature, context)
        except Exception:  # A damaged pickle can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, on its first use."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in every process.
        dispatcher._cache = _Cache(function)
    return dispatcher


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. It becomes part of them."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
