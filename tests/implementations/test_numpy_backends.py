"""The `numpy` and `bbox` backends against known results, brute force and scikit-learn."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs

from kbench import Task
from kbench.contract import NO_LIMIT
from kbench.core.assignment import compute_labels_and_inertia
from kbench.implementations import bbox, lloyd, sklearn_kmeans
from kbench.implementations.assignment import LabelAssigner

SIX_POINTS = np.array([[0, 0], [1, 0], [8, 2], [20, 20], [21, 26], [22, 21]], dtype=float)
seeds = st.integers(0, 2**32 - 1)
dtypes = st.sampled_from([np.float32, np.float64])


@pytest.mark.parametrize(
    ("backend", "expected_centers", "expected_inertia"),
    [(lloyd, [[3, 2 / 3], [21, 67 / 3]], 190 / 3), (bbox, [[4, 1], [21, 23]], 68)],
)
def test_known_result(backend, expected_centers, expected_inertia):
    result = backend.fit(SIX_POINTS, Task(2, SIX_POINTS[[0, 3]]))
    _, inertia = compute_labels_and_inertia(SIX_POINTS, result.centers)
    np.testing.assert_allclose(result.centers, expected_centers)
    assert result.n_iter == 2
    assert result.labels.tolist() == [0, 0, 0, 1, 1, 1]
    assert inertia == pytest.approx(expected_inertia)


@given(seeds, st.integers(1, 12), st.integers(1, 9), dtypes, st.sampled_from([0, 1e3, 1e6]))
def test_assign_labels_with_distant_groups(seed, k, d, dtype, offset):
    rng = np.random.default_rng(seed)
    X = (rng.integers(-3, 4, (300, d)) + offset * rng.choice([-1, 1], (300, 1))).astype(dtype)
    centers = X[:k].astype(float) + rng.choice([0, 0.5], (k, d))
    previous_labels = rng.integers(k, size=300)
    expected = cdist(X, centers, "sqeuclidean").argmin(axis=1)
    assigner = LabelAssigner(X)
    np.testing.assert_array_equal(assigner.assign_labels(centers), expected)
    np.testing.assert_array_equal(assigner.assign_labels(centers, previous_labels), expected)


@pytest.mark.slow
@given(
    seeds,
    st.integers(1, 10),
    st.integers(1, 12),
    st.sampled_from([0, 1e-4, 1e-2]),
    st.sampled_from([1, 3, 300]),
    st.booleans(),
)
def test_lloyd_matches_sklearn(seed, k, d, tol, max_iter, is_weighted):
    X = make_blobs(400, d, cluster_std=3, random_state=seed)[0]
    weights = np.random.default_rng(seed).uniform(0.1, 3, 400) if is_weighted else None
    task = Task(k, X[:k].copy(), 0, max_iter, tol, weights)
    actual = lloyd.fit(X, task)
    expected = sklearn_kmeans.fit(X, task)
    np.testing.assert_array_equal(actual.labels, expected.labels)
    np.testing.assert_allclose(actual.centers, expected.centers, atol=1e-9)
    assert actual.n_iter == expected.n_iter


@pytest.mark.parametrize("seed", range(5))
def test_relocate_empty_clusters_matches_sklearn(seed):
    X = np.random.default_rng(seed).normal(size=(200, 3))
    task = Task(4, np.vstack([X[:3], [50, 50, 50]]), tol=0)
    actual = lloyd.fit(X, task)
    expected = sklearn_kmeans.fit(X, task)
    np.testing.assert_array_equal(actual.labels, expected.labels)
    assert actual.n_iter == expected.n_iter


@given(seeds, st.integers(1, 4), dtypes, st.sampled_from([lloyd, bbox]))
def test_terminates_with_fewer_distinct_rows_than_k(seed, distinct_count, dtype, backend):
    rng = np.random.default_rng(seed)
    X = np.repeat(rng.normal(size=(distinct_count, 2)), 7, axis=0).astype(dtype)
    result = backend.fit(X, Task(5, X[rng.choice(len(X), 5)], max_iter=NO_LIMIT, tol=0))
    assert result.n_iter < 10
    if backend is lloyd:
        _, inertia = compute_labels_and_inertia(X, result.centers)
        assert inertia < 1e-25


@given(seeds, st.integers(1, 6), dtypes)
def test_bbox_centers_are_box_midpoints(seed, d, dtype):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(100, d)).astype(dtype)
    weights = rng.choice([0, 1, 5.0], 100)
    initial_centers = np.vstack([X[:3], np.full(d, 99)]).astype(float)
    labels = cdist(X, initial_centers).argmin(axis=1)
    result = bbox.fit(X, Task(4, initial_centers, max_iter=1, weights=weights))
    for cluster in range(4):
        members = X[(labels == cluster) & (weights > 0)].astype(float)
        expected = initial_centers[cluster]
        if len(members):
            expected = (members.min(axis=0) + members.max(axis=0)) / 2
        np.testing.assert_array_equal(result.centers[cluster], expected)


def test_min_offset_overrides_tol():
    task = Task(2, SIX_POINTS[[0, 3]], tol=1e9)
    assert bbox.fit(SIX_POINTS, task).n_iter == 1
    # The largest shift in the first iteration is sqrt(17) = 4.12.
    assert bbox.fit(SIX_POINTS, task, min_offset=4.1).n_iter == 2
    assert bbox.fit(SIX_POINTS, replace(task, tol=0), min_offset=4.2).n_iter == 1


def test_bbox_cycle_detection():
    X = load_digits().data[:300]
    for seed in range(200):
        initial_centers = X[np.random.default_rng(seed).choice(300, 6)]
        final_centers = bbox.fit(X, Task(6, initial_centers, max_iter=NO_LIMIT, tol=0)).centers
        next_centers = bbox.fit(X, Task(6, final_centers.copy(), max_iter=1)).centers
        if not np.array_equal(next_centers, final_centers):
            return
    pytest.fail("no start ended in a cycle, so cycle detection was not tested")


@pytest.mark.parametrize("backend", [lloyd, bbox])
def test_peak_memory_is_below_distance_matrix(backend):
    n, k = 100_000, 200
    X = np.random.default_rng(0).random((n, 2))
    tracemalloc.start()
    backend.fit(X, Task(k, X[:k].copy(), max_iter=2))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < n * k * X.itemsize / 10
