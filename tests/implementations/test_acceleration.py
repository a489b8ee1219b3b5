"""The estimator's compiled steps give the same results as its NumPy steps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbench import KMeans, Task
from kbench.core.assignment import assign_labels
from kbench.core.threads import limit_threads
from kbench.estimator.acceleration import DistanceKernels, load_distance_kernels, resolve_backend
from kbench.implementations import fast
from kbench.implementations.fast.acceleration import nearest
from kbench.initializers.builtin import select_initial_indices

pytestmark = pytest.mark.slow

cluster_counts = st.sampled_from([1, 2, 7, 23])


@st.composite
def generate_datasets(draw):
    """Return X and weights: with ties, far from the origin, in distant groups, tiny or huge."""

    def draw_value(*values):
        return draw(st.sampled_from(values))

    rng = np.random.default_rng(draw(st.integers(0, 99)))
    n = draw_value(1, 5, 256, 3001)
    d = draw_value(1, 2, 9, 130)
    X = rng.normal(size=(n, d)).round(draw_value(0, 1, 9)) + draw_value(0, 1e5)
    X += draw_value(0, 1e2, 1e7) * rng.integers(0, 2, (n, 1))
    X *= draw_value(1e-25, 1, 1e9)
    X = X.astype(draw_value("float32", "float64"))
    weights = draw_value(None, (np.arange(n) + 1) % 3 * 0.7)
    return X, weights


@settings(max_examples=200)
@given(generate_datasets(), cluster_counts, st.sampled_from([1, 3]))
def test_labels_match_reference(dataset, k, max_iter):
    X, weights = dataset
    initial_indices = select_initial_indices(X, k, "random", 0, [0])[0]
    centers = X[initial_indices].astype(np.float64)
    np.testing.assert_array_equal(nearest(X, centers), assign_labels(X, centers))
    result = fast.fit(X, Task(k, centers, max_iter=max_iter, weights=weights))
    np.testing.assert_array_equal(result.labels, assign_labels(X, result.centers))


@pytest.mark.parametrize("thread_count", [1, 2])
def test_large_dataset(thread_count):
    X = np.random.default_rng(0).normal(size=(300_001, 8)).round(1).astype(np.float32)
    centers = X[:6].astype(np.float64)
    with limit_threads(thread_count):
        labels = nearest(X, centers)
    np.testing.assert_array_equal(labels, assign_labels(X, centers))


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row_indices", [[0], [3, 999], range(1000)])
def test_nearest_flags_non_finite_rows(value, row_indices):
    X = np.random.default_rng(0).normal(size=(1000, 3))
    centers = X[:5].copy()
    expected = assign_labels(X, centers)
    X[row_indices, 1] = value
    expected[row_indices] = -1
    np.testing.assert_array_equal(nearest(X, centers), expected)


@pytest.mark.parametrize(
    ("backend", "expected"),
    [
        ("fast", DistanceKernels(nearest, True)),
        ("numpy", DistanceKernels()),
    ],
)
def test_load_distance_kernels(backend, expected):
    assert load_distance_kernels(resolve_backend(backend).acceleration_module) == expected


def test_estimator_matches_numpy_backend():
    X = np.random.default_rng(0).normal(size=(4000, 5))
    actual = KMeans(9, random_state=4, backend="fast").fit(X)
    expected = KMeans(9, random_state=4, backend="numpy").fit(X)
    np.testing.assert_array_equal(actual.labels_, expected.labels_)
    assert actual.n_iter_ == expected.n_iter_
    assert actual.inertia_ == pytest.approx(expected.inertia_)
