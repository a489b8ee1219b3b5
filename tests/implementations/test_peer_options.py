"""What the adapters of the peers add to their libraries."""

import numpy as np
import pytest

from kbench import Task
from kbench.backends.loader import load_fit_function
from kbench.config.backends import find_backend
from kbench.core.assignment import compute_labels_and_inertia

GENERATOR = np.random.default_rng(0)
MEANS = 10.0 * np.arange(4)[:, None] * np.ones(2)
X = np.repeat(MEANS, 300, axis=0) + GENERATOR.normal(size=(1200, 2))


def run_backend(name, task, **options):
    return load_fit_function(find_backend(name))(X, task, **options)


def test_faiss_samples_rows_only_on_request():
    pytest.importorskip("faiss")
    task = Task(1, X[:1])
    np.testing.assert_allclose(run_backend("faiss", task).centers[0], X.mean(axis=0), atol=1e-3)
    sampled_center = run_backend("faiss", task, max_points_per_centroid=8).centers[0]
    assert np.abs(sampled_center - X.mean(axis=0)).max() > 0.01


def test_bkmeans_leaves_a_local_optimum():
    pytest.importorskip("bkmeans")
    task = Task(4, np.array([X[0], X[1], X[300], [25, 25]]))
    _, lloyd_inertia = compute_labels_and_inertia(X, run_backend("elkan", task).centers)
    fit = run_backend("bkmeans", task)
    _, inertia = compute_labels_and_inertia(X, fit.centers)
    assert inertia < lloyd_inertia / 5
    assert fit.n_iter is None


@pytest.mark.parametrize("options", [{}, {"hierarchical": True}, {"quantizer": "sq8"}])
def test_superkmeans_returns_centers_in_the_units_of_x(options):
    pytest.importorskip("superkmeans")
    centers = run_backend("superkmeans", Task(4), **options).centers
    _, inertia = compute_labels_and_inertia(X, centers)
    assert inertia < X.var(axis=0).sum() * len(X) / 2
