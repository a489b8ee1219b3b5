"""`fast` with threads and forks, on other CPUs, and with its compilation cache."""

import os
import platform
import shutil
from functools import partial
from pathlib import Path

import pytest

from kbench import implementations

pytestmark = pytest.mark.slow

PRELUDE = """
    import numba, numpy as np
    from kbench import Task
    from kbench.implementations import fast

    X = np.random.default_rng(0).normal(size=(20_000, 21))
    task = Task(40, X[:40], max_iter=20)

    def compute_result(*_):
        result = fast.fit(X, task)
        return result.centers.tobytes(), result.labels.tobytes(), result.n_iter
"""

# It calls a small entry point of the package copy, which compiles much faster than a whole fit.
CACHE_PRELUDE = """
    import numpy as np
    from package_copy.fast import iteration, jit
    from package_copy.fast.state import create_state

    state = create_state(np.array([[1.0], [2.0]]), None, np.zeros((1, 1)))
    state.labels[:] = 0
    state.is_dirty[0] = True
    dispatcher = jit.compile_entry_point(iteration.recompute_dirty_sums, "d")
    dispatcher(state)
    cluster_sum = state.sums[0, 0]
"""


@pytest.fixture
def run_script(run_python):
    return partial(run_python, PRELUDE, NUMBA_NUM_THREADS="5")


@pytest.fixture
def read_only_package():
    """The path of a copy of the package in which Numba cannot create its cache directory."""
    source_directory = Path(implementations.__file__).parent
    shutil.copytree(source_directory, "package_copy", ignore=shutil.ignore_patterns("__pycache__"))
    Path("package_copy/fast/__pycache__").touch()  # Unlike permissions, a file also stops root.
    return Path("package_copy")


def test_result_is_independent_of_threads_and_forks(run_script):
    run_script("""
        import multiprocessing, threading
        from concurrent.futures import ThreadPoolExecutor

        expected = compute_result()
        assert threading.active_count() == 1
        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.map(compute_result, range(2)) == [expected] * 2
        with ThreadPoolExecutor(3) as executor:
            assert set(executor.map(compute_result, range(6))) == {expected}
        for thread_count in (1, 2, 3):
            numba.set_num_threads(thread_count)
            assert compute_result() == expected
    """)


def test_group_bounds_are_independent_of_threads(run_script):
    run_script("""
        X = X[:6000, :5] @ X[:100, :5].T
        for k in (130, 260):  # The sums are updated by chunk, then by the main thread.
            task = Task(k, X[:k], max_iter=10)
            results = set()
            for thread_count in (1, 2, 5):
                numba.set_num_threads(thread_count)
                results.add(compute_result())
            assert len(results) == 1
    """)


def test_fit_after_openmp_backends(run_script):
    pytest.importorskip("faiss")
    run_script("""
        from kbench.implementations import faiss_kmeans, sklearn_kmeans

        expected = compute_result()
        for backend in (sklearn_kmeans, faiss_kmeans):
            backend.fit(X, task)
            assert compute_result() == expected
    """)


def test_interrupt_joins_worker_threads(run_script):
    run_script("""
        import threading

        def interrupt_after_step(run_step, *_):
            run_step()
            raise KeyboardInterrupt

        fast.solver.run_iterations = interrupt_after_step
        try:
            compute_result()
        except KeyboardInterrupt:
            assert threading.active_count() == 1
        else:
            raise SystemExit("not interrupted")
    """)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the CPU names are x86")
@pytest.mark.parametrize(
    ("cpu_name", "cpu_features"), [("haswell", "+avx,+avx2,+fma,+sse4.2"), ("generic", "")]
)
def test_cpus_without_avx512(run_script, cpu_name, cpu_features):
    script = """
        from kbench.implementations import lloyd

        assert not fast.simd.HAS_AVX512
        for d in (1, 21, 201):
            X = np.random.default_rng(d).standard_t(3, (3000, d))
            task = Task(37, X[:37], tol=0)
            actual = fast.fit(X, task)
            expected = lloyd.fit(X, task)
            assert actual.n_iter == expected.n_iter
            assert (actual.labels == expected.labels).all()
    """
    run_script(script, NUMBA_CPU_NAME=cpu_name, NUMBA_CPU_FEATURES=cpu_features)


def test_second_process_loads_fit_from_cache(run_script):
    script = """
        compute_result()
        dispatcher = fast.jit.compile_entry_point(fast.iteration.run_iteration, "d")
        print(len(dispatcher.stats.cache_hits))
    """
    run_script(script)
    assert run_script(script).strip() == "1"


def test_user_cache_fallback_and_invalidation(run_python, read_only_package, tmp_path):
    run_with_user_cache = partial(
        run_python,
        CACHE_PRELUDE,
        "print(len(dispatcher.stats.cache_hits), cluster_sum)",
        XDG_CACHE_HOME=str(tmp_path / "cache"),
        HOME=str(tmp_path),
        NUMBA_CACHE_DIR="",
    )
    assert run_with_user_cache().split() == ["0", "3.0"]
    assert run_with_user_cache().split() == ["1", "3.0"]

    # Numba alone would miss this edit, since it is not in the cached function's file.
    callee_file = read_only_package / "fast/cluster_sums.py"
    source = callee_file.read_text()
    callee_file.write_text(source.replace("total[j] += weight * row[j]", "total[j] += 0"))
    assert run_with_user_cache().split() == ["0", "0.0"]


@pytest.mark.usefixtures("read_only_package")
def test_no_writable_cache_directory(run_python):
    script = """
        assert dispatcher.stats.cache_path is None
        assert cluster_sum == 3
    """
    run_python(
        CACHE_PRELUDE, script, XDG_CACHE_HOME=os.devnull, HOME=os.devnull, NUMBA_CACHE_DIR=""
    )
