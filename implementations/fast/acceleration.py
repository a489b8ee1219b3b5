"""Compiled steps for `kbench.KMeans`, with the same results as the NumPy steps that they replace.

The estimator reads `nearest` and `exact_labels` from this module. Sweeps never use it.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from kbench.contract import Array

from .iteration import run_iteration
from .jit import compile_entry_point
from .state import create_state
from .thread_count import get_thread_count
from .workspace import allocate_scratch_buffer

exact_labels = True  # The labels that `fit` returns equal those of `nearest`.

_MIN_NANOSECONDS_PER_THREAD = 200_000  # Less work does not amortize the start of a thread.


def nearest(X: Array, centers: Array) -> Array:
    """Return the index of each row's nearest center, or -1 for a row that is not finite.

    It runs the first pass of a fit on batches of rows.
    """
    n, d = X.shape
    k = len(centers)
    labels = np.empty(n, dtype=np.intp)
    batch_size = max(64 * k, (1 << 21) // (d + 8))

    def process_range(start: int, stop: int) -> None:
        for batch_start in range(start, stop, batch_size):
            batch = slice(batch_start, min(batch_start + batch_size, stop))
            state = create_state(X[batch], None, centers.copy(), is_fit=False)
            run_first_pass = compile_entry_point(run_iteration, state.X.dtype.char)
            run_first_pass(state, allocate_scratch_buffer(state), True)
            labels[batch] = state.labels
            if not np.isfinite(state.moments).all():
                is_finite = np.isfinite(state.X).all(axis=1)
                labels[batch][~is_finite] = -1

    estimated_nanoseconds = n * (d + 8) * (k + 64) // 128
    _run_in_threads(process_range, n, estimated_nanoseconds)
    return labels


def _run_in_threads(
    process_range: Callable[[int, int], None], item_count: int, estimated_nanoseconds: int
) -> None:
    """Split `range(item_count)` among threads, each of which calls `process_range(start, stop)`."""
    thread_count = min(item_count, estimated_nanoseconds // _MIN_NANOSECONDS_PER_THREAD)
    if thread_count > 1:
        thread_count = min(thread_count, get_thread_count())
    if thread_count < 2:
        process_range(0, item_count)
        return
    boundaries = [item_count * index // thread_count for index in range(thread_count + 1)]
    with ThreadPoolExecutor(thread_count - 1) as executor:
        results = executor.map(process_range, boundaries[1:-1], boundaries[2:])
        process_range(0, boundaries[1])
        list(results)  # This propagates an exception from a worker.
