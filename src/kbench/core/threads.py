"""Thread limits for BLAS, OpenMP and Numba, and a parallel map over chunks of rows."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import pairwise
from threading import Lock

from threadpoolctl import ThreadpoolController

from kbench.contract import THREAD_LIMIT
from kbench.utils.system_info import count_usable_cores

# A shorter chunk saves less time than its thread takes to start.
_MIN_CHUNK_NANOSECONDS = 500_000
# Two concurrent callers could each restore the other's limit, and leave BLAS on one thread.
_BLAS_LIMIT_LOCK = Lock()


@contextmanager
def limit_threads(max_threads: int | None) -> Iterator[None]:
    """Limit kbench and the loaded libraries to `max_threads` in a context. None sets no limit."""
    if max_threads is None:
        yield
        return
    with ExitStack() as stack:

        def limit_native_pools() -> None:
            stack.enter_context(_get_threadpool_controller().limit(limits=max_threads))

        token = THREAD_LIMIT.set(max_threads)
        stack.callback(THREAD_LIMIT.reset, token)
        limit_native_pools()
        if sys.modules.get("numba"):
            from kbench.core.numba_threads import limit_numba_threads

            # Starting Numba's pool can load an OpenMP library, and resets OpenMP's thread count.
            stack.enter_context(limit_numba_threads(max_threads, on_pool_start=limit_native_pools))
        yield


def map_row_chunks(
    function: Callable[[slice], None],
    row_count: int,
    estimated_nanoseconds: int,
    max_threads: int | None = None,
) -> None:
    """Call `function` in parallel on slices that partition `row_count` rows.

    NumPy's ufuncs are single-threaded. `estimated_nanoseconds` is the time of all rows on one
    thread, and determines how many threads are used, up to `max_threads` or `_get_max_threads()`.
    """
    chunk_count = min(estimated_nanoseconds // _MIN_CHUNK_NANOSECONDS, row_count)
    if chunk_count > 1:
        chunk_count = min(chunk_count, max_threads or _get_max_threads())
    if chunk_count < 2 or not _BLAS_LIMIT_LOCK.acquire(blocking=False):
        function(slice(0, row_count))
        return
    try:
        blas = _get_threadpool_controller().select(user_api="blas")
        boundaries = [row_count * index // chunk_count for index in range(chunk_count + 1)]
        chunks = [slice(start, stop) for start, stop in pairwise(boundaries)]
        with blas.limit(limits=1), ThreadPoolExecutor(chunk_count) as executor:
            results = executor.map(function, chunks[1:])
            function(chunks[0])
            list(results)  # propagates the exceptions of the worker threads
    finally:
        _BLAS_LIMIT_LOCK.release()


def _get_max_threads() -> int:
    """Return the thread count of BLAS, capped by `THREAD_LIMIT`.

    threadpoolctl does not detect every BLAS, such as Apple's Accelerate. The count is then that
    of OpenMP or, without OpenMP, the number of usable cores.
    """
    controller = _get_threadpool_controller()
    libraries = controller.select(user_api="blas").lib_controllers or controller.lib_controllers
    thread_counts = [library.num_threads for library in libraries]
    thread_count: int = min(thread_counts, default=count_usable_cores())
    return min(thread_count, THREAD_LIMIT.get() or thread_count)


def _get_threadpool_controller() -> ThreadpoolController:
    return _create_threadpool_controller(len(sys.modules))


@lru_cache(maxsize=1)
def _create_threadpool_controller(module_count: int) -> ThreadpoolController:
    """Scan the loaded libraries, which takes milliseconds. `module_count` is the cache key."""
    return ThreadpoolController()
