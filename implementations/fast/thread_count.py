"""The number of threads that a call may use."""

import numba

from kbench.contract import THREAD_LIMIT, get_numba_pool_thread_count


def get_thread_count() -> int:
    """Return Numba's thread count, capped by `THREAD_LIMIT`, without starting Numba's pool."""
    pool_size: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    thread_count = get_numba_pool_thread_count() or pool_size
    return min(thread_count, THREAD_LIMIT.get() or thread_count)
