"""The two ways in which breathing removes centers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import cut_tree, linkage

from kbench.implementations.refine.center_removal import merge_clusters, remove_useless_centers
from kbench.implementations.refine.rows import run_kernel

pytestmark = pytest.mark.slow


def merge_centers(centers, weights, count):
    centers = np.array(centers, float)
    is_kept = np.ones(len(centers), bool)
    arguments = np.array(weights, float), np.zeros(len(centers)), is_kept, count
    run_kernel(merge_clusters, centers, *arguments)
    return centers[is_kept]


@given(k=st.integers(2, 40), d=st.integers(1, 5), seed=st.integers(0, 999))
def test_merges_match_ward_linkage(k, d, seed):
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(k, d))
    weights = rng.integers(1, 5, k)
    count = int(rng.integers(1, k // 2 + 1))
    points = centers.repeat(weights, axis=0)
    labels = cut_tree(linkage(points, "ward"), k - count).ravel()
    expected = np.array([points[labels == label].mean(axis=0) for label in range(k - count)])
    actual = merge_centers(centers, weights, count)
    np.testing.assert_allclose(actual[actual[:, 0].argsort()], expected[expected[:, 0].argsort()])


def test_empty_clusters_are_merged_first():
    centers = merge_centers([[0], [1], [50], [60]], [0, 0, 1, 1], 2)
    assert centers.tolist() == [[50], [60]]


def test_merge_removes_the_count_when_costs_overflow():
    centers = merge_centers([[0], [1e10], [2e10], [3e10]], [1e300] * 4, 2)
    assert centers.shape == (2, 1)
    assert np.isfinite(centers).all()


def test_neighbor_of_a_removed_center_stays():
    centers = np.array([[0.0], [1], [10], [20], [30]])
    is_kept = np.ones(5, bool)
    run_kernel(remove_useless_centers, centers, np.array([1.0, 2, 9, 5, 9]), is_kept, 2)
    assert centers[is_kept, 0].tolist() == [1, 10, 30]
