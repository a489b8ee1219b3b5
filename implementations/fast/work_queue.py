"""Lock-free scheduling of the chunks of each pass over the rows.

The workers are Python threads that exist for one fit and stay in compiled code. Numba's threading
layers are not used: GNU OpenMP aborts after a fork, and `workqueue` aborts when two Python threads
call it.
"""

import sys
from typing import Any

from numba import types

from kbench.contract import Array

from .jit import jit_inline
from .simd import define_intrinsic

MAX_CHUNK_COUNT = 32

# Indices into the int64 array `counters`. Those that change in every pass are a cache line apart.
PASS_COUNT = 0  # passes that have begun
_COMPLETED_COUNT = 8  # chunks completed, over all passes
IS_CLOSED = 16  # 1 once the fit has ended
CHUNK_STRIDE = 17  # the distance between the first chunks of consecutive threads
_LAST_FIRST_CHUNK = 18  # the first chunk of the worker that registered last
_CLAIMS_OFFSET = 24  # from here, by chunk: the last pass in which it was claimed
COUNTER_COUNT = _CLAIMS_OFFSET + MAX_CHUNK_COUNT

_yield_thread = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)


@define_intrinsic(types.int64)
def _load_atomic(builder: Any, counters: Any, index: Any) -> Any:
    return builder.load_atomic(builder.gep(counters, [index]), "acquire", 8)


@define_intrinsic(types.int64)
def _fetch_and_add(builder: Any, counters: Any, index: Any, increment: Any) -> Any:
    return builder.atomic_rmw("add", builder.gep(counters, [index]), increment, "acq_rel")


@define_intrinsic(types.boolean)
def _compare_and_swap(builder: Any, counters: Any, index: Any, expected: Any, value: Any) -> Any:
    result = builder.cmpxchg(builder.gep(counters, [index]), expected, value, "acq_rel", "acquire")
    return builder.extract_value(result, 1)


@jit_inline
def register_worker(counters: Array) -> int:
    """Return the index of the chunk that this worker thread claims first.

    The index is the same in every pass, which keeps the chunk in that core's cache.
    """
    previous_chunk = _fetch_and_add(counters, _LAST_FIRST_CHUNK, counters[CHUNK_STRIDE])
    first_chunk: int = previous_chunk + counters[CHUNK_STRIDE]
    return first_chunk


@jit_inline
def begin_pass(counters: Array) -> None:
    _fetch_and_add(counters, PASS_COUNT, 1)


@jit_inline
def claim_chunk(counters: Array, chunk_count: int, first_chunk: int, is_main_thread: bool) -> int:
    """Wait for an unclaimed chunk and return its index.

    Returns -1 to the main thread at the end of the pass, and to a worker at the end of the fit.
    The main thread processes chunks too, so it never waits for a worker that has not started.
    """
    while True:
        current_pass = _load_atomic(counters, PASS_COUNT)
        for i in range(chunk_count):
            chunk = (first_chunk + i) % chunk_count
            claim_index = _CLAIMS_OFFSET + chunk
            is_unclaimed = _load_atomic(counters, claim_index) < current_pass
            if is_unclaimed and _compare_and_swap(
                counters, claim_index, current_pass - 1, current_pass
            ):
                return chunk
        if is_main_thread:
            if _load_atomic(counters, _COMPLETED_COUNT) == current_pass * chunk_count:
                return -1
        elif _load_atomic(counters, IS_CLOSED):
            return -1
        _yield_thread()


@jit_inline
def complete_chunk(counters: Array) -> None:
    _fetch_and_add(counters, _COMPLETED_COUNT, 1)
