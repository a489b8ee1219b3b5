"""The adapters of other libraries run the same task as the built-in backends."""

import importlib

import numpy as np
import pytest

from kbench import Task, Unsupported
from kbench.contract import NO_LIMIT
from kbench.implementations import lloyd

pytestmark = pytest.mark.slow  # Importing faiss and sklearnex takes about a second.


@pytest.fixture
def import_fit(skip_missing_program):
    def import_fit(name):
        try:
            return importlib.import_module(f"kbench.implementations.{name}_kmeans").fit
        except ModuleNotFoundError:
            skip_missing_program(name)

    return import_fit


@pytest.mark.parametrize("name", ["faiss", "scipy", "sklearnex"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_all_rows_are_used_at_any_offset(import_fit, name, offset):
    # By default, faiss would subsample to 256 rows per cluster.
    X = offset + np.random.default_rng(0).random((5000, 6))
    task = Task(2, X[:2].copy(), max_iter=3, tol=0)
    result = import_fit(name)(X, task)
    np.testing.assert_allclose(result.centers, lloyd.fit(X, task).centers, rtol=0, atol=1e-5)
    assert result.n_iter == 3


@pytest.mark.parametrize("name", ["faiss", "scipy", "sklearnex"])
def test_native_init_depends_on_seed(import_fit, name):
    X = np.random.default_rng(0).random((500, 2))
    fit = import_fit(name)
    centers = [fit(X, Task(9, seed=seed, max_iter=2)).centers for seed in (1, 1, 2)]
    np.testing.assert_array_equal(centers[0], centers[1])
    assert not np.allclose(centers[0], centers[2])


@pytest.mark.parametrize("max_iter", [1, 10, 23, 24, 25, 26, 300, NO_LIMIT])
def test_faiss_n_iter_matches_lloyd(import_fit, max_iter):
    X = np.random.default_rng(0).random((300, 2))  # converges in 24 iterations
    task = Task(5, X[:5].copy(), max_iter=max_iter, tol=0)
    result = import_fit("faiss")(X, task)
    expected = lloyd.fit(X, task)
    assert result.n_iter == expected.n_iter == min(max_iter, 24)
    np.testing.assert_allclose(result.centers, expected.centers, rtol=0, atol=1e-5)


def test_faiss_continues_after_cycle_check(import_fit, monkeypatch):
    fit = import_fit("faiss")
    monkeypatch.setitem(fit.__globals__, "_ITERATIONS_PER_CYCLE_CHECK", 5)
    X = np.random.default_rng(0).random((300, 2))
    assert fit(X, Task(5, X[:5].copy(), max_iter=NO_LIMIT)).n_iter == 24


@pytest.mark.parametrize("seed", range(10))
def test_faiss_terminates_with_fewer_distinct_rows_than_k(import_fit, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((5, 3))[rng.integers(5, size=60)]
    assert import_fit("faiss")(X, Task(9, X[:9].copy(), max_iter=NO_LIMIT)).n_iter < 3000


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("scipy", Task(2, max_iter=NO_LIMIT)),
        ("scipy", Task(2, weights=np.arange(1.0, 21))),
        ("sklearnex", Task(1)),
        ("sklearnex", Task(20)),
        ("sklearnex", Task(2, weights=np.arange(1.0, 21))),
    ],
)
def test_unsupported_task_raises(import_fit, name, task):
    with pytest.raises(Unsupported):
        import_fit(name)(np.random.default_rng(0).random((20, 2)), task)
