"""Both objectives against their definitions, on dense and sparse rows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from kbench.core.array_validation import check_finite
from kbench.core.matrix import sum_squared_deviations
from kbench.core.objectives import prepare_rows, score_centers
from kbench.core.sampling import count_distinct_rows
from kbench.datasets.base import Dataset
from kbench.datasets.projection import compute_projection
from kbench.errors import InputError
from kbench.gate.quality.fingerprint import compute_fingerprint
from kbench.metrics.builtin import compute_metrics

FORMS = [np.array, csr_array]


def create_rows(seed, dtype=np.float64):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 30)) * (rng.random((60, 30)) < 0.1)
    X[np.arange(60), rng.integers(30, size=60)] += 1
    return X.astype(dtype)


@pytest.mark.parametrize("convert", FORMS)
@given(seed=st.integers(0, 1000), exponent=st.integers(-200, 200))
def test_cosine_inertia_ignores_lengths(convert, seed, exponent):
    X = create_rows(seed)
    centers = np.random.default_rng(seed).normal(size=(5, 30))
    distances = cdist(X, centers, "cosine")
    centers[0] *= 10.0**exponent
    labels, inertia = score_centers(prepare_rows(convert(X), "cosine"), centers, "cosine")
    assert labels.tolist() == distances.argmin(axis=1).tolist()
    assert inertia == pytest.approx(distances.min(axis=1).sum(), rel=1e-12)


@pytest.mark.parametrize("convert", FORMS)
def test_zero_center_is_orthogonal(convert):
    X = convert(np.array([[0.28, 0.96], [-1, 0]]))
    labels, inertia = score_centers(X, np.array([[0, 0], [3, 0]]), "cosine")
    assert labels.tolist() == [1, 0]
    assert inertia == pytest.approx(0.72 + 1)


@given(
    seed=st.integers(0, 1000),
    offset=st.sampled_from([0, 1e9]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_sparse_scores_equal_dense_scores(seed, offset, dtype):
    X = prepare_rows(create_rows(seed, dtype), "cosine")
    assert np.array_equal(prepare_rows(csr_array(create_rows(seed, dtype)), "cosine").toarray(), X)
    X[:, 0] += offset
    labels, inertia = score_centers(X, X[:8], "euclidean")
    sparse_labels, sparse_inertia = score_centers(csr_array(X), X[:8], "euclidean")
    assert sparse_labels.tolist() == labels.tolist()
    assert sparse_inertia == pytest.approx(inertia, rel=1e-10)


@pytest.mark.parametrize("convert", FORMS)
def test_errors_name_the_row(convert):
    X = create_rows(0)
    X[7] = 0
    with pytest.raises(InputError, match=r"Row 107 .*zeros"):
        prepare_rows(convert(X), "cosine", np.arange(100, 160))
    X[8, 3] = np.nan
    with pytest.raises(InputError, match=r"Row 8 .*column 3 is NaN"):
        check_finite(convert(X))


@pytest.mark.parametrize("distance", ["euclidean", "cosine"])
def test_sparse_summaries_equal_dense_summaries(distance):
    X = prepare_rows(np.tile(create_rows(0), (2, 1)), distance)
    X[:, :2] *= [8, 5]
    sparse_X = csr_array(X)
    assert count_distinct_rows(sparse_X, 100) == count_distinct_rows(X, 100)
    assert sum_squared_deviations(sparse_X) == pytest.approx(X.var(axis=0) * len(X))
    dense, sparse = Dataset(X, ()), Dataset(sparse_X, ())
    assert compute_fingerprint(sparse).matches(compute_fingerprint(dense))
    expected_points = compute_projection(dense).project(X)
    assert compute_projection(sparse).project(sparse_X) == pytest.approx(expected_points, abs=1e-3)
    labels, _ = score_centers(X, X[:4], distance)
    arguments = (np.arange(120) % 4, X[:4], labels, ["silhouette", "centroid_index"], distance)
    assert compute_metrics(sparse_X, *arguments) == pytest.approx(compute_metrics(X, *arguments))
