"""`fast` gives the same results as `numpy`, and its bounds hold in every pass."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from kbench import Task
from kbench.contract import NO_LIMIT
from kbench.core.assignment import assign_labels
from kbench.implementations import fast, lloyd
from kbench.implementations.fast.bounds import FIXED_POINT_SCALE
from kbench.implementations.fast.center_groups import MAX_BOUND
from kbench.implementations.fast.group_bounds import BOUND_UNIT
from kbench.implementations.fast.iteration import run_iteration
from kbench.implementations.fast.jit import compile_entry_point
from kbench.implementations.fast.solver import LloydSolver
from kbench.implementations.fast.state import SCALE, create_state
from kbench.implementations.fast.workspace import allocate_scratch_buffer

pytestmark = pytest.mark.slow

seeds = st.integers(0, 2**32 - 1)
dtypes = st.sampled_from([np.float32, np.float64])
DISTRIBUTIONS = {
    "uniform": lambda rng, n, d: rng.random((n, d)),
    "blobs": lambda rng, n, d: rng.normal(size=(n, d)) + rng.normal(0, 9, (9, d))[np.arange(n) % 9],
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)),
    "large offset": lambda rng, n, d: rng.normal(size=(n, d)) + 1e4,
    "distant groups": lambda rng, n, d: rng.normal(size=(n, d)) + rng.choice([0, 3e3], (n, 1)),
    "sentinels": lambda rng, n, d: rng.normal(size=(n, d)) - 999 * (rng.random((n, d)) < 0.4 / d),
    "rare distant groups": lambda rng, n, d: (
        rng.standard_t(5, (n, d)) + 2e3 * rng.normal(size=(30, d))[rng.geometric(0.6, n) % 30]
    ),
    "mixed units": lambda rng, n, d: rng.normal(size=(n, d)) * 10 ** rng.uniform(-4, 4, d),
    "outliers": lambda rng, n, d: rng.normal(size=(n, d)) * np.where(np.c_[:n] % 97, 1, 1e12),
    "tiny": lambda rng, n, d: rng.normal(size=(n, d)) * 1e-25,
    "huge": lambda rng, n, d: rng.normal(size=(n, d)) * 1e25,
}


@st.composite
def generate_problems(draw):
    """Return X and initial centers, in sizes around those of a tile, a panel and a group."""
    rng = np.random.default_rng(draw(seeds))
    n = draw(st.sampled_from([1, 2, 15, 63, 64, 65, 300, 1500, 9000]))
    feature_counts = [1, 2, 3, 7, 8, 9, 33]
    if n < 2000:
        feature_counts += [192, 193, 401]
    d = draw(st.sampled_from(feature_counts))
    k = min(n, draw(st.sampled_from([1, 2, 3, 4, 5, 17, 32, 33, 70])))
    generate_rows = DISTRIBUTIONS[draw(st.sampled_from(list(DISTRIBUTIONS)))]
    X = generate_rows(rng, n, d).astype(draw(dtypes))
    return X, X[rng.choice(n, k, replace=False)]


def assert_matches_numpy(X, task):
    actual = fast.fit(X, task)
    expected = lloyd.fit(X, task)
    assert actual.n_iter == expected.n_iter
    np.testing.assert_array_equal(actual.labels, expected.labels)
    np.testing.assert_array_equal(actual.labels, assign_labels(X, actual.centers))
    errors = np.abs(actual.centers - expected.centers).max(axis=1)
    magnitudes = np.abs(expected.centers).max(axis=1) + np.median(abs(X))
    assert (errors <= 1e-11 * magnitudes).all()


def run_pass(state):
    run_compiled_iteration = compile_entry_point(run_iteration, state.X.dtype.char)
    run_compiled_iteration(state, allocate_scratch_buffer(state), True)


@settings(max_examples=200)
@given(
    generate_problems(),
    st.sampled_from([1, 2, 30]),
    st.sampled_from([0, 1e-4, 0.02]),
    st.booleans(),
)
def test_matches_numpy(problem, max_iter, tol, is_weighted):
    X, centers = problem
    weights = None
    if is_weighted:
        weights = np.random.default_rng(len(X)).lognormal(0, 5, len(X))
        weights[4::5] = 0
    assert_matches_numpy(X, Task(len(centers), centers, 0, max_iter, tol, weights))


@settings(max_examples=150)
@given(seeds, st.integers(1, 200), st.integers(1, 5), st.integers(1, 12), dtypes, st.booleans())
def test_ties_duplicates_and_empty_clusters(seed, n, d, k, dtype, is_weighted):
    # Sums of small integers are exact in any order, so both backends see the same ties.
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (n, d)).astype(dtype)
    centers = rng.integers(-3, 9, (k, d)).astype(dtype)
    weights = rng.integers(0, 3, n) + np.eye(n)[0] if is_weighted else None
    assert_matches_numpy(X, Task(k, centers, max_iter=NO_LIMIT, tol=0, weights=weights))


@settings(max_examples=120)
@given(generate_problems())
def test_bounds_never_exceed_true_margins(problem):
    X, centers = problem
    state = create_state(X, None, centers.astype(np.float64))
    row_indices = np.arange(len(X))
    for _ in range(8):
        run_pass(state)
        distances = cdist(X, state.centers) * state.quantization[SCALE]
        best_distances = distances[row_indices, state.labels]
        distances[row_indices, state.labels] = np.inf
        fixed_point_margins = state.drift_limit - state.cumulative_drift[state.labels]
        margins = fixed_point_margins / float(FIXED_POINT_SCALE)
        neighbor_radii = state.neighbor_radius.max(axis=0)[state.labels]
        assert (margins <= distances.min(axis=1) - best_distances).all()
        assert (2 * best_distances + margins <= neighbor_radii).all()


@st.composite
def generate_grouped_problems(draw):
    """Return X and initial centers, in shapes that have group bounds on every CPU."""
    rng = np.random.default_rng(draw(seeds))
    n, d, k = draw(st.sampled_from([(1100, 33, 370), (600, 100, 130), (300, 520, 24)]))
    generate_rows = DISTRIBUTIONS[draw(st.sampled_from(list(DISTRIBUTIONS)))]
    # With a low rank, the fit takes many iterations and the bounds exclude most groups.
    rank = draw(st.sampled_from([2, 5, d]))
    X = (generate_rows(rng, n, rank) @ rng.normal(size=(rank, d))).astype(draw(dtypes))
    return X, X[rng.choice(n, k, replace=False)]


@settings(max_examples=50)
@given(generate_grouped_problems(), st.booleans())
def test_group_bounds_match_numpy(problem, is_weighted):
    X, centers = problem
    weights = np.random.default_rng(0).lognormal(0, 2, len(X)) if is_weighted else None
    assert_matches_numpy(X, Task(len(centers), centers, max_iter=12, weights=weights))


@settings(max_examples=30)
@given(generate_grouped_problems(), seeds)
def test_group_bounds_hold_after_centers_move(problem, seed):
    X, centers = problem
    rng = np.random.default_rng(seed)
    row_indices = np.arange(len(X))
    solver = LloydSolver(X)
    for _ in range(4):
        centers = solver.run(centers, max_iter=2, tol=0).centers
        state = solver.state
        groups = state.groups
        distances = cdist(X, centers)
        np.testing.assert_array_equal(state.labels, distances.argmin(axis=1))
        distances *= state.quantization[SCALE] / BOUND_UNIT
        upper_bounds = groups.upper_bounds + groups.center_drift[state.labels]
        assert (upper_bounds >= np.minimum(distances[row_indices, state.labels], MAX_BOUND)).all()
        distances[row_indices, state.labels] = np.inf
        lower_bounds = groups.lower_bounds.astype(int) - groups.group_drift
        assert (lower_bounds[:, groups.group_indices] <= distances).all()
        centers[rng.choice(len(centers), 3)] = X[rng.choice(len(X), 3)]


@given(seeds, st.sampled_from([1, 2, 5, 64, 300]), st.sampled_from([1, 0.01]))
def test_rows_near_decision_boundary(seed, d, scale):
    rng = np.random.default_rng(seed)
    centers = rng.normal(size=(2, d)) * scale
    X = rng.normal(size=(500, d))
    normal = (centers[0] - centers[1]) / np.linalg.norm(centers[0] - centers[1])
    signed_distances = (X - centers.mean(axis=0)) @ normal
    target_distances = rng.normal(size=500) * 10 ** rng.uniform(-17, -2, 500)
    X += np.outer(target_distances - signed_distances, normal)
    state = create_state(X, None, centers)
    run_pass(state)
    np.testing.assert_array_equal(state.labels, assign_labels(X, centers))


@pytest.mark.parametrize(
    ("points", "initial_centers", "task_parameters", "expected_centers", "expected_n_iter"),
    [
        (1e5 + np.float32([0, 1, 10, 11]), [1e5, 100011], {}, [100000.5, 100010.5], 2),
        ([-1.0] * 500 + [1.0] * 500, [1], {}, [0], 2),
        ([0.0, 1, 10, 12], [0, 10, 100], {}, [0.5, 10, 12], 2),
        ([1.0, 2, 3], [4, 0, 1], {}, [3, 1, 2], 2),
        ([0.0, 2, 3, 10], [0, 2], {"max_iter": 1}, [0, 5], 1),
        ([0.0, 2, 3, 10], [0, 2], {}, [5 / 3, 10], 4),
        ([0, 0.002, 0.003, 0.01], [0, 0.002], {}, [5e-3 / 3, 0.01], 4),
        ([0.0, 0, 0, 5, 5, 5], [0, 0, 5], {"max_iter": NO_LIMIT}, [0, 0, 5], 1),
        ([0.0, 4, 100], [0, 4], {"weights": np.array([1.0, 1, 0])}, [0, 4], 1),
    ],
)
def test_known_results(points, initial_centers, task_parameters, expected_centers, expected_n_iter):
    X = np.asarray(points)[:, None]
    centers = np.array(initial_centers, X.dtype)[:, None]
    result = fast.fit(X, Task(len(centers), centers, **task_parameters))
    np.testing.assert_allclose(np.sort(result.centers[:, 0]), sorted(expected_centers), rtol=1e-15)
    np.testing.assert_array_equal(result.labels, assign_labels(X, result.centers))
    assert result.n_iter == expected_n_iter


@given(seeds, st.integers(2, 8), st.sampled_from([1, 2, 9]), st.floats(0, 1))
def test_multiple_quantization_regions(seed, group_count, d, displaced_fraction):
    rng = np.random.default_rng(seed)
    X = rng.random((3000, d)) + 200 * rng.integers(group_count, size=(3000, 1))
    # Some centers start between the groups, so a group may have none.
    displacements = rng.normal(0, 80, (32, 1))
    is_displaced = rng.random((32, 1)) < displaced_fraction
    centers = X[:32] + np.where(is_displaced, displacements, 0)
    assert len(create_state(X, None, centers).origins) == group_count
    assert_matches_numpy(X, Task(32, centers, max_iter=8, tol=1e-9))


def test_sum_is_recomputed_after_cancellation():
    X = np.array([[0.1], [0.2], [0.6], [4e17], [5e17]])
    result = fast.fit(X, Task(2, np.array([[0], [9e17]]), tol=0))
    np.testing.assert_allclose(result.centers[:, 0], [0.3, 4.5e17], rtol=1e-15)


def test_k_equals_row_count():
    X = np.random.default_rng(0).normal(size=(700, 5))
    result = fast.fit(X, Task(len(X), X[::-1].copy()))
    np.testing.assert_array_equal(result.centers[result.labels], X)


@pytest.mark.parametrize("seed", range(5))
def test_native_init_on_digits(seed):
    assert_matches_numpy(load_digits().data, Task(10, seed=seed, tol=0))


def test_memory_layouts_share_one_compilation(tmp_path):
    X = np.random.default_rng(0).random((500, 6), np.float32)
    task = Task(5, X[:5].copy(), weights=np.ones(1000)[::2])
    np.save(tmp_path / "X.npy", X)
    expected = fast.fit(X, replace(task, weights=None))
    memory_mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    strided = X.repeat(2, axis=1)[:, ::2]
    for array in (memory_mapped, strided, np.asfortranarray(X)):
        np.testing.assert_array_equal(fast.fit(array, task).centers, expected.centers)
    np.testing.assert_array_equal(task.centers, X[:5])
    assert X.flags.writeable
    assert len(compile_entry_point(run_iteration, "f").signatures) == 1


@pytest.mark.parametrize(
    ("n", "d", "k"), [(200_000, 2, 500), (30_000, 100, 200), (32_000, 128, 768)]
)
def test_peak_memory(n, d, k):
    X = np.random.default_rng(0).random((n, d), np.float32)
    task = Task(k, X[:k], max_iter=3)
    fast.fit(X, task)  # Compilation allocates memory too.
    tracemalloc.start()
    fast.fit(X, task)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < X.nbytes + (16 * n if d == 2 else 0)
