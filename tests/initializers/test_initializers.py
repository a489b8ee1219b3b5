import itertools
import math
import os
import subprocess
import sys
import tracemalloc
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus
from sklearn.datasets import load_digits, load_iris, make_blobs

from kbench.core.assignment import compute_labels_and_inertia
from kbench.core.restarts import derive_task_seed
from kbench.initializers.base import SEEDING_VERSION, STRATEGIES
from kbench.initializers.builtin import select_initial_indices
from kbench.initializers.compiled_tracker import CompiledDistanceTracker
from kbench.initializers.distance_tracker import ExactDistanceTracker
from kbench.initializers.pruned_tracker import PrunedDistanceTracker, ScreenedDistanceTracker

parametrize_strategies = pytest.mark.parametrize("init", STRATEGIES)
parametrize_trackers = pytest.mark.parametrize(
    "tracker_class",
    [
        ExactDistanceTracker,
        ScreenedDistanceTracker,
        PrunedDistanceTracker,
        pytest.param(CompiledDistanceTracker, marks=pytest.mark.slow),
    ],
)


def test_seeding_version_starts():
    """Journals and baselines depend on these values. A change requires a new SEEDING_VERSION."""
    X = load_iris().data
    indices = {init: select_initial_indices(X, 4, init, 3, [0, 5]).tolist() for init in STRATEGIES}
    assert (SEEDING_VERSION, derive_task_seed(3, 5)) == (1, 1964167568)
    assert indices == {
        "k-means++": [[81, 40, 102, 133], [121, 34, 132, 95]],
        "random": [[81, 56, 134, 92], [121, 135, 14, 83]],
        "maxmin": [[81, 117, 22, 110], [121, 22, 117, 98]],
    }


@pytest.mark.slow
@parametrize_trackers
def test_selection_matches_exact_arithmetic(tracker_class):
    """A grid of tenths has many ties, which rounding errors would break arbitrarily."""
    grid = np.array(list(itertools.product(range(7), repeat=2)))
    X = grid / 10
    k = 12
    candidate_count = 2 + int(math.log(k))
    squared_distances = ((grid[:, None] - grid) ** 2).sum(axis=2)

    def sample_index(weights, uniform_draw):
        return int((weights.cumsum() > Fraction(uniform_draw) * int(weights.sum())).argmax())

    for start_index in range(20):
        rng = np.random.default_rng(np.random.SeedSequence(1, spawn_key=(start_index,)))
        greedy_indices = [sample_index(np.ones(len(X), dtype=int), rng.random())]
        maxmin_indices = greedy_indices.copy()
        for _ in range(k - 1):
            min_distances = squared_distances[greedy_indices].min(axis=0)
            candidates = [sample_index(min_distances, rng.random()) for _ in range(candidate_count)]
            inertias = np.minimum(min_distances, squared_distances[candidates]).sum(axis=1)
            greedy_indices.append(candidates[inertias.argmin()])
            maxmin_indices.append(squared_distances[maxmin_indices].min(axis=0).argmax())
        for init, expected in [("k-means++", greedy_indices), ("maxmin", maxmin_indices)]:
            indices = select_initial_indices(
                X, k, init, 1, [start_index], tracker_factory=tracker_class
            )
            assert indices[0].tolist() == expected


@pytest.mark.slow
@settings(max_examples=60)
@given(
    n=st.sampled_from([3, 200, 2000]),
    d=st.sampled_from([1, 2, 7, 9, 40]),
    k=st.sampled_from([1, 2, 3, 14, 70]),
    init=st.sampled_from(["k-means++", "maxmin"]),
    dtype=st.sampled_from([np.float32, np.float64]),
    decimals=st.sampled_from([0, 1, 9]),
    offset=st.sampled_from([0, 50, 1e5]),
    gap=st.sampled_from([0, 1e2, 1e7]),
    scale=st.sampled_from([1e-25, 1, 1e10]),
    is_weighted=st.booleans(),
    seed=st.integers(0, 99),
)
def test_all_trackers_select_the_same_rows(
    n, d, k, init, dtype, decimals, offset, gap, scale, is_weighted, seed
):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)).round(decimals) + offset + gap * rng.integers(0, 2, (n, 1))
    X = (X * scale).astype(dtype)
    weights = np.arange(n) % 3 * 0.7 if is_weighted else None
    exact_indices = select_initial_indices(X, k, init, seed, [0, 1], weights, ExactDistanceTracker)
    for tracker_class in (ScreenedDistanceTracker, PrunedDistanceTracker, CompiledDistanceTracker):
        indices = select_initial_indices(X, k, init, seed, [0, 1], weights, tracker_class)
        np.testing.assert_array_equal(indices, exact_indices)
    sparse_indices = select_initial_indices(csr_array(X), min(k, 14), init, seed, [1], weights)
    dense_indices = select_initial_indices(X, min(k, 14), init, seed, [1], weights)
    np.testing.assert_array_equal(sparse_indices, dense_indices)


