"""The guarantees of `refine`, on dense and sparse rows."""

import time
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris

from kbench import KMeans, Task
from kbench.contract import THREAD_LIMIT
from kbench.implementations import fast, refine
from kbench.implementations.refine import breathing, deadline

pytestmark = pytest.mark.slow

IRIS_OPTIMA = [152.348, 78.851, 57.228, 46.446, 39.040, 34.298, 29.989, 27.786, 25.834]


def compute_inertia(X, centers, weights=1):
    return (cdist(X, centers, "sqeuclidean").min(axis=1) * weights).sum()


def create_uniform_case(row_count=600, feature_count=3, k=30):
    X = np.random.default_rng(0).random((row_count, feature_count))
    return X, Task(k, X[:k].copy())


@pytest.fixture
def counting_clock(monkeypatch):
    """Replace the clock with one that advances by a millisecond at each reading."""
    readings = []

    def read_clock():
        readings.append(len(readings) / 1000)
        return readings[-1]

    refine.fit(*create_uniform_case(20, 2, 1))  # The first call also runs a fit that compiles.
    monkeypatch.setattr(deadline, "perf_counter", read_clock)
    return readings


@pytest.mark.parametrize("layout", ["float64", "float32", "sparse"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**31 - 1),
    distance=st.sampled_from(["euclidean", "cosine"]),
    has_weights=st.booleans(),
    has_ties=st.booleans(),
    max_iter=st.sampled_from([1, 300]),
)
def test_result_is_valid_and_not_above_fast(
    layout, seed, distance, has_weights, has_ties, max_iter
):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(2, 120)
    X = rng.normal(size=(row_count, rng.integers(1, 9))) * 2
    X = X.round() if has_ties else X
    X[:, 0] += ~X.any(axis=1)
    if distance == "cosine":
        X /= np.linalg.norm(X, axis=1, keepdims=True)
    X = X.astype(np.float32) if layout == "float32" else X
    weights = np.ones(row_count)
    if has_weights:
        weights[1:] = rng.choice([0, 1e-9, 0.5, 3, 1e6], row_count - 1)
    k = int(rng.integers(1, min(row_count, 20) + 1))
    centers = X[rng.choice(row_count, k)]
    task = Task(k, centers, seed, max_iter, weights=weights, distance=distance)
    matrix = csr_array(X) if layout == "sparse" else X

    result = refine.fit(matrix, task, rounds=3)

    lloyd_result = fast.fit(matrix, task)
    lloyd_inertia = compute_inertia(X, lloyd_result.centers, weights)
    assert compute_inertia(X, result.centers, weights) <= lloyd_inertia
    assert result.n_iter == lloyd_result.n_iter
    distances = cdist(X, result.centers)
    np.testing.assert_allclose(distances[range(row_count), result.labels], distances.min(axis=1))
    if distance == "cosine":
        np.testing.assert_allclose(np.linalg.norm(result.centers, axis=1), 1, rtol=1e-6)


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("convert", [np.asarray, csr_array])
def test_finds_every_cluster_from_a_start_in_one_cluster(convert, distance):
    rng = np.random.default_rng(1)
    labels = np.arange(25).repeat(30)
    X = rng.normal(size=(25, 6))[labels] + rng.normal(scale=0.02, size=(750, 6))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    task = Task(25, X[:25], distance=distance)
    assert len(set(zip(labels, fast.fit(X, task).labels, strict=True))) > 25
    result = refine.fit(convert(X), task)
    assert len(set(zip(labels, result.labels, strict=True))) == len(set(result.labels)) == 25


@pytest.mark.parametrize(("k", "optimum"), list(enumerate(IRIS_OPTIMA, start=2)))
def test_rounds_reach_the_optimum_of_iris(k, optimum):
    X = load_iris().data
    result = refine.fit(X, Task(k, X[:k]), rounds=30)
    assert compute_inertia(X, result.centers) == pytest.approx(optimum, abs=1e-3)


def test_more_rounds_lower_the_inertia():
    X, task = create_uniform_case()
    results = [refine.fit(X, task, rounds=rounds) for rounds in (0, 1, 20)]
    inertias = [compute_inertia(X, result.centers) for result in results]
    assert inertias[0] > inertias[1] > inertias[2]


