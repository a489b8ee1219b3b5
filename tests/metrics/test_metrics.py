import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import adjusted_rand_score, silhouette_score

from kbench.metrics.builtin import (
    compute_adjusted_rand_index,
    compute_centroid_index,
    compute_metrics,
    compute_silhouette,
)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 6)), min_size=1, max_size=60))
def test_ari_matches_sklearn_exactly(label_pairs):
    y, labels = np.array(label_pairs).T
    assert compute_adjusted_rand_index(y, labels) == adjusted_rand_score(y, labels)


def test_ari_without_integer_overflow():
    row_indices = np.arange(200_000)
    y = row_indices % 2
    labels = row_indices // 100_000
    scores = compute_metrics(np.zeros((200_000, 1)), y, np.zeros((2, 1)), labels, ())
    assert scores == {"ari": pytest.approx(-1 / 199_998, rel=1e-9)}


@pytest.mark.parametrize(
    ("centers", "expected"),
    [([1, 11, 19, 31], 0), ([0, 1, 15.1, 30], 1), ([0, 1, 2, 3], 3), ([0, 10, 20, 29, 31], 1)],
)
def test_centroid_index(centers, expected):
    true_centers = np.array([[0.0], [10], [20], [30]])
    assert compute_centroid_index(np.array(centers, float)[:, None], true_centers) == expected


def test_silhouette_far_from_origin():
    X = np.random.default_rng(0).random((200, 3))
    labels = (X[:, 0] > 0.5).astype(int)
    expected = silhouette_score(X, labels)
    assert compute_silhouette(X + 1e8, labels) == pytest.approx(expected, abs=1e-6)


def test_silhouette_undefined_for_one_cluster():
    X = np.random.default_rng(0).random((200, 3))
    assert compute_metrics(X, None, X[:1], np.zeros(200, dtype=int), ()) == {"silhouette": None}


def test_default_and_requested_metrics():
    X = np.array([[0.0], [1], [10], [11]])
    labels = np.array([0, 0, 1, 1])
    centers = np.array([[0.5], [10.5]])
    assert compute_metrics(X, labels, centers, labels, ()) == {"ari": 1}
    assert set(compute_metrics(X, None, centers, labels, ())) == {"silhouette"}
    scores = compute_metrics(X, labels, centers, labels, ("nmi", "centroid_index"))
    assert scores == {"ari": 1, "nmi": 1, "centroid_index": 0, "success": 1}


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
@pytest.mark.parametrize("convert_matrix", [np.asarray, csr_array])
def test_silhouette_with_singletons_and_duplicates(convert_matrix, distance):
    generator = np.random.default_rng(0)
    X = generator.integers(1, 4, size=(90, 3)).astype(np.float32)
    labels = 2 * generator.integers(40, size=90)
    expected = silhouette_score(X.astype(np.float64), labels, metric=distance)
    assert compute_silhouette(convert_matrix(X), labels, distance) == pytest.approx(expected)
