"""Compilation and caching of the Numba kernels."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core.registry import cpu_target

from ..lloyd_common import MIN_MEAN_LENGTH

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

# The CPU that Numba compiles for, which NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can change.
_TARGET = cpu_target.target_context.codegen().magic_tuple()
CPU_FEATURES = frozenset(_TARGET[2].split(","))

# Numba checks only the file of the function that it caches, not those of its callees.
_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
_CACHE_INPUTS = __name__, _TARGET, _SOURCES, MIN_MEAN_LENGTH
_CACHE_KEY = hashlib.sha256(repr(_CACHE_INPUTS).encode()).hexdigest()[:16]

# Kernels allocate nothing, so they need no reference counts, on which threads would contend.
_njit: Any = partial(numba.njit, _nrt=False, error_model="numpy", no_cfunc_wrapper=True)


def jit_kernel(function: FunctionT, forceinline: bool = False, fastmath: Any = False) -> FunctionT:
    """Compile a function that only other compiled functions call."""
    # An omitted option would be inherited from whichever caller compiles first.
    options = {"forceinline": forceinline, "fastmath": fastmath, "no_cpython_wrapper": True}
    return cast(FunctionT, _njit(function, **options))


def jit_inline(function: FunctionT) -> FunctionT:
    """Compile a small kernel that is inlined into its callers."""
    return jit_kernel(function, forceinline=True)


def jit_fastmath(function: FunctionT) -> FunctionT:
    """Compile an inlined kernel whose sums may be reassociated, and therefore vectorized."""
    return jit_kernel(function, forceinline=True, fastmath={"reassoc", "contract", "nsz"})


@cache
def compile_entry_point(function: Callable[..., Any], dtype_code: str) -> Any:
    """Return a dispatcher that Python calls on data of one dtype, and that releases the GIL.

    The names of the cache files include the source hash, the CPU and `dtype_code`. So no stale
    code is loaded, and concurrent processes cannot overwrite each other's entries.
    """
    renamed_function = FunctionType(function.__code__, function.__globals__)
    renamed_function.__qualname__ = f"{function.__name__}_{dtype_code}_{_CACHE_KEY}"
    dispatcher = _njit(renamed_function, nogil=True)
    with suppress(RuntimeError):  # Numba found no writable cache directory.
        dispatcher.enable_caching()
    return dispatcher
