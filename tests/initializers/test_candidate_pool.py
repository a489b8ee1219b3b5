"""Greedy k-means++ with candidates that are drawn ahead, and accepted by rejection sampling."""

import itertools
import tracemalloc
from collections import Counter, defaultdict

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array
from scipy.stats import chisquare

from kbench.config.initializers import find_initializer
from kbench.core import threads
from kbench.initializers import builtin, candidate_pool
from kbench.initializers.builtin import select_initial_indices
from kbench.initializers.distance_tracker import ExactDistanceTracker
from kbench.initializers.loader import load_initializer
from kbench.initializers.pruned_tracker import PrunedDistanceTracker

pytestmark = pytest.mark.usefixtures("_hide_numba")


def enumerate_probabilities(points, weights, k, candidate_count):
    """Return the probability of each sequence of k centers under greedy k-means++."""
    distances = (points[:, None] - points) ** 2
    probabilities = {(index,): weight / weights.sum() for index, weight in enumerate(weights)}
    for _ in range(k - 1):
        next_probabilities = defaultdict(float)
        for centers, probability in probabilities.items():
            min_distances = distances[list(centers)].min(axis=0)
            costs = weights * min_distances
            inertias = np.minimum(min_distances, distances) @ weights
            for candidates in itertools.product(np.flatnonzero(costs), repeat=candidate_count):
                winner = min(candidates, key=inertias.__getitem__)
                draw_probability = np.prod(costs[list(candidates)] / costs.sum())
                next_probabilities[*centers, winner] += probability * draw_probability
        probabilities = next_probabilities
    return probabilities


@pytest.mark.parametrize("weights", [None, np.array([3.0, 1, 2, 1, 5, 2])])
def test_distribution_matches_enumeration(monkeypatch, weights):
    # The first pool then serves all steps, so that many of its rows are stale.
    monkeypatch.setattr(builtin, "MAX_UNPOOLED_K", 0)
    monkeypatch.setattr(builtin, "FIRST_POOLED_STEP", 1)
    monkeypatch.setattr(candidate_pool, "_CENTERS_PER_POOLED_STEP", 1)
    monkeypatch.setattr(candidate_pool, "_SPARE_ROW_COUNT", 20)
    points = np.array([0, 2, 5, 9, 12, 17])
    start_count = 6000
    X = points[:, None].astype(float)
    indices = select_initial_indices(
        X, 4, "k-means++", 0, range(start_count), weights, ExactDistanceTracker
    )
    counts = Counter(map(tuple, indices))
    probabilities = enumerate_probabilities(
        points, np.ones(6) if weights is None else weights, 4, 3
    )
    assert set(counts) <= set(probabilities)
    observed = np.array([counts[centers] for centers in probabilities])
    expected = start_count * np.array(list(probabilities.values()))
    is_rare = expected < 5
    observed = np.append(observed[~is_rare], observed[is_rare].sum())
    expected = np.append(expected[~is_rare], expected[is_rare].sum())
    assert chisquare(observed, expected).pvalue > 0.001


def test_version_2_starts():
    """Journals depend on these values. A change requires new `INITIALIZER_VERSIONS`."""
    X = np.random.RandomState(0).random_sample((500, 3))
    last_indices = [
        select_initial_indices(X, k, "k-means++", 0, [0])[0, -3:] for k in (64, 65, 200)
    ]
    assert find_initializer("k-means++").version == 2
    assert np.array(last_indices).tolist() == [[189, 12, 63], [250, 207, 259], [246, 454, 323]]


def test_pool_with_too_many_ties_is_not_stored():
    X = np.eye(300, dtype=np.float32)
    actual = select_initial_indices(X, 70, "k-means++", 0, [0], None, PrunedDistanceTracker)
    expected = select_initial_indices(csr_array(X), 70, "k-means++", 0, [0])
    np.testing.assert_array_equal(actual, expected)


def test_starts_independent_of_chunk_count(monkeypatch):
    X = np.random.default_rng(0).normal(size=(3001, 60)).round(1).astype(np.float32)
    with threads.limit_threads(1):
        expected = select_initial_indices(X, 90, "k-means++", 0, [0])
    monkeypatch.setattr(threads, "_MIN_CHUNK_NANOSECONDS", 1000)
    monkeypatch.setattr(threads, "_get_max_threads", lambda: 3)
    np.testing.assert_array_equal(select_initial_indices(X, 90, "k-means++", 0, [0]), expected)


@pytest.mark.parametrize("name", ["k-means++", "maxmin", "random", "afk-mc2", "k-means-parallel"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_starts_match_dense(name, dtype):
    X = random_array((300, 80), density=0.04, format="csr", dtype=dtype, random_state=0)
    X = X[np.arange(400) % 300]  # with duplicate and empty rows
    initializer = load_initializer(find_initializer(name))
    weights = np.arange(400) % 3 * 0.7
    sparse_centers = initializer.draw_centers(X, 70, np.random.RandomState(0), weights)
    dense_centers = initializer.draw_centers(X.toarray(), 70, np.random.RandomState(0), weights)
    np.testing.assert_array_equal(sparse_centers, dense_centers)


def test_sparse_memory_follows_nonzeros():
    rng = np.random.default_rng(0)
    X = random_array((20_000, 100_000), density=1e-4, format="csr", random_state=rng)
    tracemalloc.start()
    select_initial_indices(X, 70, "k-means++", 0, [0])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 6 * X.data.nbytes
