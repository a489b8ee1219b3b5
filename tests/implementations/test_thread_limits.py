"""`n_jobs` and `fast` respect thread limits without starting Numba's thread pool."""

import sys
import threading
from functools import partial

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from kbench import KMeans
from kbench.core import threads

PRELUDE = """
import multiprocessing, threading
from unittest import mock
import numba, numpy as np
from threadpoolctl import threadpool_info
import kbench
from kbench.implementations import fast

X = np.random.default_rng(0).normal(size=(20_000, 21))

@numba.njit(parallel=True)
def count_pool_threads():
    thread_ids = np.zeros(64, np.int64)
    for index in numba.prange(64):
        thread_ids[index] = numba.get_thread_id()
    return thread_ids.max() + 1

def count_started_threads(function):
    start = threading.Thread.start
    with mock.patch.object(threading.Thread, "start", autospec=True, side_effect=start) as spy:
        function()
    return spy.call_count
"""


@pytest.fixture
def run_script(run_python):
    """Run a script in a new interpreter, in which Numba's pool has not started."""
    return partial(run_python, PRELUDE, NUMBA_NUM_THREADS="3", NUMBA_THREADING_LAYER="omp")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and GNU OpenMP")
def test_parallel_code_in_forked_child_after_fit(run_script):
    run_script("""
        def fit_fast(n_jobs):
            model = kbench.KMeans(40, "random", 1, 5, n_jobs=n_jobs, backend="fast")
            return count_started_threads(lambda: model.fit(X))

        assert [fit_fast(n_jobs) for n_jobs in (1, 2, None)] == [0, 1, 2]
        for backend in ("numpy", "fast"):
            for n_jobs in (None, 1, 2):
                model = kbench.KMeans(40, n_init=1, max_iter=2, n_jobs=n_jobs, backend=backend)
                model.fit(X).predict(X)
                model.transform(X)

        child = multiprocessing.get_context("fork").Process(target=count_pool_threads)
        child.start()
        child.join()
        assert child.exitcode == 0

        numba.set_num_threads(2)
        assert [fit_fast(n_jobs) for n_jobs in (None, 1, 3, None)] == [1, 0, 2, 1]
    """)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")
def test_n_jobs_limits_pool_started_by_backend(run_script):
    run_script("""
        def fit(X, task):
            assert count_pool_threads() == 1
            assert {pool["num_threads"] for pool in threadpool_info()} == {1}
            return kbench.Fit(task.centers)

        kbench.KMeans(n_init=1, n_jobs=1, backend=fit).fit(X)
        assert count_pool_threads() == 3
    """)


@pytest.mark.parametrize("method", ["predict", "transform", "score"])
@pytest.mark.parametrize(("n_jobs", "expected_count"), [(1, 1), (2, 2), (None, 3)])
def test_thread_count_without_detected_blas(monkeypatch, method, n_jobs, expected_count):
    X = np.random.default_rng(0).random((100_000, 32))
    model = KMeans(64, init=X[:64], max_iter=1, n_jobs=n_jobs).fit(X[:64])
    no_libraries = ThreadpoolController().select(user_api=[])
    assert not no_libraries.lib_controllers
    monkeypatch.setattr(threads, "_get_threadpool_controller", lambda: no_libraries)
    monkeypatch.setattr(threads, "count_usable_cores", lambda: 3)
    started_threads = []
    start_thread = threading.Thread.start

    def record_start(thread):
        started_threads.append(thread)
        start_thread(thread)

    monkeypatch.setattr(threading.Thread, "start", record_start)
    getattr(model, method)(X)
    # The executor reuses a thread that is already idle, so it may start fewer.
    pass_count = 2 if method == "score" else 1  # the labels, then the distances
    assert min(expected_count - 1, 1) <= len(started_threads) <= pass_count * (expected_count - 1)
