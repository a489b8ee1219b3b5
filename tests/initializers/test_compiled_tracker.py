"""The Numba kernels of the seeding, and when they are used."""

import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from kbench.core import threads
from kbench.initializers import compiled_tracker, tracker_selection
from kbench.initializers.builtin import select_initial_indices
from kbench.initializers.compiled_tracker import CompiledDistanceTracker
from kbench.initializers.distance_tracker import ExactDistanceTracker
from kbench.initializers.tracker_selection import plan_trackers

pytestmark = pytest.mark.slow


@given(
    n=st.integers(1, 50),
    d=st.integers(1, 21),
    dtype=st.sampled_from([np.float32, np.float64]),
    seed=st.integers(0, 99),
)
def test_distances_match_cdist_for_partial_tiles(n, d, dtype, seed):
    rng = np.random.default_rng(seed)
    # A read outside X would give NaN.
    padded_rows = np.full((n + 40, d), np.nan, dtype)
    X = padded_rows[20:-20]
    X[:] = rng.normal(size=(n, d))
    first_indices = rng.integers(n, size=2)
    candidate_indices = rng.integers(n, size=(2, 3))
    tracker = CompiledDistanceTracker(X, None, first_indices)
    center_indices = tracker.add_best_candidates(candidate_indices)
    distances = cdist(X, X, "sqeuclidean")
    options = np.minimum(distances[first_indices, None], distances[candidate_indices])
    expected = np.minimum(distances[first_indices], distances[center_indices])
    np.testing.assert_allclose(tracker.min_distances, expected, rtol=1e-15)
    np.testing.assert_allclose(expected.sum(axis=1), options.sum(axis=2).min(axis=1))


@pytest.mark.parametrize("init", ["k-means++", "maxmin"])
@pytest.mark.parametrize(("start_count", "min_two_pass_row_count"), [(1, 0), (7, 0), (7, 10**9)])
def test_starts_independent_of_thread_count(monkeypatch, init, start_count, min_two_pass_row_count):
    """One start is divided among the threads by rows, and several by starts."""
    X = np.random.default_rng(0).normal(size=(3001, 5)).round(1)
    weights = np.arange(len(X)) % 3 * 0.7
    arguments = X, 20, init, 0, range(start_count), weights
    expected = select_initial_indices(*arguments, ExactDistanceTracker)
    monkeypatch.setattr(threads, "_MIN_CHUNK_NANOSECONDS", 1000)
    monkeypatch.setattr(threads, "_get_max_threads", lambda: 3)
    monkeypatch.setattr(compiled_tracker, "_MIN_TWO_PASS_ROW_COUNT", min_two_pass_row_count)
    monkeypatch.setattr(tracker_selection, "_MIN_BATCH_BYTES", 400_000)
    assert plan_trackers(X, 20, init, start_count).factory is CompiledDistanceTracker
    np.testing.assert_array_equal(select_initial_indices(*arguments), expected)


@pytest.mark.parametrize(
    ("convert", "k", "is_compiled"),
    [
        (np.asarray, 10, True),
        (np.float32, 10, True),
        (np.asarray, 500, False),
        (np.asfortranarray, 10, False),
        (np.int64, 10, False),
        (lambda X: X.astype(X.dtype.newbyteorder()), 10, False),
        (csr_array, 10, False),
    ],
)
def test_compiled_tracker_gets_only_suitable_input(convert, k, is_compiled):
    X = convert(np.ones((5000, 128)))
    assert (plan_trackers(X, k, "k-means++", 1).factory is CompiledDistanceTracker) == is_compiled


@pytest.mark.parametrize("state", ["missing", "disabled", "old"])
def test_unusable_numba_gives_the_same_starts(monkeypatch, state):
    X = np.random.default_rng(0).normal(size=(3000, 5))
    expected = select_initial_indices(X, 20, "k-means++", 0, range(3))
    monkeypatch.setattr(tracker_selection, "NUMBA_LOAD_SECONDS", 0)
    if state == "missing":
        monkeypatch.setitem(sys.modules, "numba", None)
    elif state == "disabled":
        monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    else:
        monkeypatch.setattr(numba, "version_info", numba.version_info._replace(short=(0, 56)))
    assert plan_trackers(X, 20, "k-means++", 3).factory is not CompiledDistanceTracker
    np.testing.assert_array_equal(select_initial_indices(X, 20, "k-means++", 0, range(3)), expected)


def test_numba_is_imported_only_if_the_starts_repay_it():
    script = (
        "import sys, numpy as np\n"
        "from kbench.initializers.tracker_selection import plan_trackers\n"
        "for start_count in (10, 1000):\n"
        "    plan_trackers(np.ones((10_000, 2)), 20, 'k-means++', start_count)\n"
        "    print('numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["False", "True"]
