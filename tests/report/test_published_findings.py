"""Runs the experiments of reports/findings, with few seeds."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs

import kbench
from kbench.datasets.sources.synthetic import BlobsSource


@pytest.fixture(autouse=True)
def _skip_report(monkeypatch):
    """These tests read only the results, so they do not render the figures."""
    monkeypatch.setattr("kbench.sweep.publishing.build_report", lambda sweep: {})


def compute_experiment_means(experiment, group_columns, *overrides):
    results = kbench.run(f"+experiment={experiment}", "seeds=5", "track=false", *overrides)
    return results.groupby(group_columns).mean(numeric_only=True)


@pytest.mark.slow
def test_ari_peaks_at_true_k():
    means = compute_experiment_means("findings_k", "k", "backends=[numpy]")
    assert means["ari"].idxmax() == 4
    assert means["inertia"].idxmax() == 1


@pytest.mark.slow
def test_inits_equal_after_restarts():
    means = compute_experiment_means(
        "findings_restarts", ["n_init", "init", "k"], "n_init=49", "backends=[numpy]"
    )
    inertia = means["inertia"][49]
    assert np.allclose(inertia["random"], inertia["k-means++"], rtol=0.01)


@pytest.mark.slow
def test_random_init_fails_on_hard_datasets():
    means = compute_experiment_means("findings_hard", ["init", "dataset"], "n_init=20")
    assert means["success"]["random"].tolist() == [0, 0]
    assert means["success"]["k-means++"].tolist() == [1, 1]


@pytest.mark.slow
def test_bbox_sensitivity_to_outliers():
    inertia = compute_experiment_means("findings_bbox", ["backend", "dataset"])["inertia"]
    ratio = inertia["bbox"] / inertia["numpy"]
    assert ratio["apart"] < 1.02
    assert ratio["apart with outliers"] > 5


def test_blobs_outlier_fraction():
    centers = [[1, 2], [5, 5]]
    X, y = make_blobs(1000, centers=centers, cluster_std=0.5, random_state=0)
    without_outliers = BlobsSource(centers=centers, outliers=0).load()
    with_outliers = BlobsSource(centers=centers, outliers=0.01).load()
    assert np.array_equal(without_outliers.X, X)
    assert np.array_equal(with_outliers.y, y)

    is_outlier = (with_outliers.X != X).any(axis=1)
    assert is_outlier.sum() == 10
    row_centers = np.array(centers)[y]
    outlier_offsets = (with_outliers.X - row_centers)[is_outlier]
    assert np.allclose(outlier_offsets, 10 * (X - row_centers)[is_outlier])
