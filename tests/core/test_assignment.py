import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbench.core.assignment import assign_labels, compute_labels_and_inertia
from kbench.core.distances import compute_euclidean_distances

DTYPES = [np.float32, np.float64]


def compute_brute_force_distances(X, centers):
    columns = [((X.astype(float) - center) ** 2).sum(axis=1) for center in centers]
    return np.stack(columns, axis=1)


def assert_matches_brute_force(X, centers, weights=None):
    squared_distances = compute_brute_force_distances(X, centers.astype(float))
    labels, inertia = compute_labels_and_inertia(X, centers, weights)
    np.testing.assert_array_equal(labels, squared_distances.argmin(axis=1))
    expected = squared_distances.min(axis=1) @ (np.ones(len(X)) if weights is None else weights)
    assert inertia == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.slow
@settings(max_examples=150)
@given(
    n=st.sampled_from([1, 7, 900, 6000]),
    d=st.sampled_from([1, 2, 9, 40]),
    k=st.sampled_from([1, 2, 11, 60, 130]),
    dtype=st.sampled_from(DTYPES),
    offset=st.sampled_from([0, 1e3, 1e5]),
    scale=st.sampled_from([1e-25, 1e-6, 1, 1e11]),
    is_weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_labels_and_inertia_match_brute_force(n, d, k, dtype, offset, scale, is_weighted, seed):
    rng = np.random.default_rng(seed)
    X = ((rng.normal(size=(n, d)) + offset) * scale).astype(dtype)
    centers = (rng.normal(size=(k, d)) + offset) * scale
    assert_matches_brute_force(
        X, centers, rng.integers(0, 3, n).astype(float) if is_weighted else None
    )


@pytest.mark.parametrize(("dtype", "gap"), [(np.float32, 1e5), (np.float64, 1e6), (float, 1e12)])
def test_distant_groups(dtype, gap):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(20_000, 3)) + gap * rng.choice([-1, 1], (20_000, 1))).astype(dtype)
    assert_matches_brute_force(X, X[:20] + rng.normal(size=(20, 3)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("k", [40, 256, 257])
def test_tie_selects_lowest_center_index(dtype, k):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 6, (5000, 3)).astype(dtype)
    assert_matches_brute_force(X, rng.integers(0, 6, (k, 3)).astype(dtype))
    assert_matches_brute_force(X, np.ones((k, 3)))


@pytest.mark.parametrize("d", [2, 64])
def test_rows_near_decision_boundary(d):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(2, d))
    axis = centers[1] - centers[0]
    orthogonal_offsets = rng.normal(size=(20_000, d))
    orthogonal_offsets -= np.outer(orthogonal_offsets @ axis / (axis @ axis), axis)
    axial_offsets = rng.choice([-1, 1], 20_000) * 10 ** rng.uniform(-12, -4, 20_000)
    X = centers.mean(axis=0) + orthogonal_offsets + np.outer(axial_offsets, axis)
    np.testing.assert_array_equal(compute_labels_and_inertia(X, centers)[0], axial_offsets > 0)


def test_cancellation_and_tiny_distances():
    X = np.float32([[100_000], [100_001], [100_010], [100_011]])
    labels, inertia = compute_labels_and_inertia(X, np.float32([[100_000.5], [100_010.5]]))
    assert (labels.tolist(), inertia) == ([0, 0, 1, 1], 1)
    X = np.float32([[-1.0001], [-0.9999], [0.9999], [1.0001]])
    _, inertia = compute_labels_and_inertia(X, np.float32([[-1], [1]]))
    assert inertia == pytest.approx(4.0013e-8, rel=1e-4)


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_overflowing_center():
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    labels, _ = compute_labels_and_inertia(X, np.array([[1e300, -1e300], [-1, 0], [1, 0]]))
    np.testing.assert_array_equal(labels, 1 + (X[:, 0] > 0))


def test_inertia_independent_of_center_order():
    X = np.random.default_rng(0).normal(size=(5000, 7))
    centers = X[:9] / 3
    _, inertia = compute_labels_and_inertia(X, centers)
    _, reversed_inertia = compute_labels_and_inertia(X, centers[::-1])
    assert inertia == reversed_inertia


@pytest.mark.parametrize("n", [10, 50_000])
def test_non_finite_row_label(n):
    X = np.random.default_rng(0).normal(size=(n, 3))
    centers = X[:4].copy()
    X[5, 1], X[-1, 2] = np.nan, -np.inf
    assert np.flatnonzero(assign_labels(X, centers) < 0).tolist() == [5, n - 1]


@pytest.mark.parametrize("d", [2, 30])
@pytest.mark.parametrize("gap", [0, 1e3, 1e9])
def test_euclidean_distance_precision(d, gap):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, d)) + gap * rng.integers(1, 3, (3000, 1))
    distances = np.empty((3000, 8))
    compute_euclidean_distances(X, X[:8], distances)
    expected = np.sqrt(compute_brute_force_distances(X, X[:8]))
    np.testing.assert_allclose(distances, expected, rtol=1e-10)


def test_assignment_peak_memory():
    X = np.random.default_rng(0).random((200_000, 64), dtype=np.float32)
    tracemalloc.start()
    compute_labels_and_inertia(X, X[:64])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < X.nbytes / 4