@pytest.mark.parametrize("rounds", [-1, 1.5, "many", True])
def test_invalid_rounds_raise(rounds):
    with pytest.raises(ValueError, match=f"rounds.*{rounds}"):
        refine.fit(*create_uniform_case(), rounds=rounds)


def test_weights_move_the_centers():
    X = np.array([[0.0], [1], [10], [11], [20], [30]])
    weights = np.array([1000, 1000, 1, 1, 1, 0], float)
    result = refine.fit(X, Task(3, X[[0, 2, 4]], weights=weights))
    np.testing.assert_allclose(np.sort(result.centers[:, 0]), [0, 1, 41 / 3])


def test_offset_does_not_change_the_clusters():
    X, task = create_uniform_case()
    shifted_result = refine.fit(X + 1e5, replace(task, centers=task.centers + 1e5))
    np.testing.assert_array_equal(shifted_result.labels, refine.fit(X, task).labels)


def test_thread_count_does_not_change_the_bits(monkeypatch):
    X, task = create_uniform_case(20_000, 8, 20)
    monkeypatch.setattr(fast.solver, "get_thread_count", THREAD_LIMIT.get)
    results = []
    for thread_count in (1, 3):
        token = THREAD_LIMIT.set(thread_count)
        results.append(refine.fit(X, replace(task, max_iter=10)))
        THREAD_LIMIT.reset(token)
    np.testing.assert_array_equal(results[0].centers, results[1].centers)


@pytest.mark.parametrize(("k", "distinct_count"), [(1, 60), (60, 60), (7, 7), (10, 7)])
def test_trivial_cases_do_not_use_the_budget(k, distinct_count):
    X = np.random.default_rng(0).random((distinct_count, 2))[np.arange(60) % distinct_count]
    refine.fit(X, Task(k, X[:k]))
    start_time = time.perf_counter()
    refine.fit(X, Task(k, X[:k], time_budget=60))
    assert time.perf_counter() - start_time < 30


def test_search_ends_with_the_budget(counting_clock):
    X, task = create_uniform_case()
    result = refine.fit(X, replace(task, time_budget=2.0))
    assert counting_clock[-1] == pytest.approx(2.0, rel=0.05)
    default_inertia = compute_inertia(X, refine.fit(X, task).centers)
    assert compute_inertia(X, result.centers) < default_inertia


def test_exhausted_budget_returns_the_result_of_fast(counting_clock):
    X, task = create_uniform_case()
    result = refine.fit(X, replace(task, time_budget=1e-3))
    np.testing.assert_array_equal(result.centers, fast.fit(X, task).centers)


def test_no_cycle_starts_if_its_merges_exceed_the_budget(counting_clock, monkeypatch):
    X, task = create_uniform_case()
    monkeypatch.setattr(breathing, "_MERGE_SECONDS_PER_VALUE", 1e-3)
    result = refine.fit(X, replace(task, time_budget=2.0), rounds=0)
    np.testing.assert_array_equal(result.centers, fast.fit(X, task).centers)


@pytest.mark.parametrize(("zero_column_count", "merges"), [(0, True), (5000, False)])
def test_wide_sparse_centers_are_not_merged(zero_column_count, merges):
    X = csr_array(np.pad(create_uniform_case()[0], [(0, 0), (0, zero_column_count)]))
    task = Task(30, X[:30].toarray())
    refine.fit(X, replace(task, max_iter=1))  # The first call also runs a fit that compiles.
    merge = breathing._merge_cheapest_pairs
    with mock.patch.object(breathing, "_merge_cheapest_pairs", wraps=merge) as merge_spy:
        refine.fit(X, task)
    assert merge_spy.called == merges


def test_estimator_is_below_fast():
    X, _ = create_uniform_case()
    inertias = {}
    for backend in ("fast", "refine"):
        inertias[backend] = KMeans(30, backend=backend, random_state=0).fit(X).inertia_
    assert inertias["refine"] < 0.99 * inertias["fast"]
