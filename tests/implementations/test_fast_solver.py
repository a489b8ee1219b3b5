"""`LloydSolver`: repeated runs on one X, ties with group bounds, and spherical k-means."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from kbench import Task
from kbench.contract import NO_LIMIT
from kbench.implementations import fast, lloyd
from kbench.implementations.fast.solver import LloydSolver

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("k", [130, 300])
def test_groups_do_not_change_ties_or_empty_clusters(k, monkeypatch):
    rng = np.random.default_rng(k)
    X = np.tile(rng.integers(0, 4, (700, 4)), 25).astype(np.float32)
    centers = np.tile(rng.integers(-1, 6, (k, 4)), 25).astype(np.float32)
    solver = LloydSolver(X)
    actual = solver.run(centers, NO_LIMIT, tol=0)
    assert len(solver.state.groups.members) == k
    monkeypatch.setattr(fast.state, "choose_group_count", lambda *_: 0)
    monkeypatch.setattr(fast.state, "_plan_fit", fast.state._plan_fit.__wrapped__)  # uncached
    solver = LloydSolver(X)
    expected = solver.run(centers, NO_LIMIT, tol=0)
    assert len(solver.state.groups.members) == 0
    assert actual.n_iter == expected.n_iter
    np.testing.assert_array_equal(actual.labels, expected.labels)
    np.testing.assert_array_equal(actual.centers, expected.centers)


@pytest.mark.parametrize("d", [3, 100])
def test_repeated_runs_match_separate_fits(d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3)) @ rng.normal(size=(3, d))
    solver = LloydSolver(X)
    results = []
    for k in (130, 130, 5, 300, 300):
        task = Task(k, X[rng.choice(len(X), k, replace=False)])
        results.append((solver.run(task.centers, task.max_iter, task.tol), lloyd.fit(X, task)))
    for actual, expected in results:
        assert actual.n_iter == expected.n_iter
        np.testing.assert_array_equal(actual.labels, expected.labels)
        np.testing.assert_allclose(actual.centers, expected.centers, atol=1e-10)
    expected_distances = cdist(X, expected.centers, "sqeuclidean").min(axis=1)
    np.testing.assert_allclose(solver.compute_distances(), expected_distances, atol=1e-10)


@pytest.mark.parametrize(("d", "k"), [(3, 7), (100, 130)])
def test_cosine_centers_are_normalized_means(d, k):
    X = np.random.default_rng(0).normal(size=(1000, d))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    result = fast.fit(X, Task(k, X[:k], tol=0, distance="cosine"))
    sums = np.eye(k)[result.labels].T @ X
    np.testing.assert_allclose(result.centers, sums / np.linalg.norm(sums, axis=1, keepdims=True))
    np.testing.assert_array_equal(result.labels, (X @ result.centers.T).argmax(axis=1))