@parametrize_strategies
@pytest.mark.parametrize("k", [10, 70])
@pytest.mark.usefixtures("_hide_numba")
def test_start_independent_of_batch(init, k):
    X = load_digits().data
    batch_indices = select_initial_indices(X, k, init, 7, range(6))
    assert len({tuple(indices) for indices in batch_indices}) == 6
    np.testing.assert_array_equal(
        select_initial_indices(X, k, init, 7, [4, 1]), batch_indices[[4, 1]]
    )
    np.testing.assert_array_equal(select_initial_indices(X, k, init, 7, [5]), batch_indices[[5]])
    assert (select_initial_indices(X, k, init, 8, [5]) != batch_indices[[5]]).any()


@pytest.mark.slow
def test_starts_independent_of_blas_kernel_and_thread_count():
    X = np.random.default_rng(0).normal(size=(20_000, 24)).round(1).astype(np.float32)
    np.save("X.npy", X)
    script = (
        "import numpy as np; from kbench.initializers.builtin import select_initial_indices; "
        "X = np.load('X.npy', 'r'); "
        "print(select_initial_indices(X, 80, 'k-means++', 0, range(2)).tolist())"
    )
    environment = os.environ | {"OPENBLAS_CORETYPE": "Nehalem", "OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    expected = select_initial_indices(X, 80, "k-means++", 0, range(2))
    assert output.strip() == str(expected.tolist())


@pytest.mark.slow
def test_kmeans_plusplus_inertia_matches_sklearn():
    X, _ = make_blobs(1500, centers=25, cluster_std=0.3, random_state=0)

    def compute_mean_inertia(initial_centers):
        return np.mean([compute_labels_and_inertia(X, centers)[1] for centers in initial_centers])

    kbench_centers = X[select_initial_indices(X, 25, "k-means++", 0, range(200))]
    sklearn_centers = [kmeans_plusplus(X, 25, random_state=seed)[0] for seed in range(200)]
    expected = compute_mean_inertia(sklearn_centers)
    assert compute_mean_inertia(kbench_centers) == pytest.approx(expected, rel=0.04)


@parametrize_strategies
@parametrize_trackers
@pytest.mark.parametrize("k", [2, 3])
def test_zero_weight_rows_excluded(init, tracker_class, k):
    X = np.array([[100.0], [0], [4], [100]])
    weights = np.array([0.0, 1, 1, 0])
    for indices in select_initial_indices(X, k, init, 0, range(30), weights, tracker_class):
        assert set(indices) == {1, 2}


@parametrize_strategies
@pytest.mark.parametrize("weight", [1, 0.3, 1e-310, 1e307])
def test_uniform_weights_match_unweighted(init, weight):
    X = load_iris().data
    weighted_indices = select_initial_indices(X, 5, init, 0, range(5), np.full(len(X), weight))
    np.testing.assert_array_equal(weighted_indices, select_initial_indices(X, 5, init, 0, range(5)))


@parametrize_trackers
@pytest.mark.parametrize("init", ["k-means++", "maxmin"])
@pytest.mark.parametrize("k", [4, 70])
def test_fewer_distinct_points_than_k(init, tracker_class, k):
    X = np.array([[0.0], [0], [0], [5], [5], [5]])
    for indices in select_initial_indices(X, k, init, 0, range(3), None, tracker_class):
        assert set(X[indices, 0]) == {0, 5}


@parametrize_strategies
def test_k_equal_to_row_count(init):
    X = np.random.default_rng(0).normal(size=(90, 2))
    assert sorted(select_initial_indices(X, 90, init, 0, [0])[0]) == list(range(90))


def test_random_init_weighted_sampling_without_replacement():
    weights = np.array([0.6, 0.3, 0.1])
    indices = select_initial_indices(np.eye(3), 2, "random", 0, range(4000), weights)
    pair_counts = Counter(map(tuple, indices))
    assert len(pair_counts) == 6
    for (first, second), count in pair_counts.items():
        expected = weights[first] * weights[second] / (1 - weights[first])
        assert count / 4000 == pytest.approx(expected, abs=0.02)


@parametrize_strategies
@pytest.mark.parametrize("tracker_class", [PrunedDistanceTracker, CompiledDistanceTracker])
@pytest.mark.slow
def test_initializer_peak_memory(init, tracker_class):
    X = np.random.default_rng(0).random((100_000, 128), dtype=np.float32)
    X.flags.writeable = False
    select_initial_indices(X[:9], 8, init, 0, [0], None, tracker_class)  # compiles
    tracemalloc.start()
    select_initial_indices(X, 8, init, 0, [0], None, tracker_class)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < X.nbytes / 4
