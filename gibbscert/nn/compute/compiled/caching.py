"""Compile a function once for each processor and each version of the kernel's source."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target

# The target's triple, the processor's name and its instruction sets, as numba compiles for them.
PROCESSOR: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
_SOURCES = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES + repr((PROCESSOR, numba.__version__)).encode()).hexdigest()[:16]
# Without `fastmath`, so that a NaN stays one and sums keep their order.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "nogil": True, "no_cfunc_wrapper": True}


class _ForgivingCache(FunctionCache):
    """This is numba's cache, except that a full disk or a damaged file means compiling again."""

    def _guard_against_spurious_io_errors(self) -> suppress:
        return suppress(OSError, EOFError, pickle.UnpicklingError)


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only compiled code calls."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a function into each of its callers."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def cached(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, always with the same types, and keep it on disk.

    numba names its files after the function. It does not see a change in another source file, and
    two processors that write at once can each be handed the other's code. So the name includes a
    digest of both. The files go to NUMBA_CACHE_DIR, beside the source or into the user's cache,
    whichever can be written first.
    """
    function.__qualname__ += f"_{_VERSION}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # none can be written, so each process compiles for itself
        compiled._cache = _ForgivingCache(function)
    return compiled
