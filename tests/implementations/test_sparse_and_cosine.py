"""The backends and the estimator on CSR matrices, and under the cosine distance."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_matrix, csr_array
from scipy.spatial.distance import cdist

import kbench
from kbench.contract import Task
from kbench.core.objectives import prepare_rows
from kbench.core.threads import limit_threads
from kbench.errors import InputError
from kbench.implementations import fast, lloyd
from kbench.implementations.fast.driver import create_solver

pytestmark = pytest.mark.slow

DISTANCES = ["euclidean", "cosine"]


def create_rows(seed, row_count=200, feature_count=60, density=0.08):
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, feature_count))
    X *= rng.random(X.shape) < density
    X[np.arange(row_count), np.arange(row_count) % feature_count] += 0.5
    return X


def assert_same_fit(fit, expected):
    assert fit.labels.tolist() == expected.labels.tolist()
    assert fit.n_iter == expected.n_iter
    np.testing.assert_allclose(fit.centers, expected.centers, atol=1e-12 * expected.centers.max())


@pytest.mark.parametrize("backend", [lloyd, fast])
@given(
    seed=st.integers(0, 1000),
    k=st.sampled_from([1, 3, 7, 16, 40]),
    distance=st.sampled_from(DISTANCES),
    is_weighted=st.booleans(),
    tol=st.sampled_from([0, 0.5]),
)
def test_sparse_fit_equals_dense_fit(backend, seed, k, distance, is_weighted, tol):
    # Unit rows that are orthogonal to all initial centers are ties.
    X = prepare_rows(create_rows(seed), "cosine")
    weights = np.random.default_rng(seed).exponential(size=len(X)) ** 4 if is_weighted else None
    task = Task(k, X[:k], tol=tol, weights=weights, distance=distance)
    assert_same_fit(backend.fit(csr_array(X), task), lloyd.fit(X, task))


@pytest.mark.parametrize("backend", [lloyd, fast])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 1e6)])
def test_sparse_fit_with_empty_clusters_at_any_scale(backend, scale, offset):
    X = create_rows(0) * scale
    X[-3:] = 0
    X[:, 5] += offset
    task = Task(6, np.vstack([X[:4], X[:1] + 1e30 * scale, X[:1]]), tol=0)
    assert_same_fit(backend.fit(csr_array(X), task), lloyd.fit(X, task))


@pytest.mark.parametrize("backend", [lloyd, fast])
@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@given(seed=st.integers(0, 1000))
def test_empty_cluster_takes_the_first_orthogonal_row(backend, convert, seed):
    """All orthogonal rows are equally far from the center, except for rounding."""
    X = prepare_rows(create_rows(seed), "cosine")
    fit = backend.fit(convert(X), Task(2, X[[0, 0]], max_iter=1, distance="cosine"))
    np.testing.assert_allclose(fit.centers[1], X[np.flatnonzero(X @ X[0] == 0)[0]])


@pytest.mark.parametrize("backend", [lloyd, fast])
def test_sparse_fit_ends_with_few_distinct_rows(backend):
    X = np.repeat([[0, 0.1], [0.7, 0], [0, 0]], 7, axis=0)
    fit = backend.fit(csr_array(X), Task(5, X[:5], tol=0))
    assert fit.n_iter < 10
    assert fit.centers[fit.labels] == pytest.approx(X)


def test_sparse_solver_reruns_with_threads_and_grouped_blocks():
    X = create_rows(1, row_count=55_000, feature_count=12, density=0.15)
    solver = create_solver(csr_array(X))
    centers = X[:70]
    for index in range(2):
        with limit_threads(2):
            fit = solver.run(centers, 3, 0)
        assert_same_fit(fit, lloyd.fit(X, Task(70, centers, max_iter=3, tol=0)))
        centers = fit.centers.copy()
        centers[index] = X[1000 + index]


@pytest.mark.parametrize("convert", [np.array, csr_array])
@pytest.mark.parametrize("backend", [lloyd, fast])
def test_cancelling_rows_keep_their_center(backend, convert):
    X = convert(np.array([[1.0, 0], [-1, 0]]))
    fit = backend.fit(X, Task(1, np.array([[0, 2.0]]), distance="cosine"))
    assert fit.centers.tolist() == [[0, 1]]


@pytest.mark.parametrize("backend", ["numpy", "fast", "faiss"])
def test_spherical_backends_follow_the_definition(backend):
    if backend == "faiss":
        pytest.importorskip("faiss")
    X = np.random.default_rng(0).normal(size=(500, 8)) + 0.5
    centers = X[:6]
    for _ in range(100):
        labels = cdist(X, centers, "cosine").argmin(axis=1)
        centers = np.eye(6)[labels].T @ (X / np.linalg.norm(X, axis=1, keepdims=True))
    model = kbench.KMeans(6, init=X[:6], n_init=1, tol=0, backend=backend, distance="cosine").fit(X)
    assert model.labels_.tolist() == labels.tolist()
    assert model.inertia_ == pytest.approx(cdist(X, centers, "cosine").min(axis=1).sum())


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("backend", ["numpy", "fast", "sklearn"])
def test_estimator_methods_on_sparse_data(backend, distance):
    X = create_rows(2, density=0.4)
    sparse_X = coo_matrix(X).tocsr()
    model = kbench.KMeans(5, n_init=2, random_state=0, backend=backend, distance=distance)
    expected_labels = model.fit(X).labels_
    model.fit(sparse_X)
    distances = cdist(X, model.cluster_centers_, distance)
    assert model.labels_.tolist() == expected_labels.tolist()
    assert model.predict(sparse_X.tocoo()).tolist() == expected_labels.tolist()
    assert model.transform(sparse_X) == pytest.approx(distances)
    assert model.transform(X) == pytest.approx(distances)
    costs = distances.min(axis=1) ** (2 if distance == "euclidean" else 1)
    assert [-model.score(sparse_X), model.inertia_] == pytest.approx([costs.sum()] * 2)
    assert np.array_equal(sparse_X.toarray(), create_rows(2, density=0.4))
    assert np.array_equal(X, create_rows(2, density=0.4))


def test_estimator_rejects_undeclared_sparse_data_and_unknown_distance():
    with pytest.raises(InputError, match=r"bbox.*sparse"):
        kbench.KMeans(2, backend="bbox").fit(csr_array(create_rows(0)))
    with pytest.raises(InputError, match="distance='manhattan'"):
        kbench.KMeans(2, distance="manhattan").fit(create_rows(0))
