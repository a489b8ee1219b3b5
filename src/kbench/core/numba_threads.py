"""A limit on Numba's thread pool that never starts the pool.

Import this module only after something else has imported Numba, which is optional.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numba
from numba.core import event

from kbench.contract import get_numba_pool_thread_count


class _PoolLimiter(event.Listener):
    """Applies `max_threads` to the thread that created it, once the pool has started."""

    def __init__(self, max_threads: int, on_pool_start: Callable[[], None]) -> None:
        self.previous_count: int | None = None
        pool_size: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        self._max_threads = min(max_threads, pool_size)
        self._on_pool_start = on_pool_start
        self._thread_id = threading.get_ident()

    def apply_limit(self) -> bool:
        """Set the limit if the pool has started, and return whether it has."""
        self.previous_count = get_numba_pool_thread_count()
        if self.previous_count is None:
            return False
        numba.set_num_threads(self._max_threads)
        return True

    def on_start(self, _: event.Event) -> None:
        """Do nothing: the pool starts while the compiler lock is held."""

    def on_end(self, _: event.Event) -> None:
        is_pending = self.previous_count is None and threading.get_ident() == self._thread_id
        if is_pending and self.apply_limit():
            self._on_pool_start()


@contextmanager
def limit_numba_threads(max_threads: int, on_pool_start: Callable[[], None]) -> Iterator[None]:
    """Limit the calling thread's `parallel=True` functions to `max_threads`.

    Numba starts its pool when it compiles the first such function or loads it from the cache. If
    that happens inside this context, the limit is set before the function runs, and
    `on_pool_start` is called.
    """
    limiter = _PoolLimiter(max_threads, on_pool_start)
    limiter.apply_limit()
    try:
        with event.install_listener("numba:compiler_lock", limiter):
            yield
    finally:
        if limiter.previous_count is not None:
            numba.set_num_threads(limiter.previous_count)
