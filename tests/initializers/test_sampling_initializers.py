import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import chisquare

import kbench
from kbench.config.initializers import find_initializer
from kbench.config.search_path import ConfigSearchPath
from kbench.initializers import afk_mc2
from kbench.initializers.base import INITIALIZER_VERSIONS
from kbench.initializers.loader import load_initializer

NAMES = ["afk-mc2", "k-means-parallel"]


def draw_centers(name, X, k, seed, weights=None):
    initializer = load_initializer(find_initializer(name))
    return initializer.draw_centers(X, k, np.random.RandomState(seed), weights)


def test_every_builtin_initializer_has_a_version():
    names = ConfigSearchPath.from_config_dir().list_files("init")
    assert {find_initializer(name).target for name in names} == set(INITIALIZER_VERSIONS)


@pytest.mark.parametrize(
    ("name", "version", "expected_rows"),
    [("afk-mc2", 1, [274, 156, 198, 89, 19]), ("k-means-parallel", 2, [351, 69, 246, 233, 221])],
)
def test_version_identifies_the_starts(name, version, expected_rows):
    X = np.random.RandomState(0).random_sample((500, 3))
    rows = cdist(draw_centers(name, X, 5, seed=0), X).argmin(axis=1).tolist()
    assert (find_initializer(name).version, rows) == (version, expected_rows)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=25)
@given(data=st.data())
def test_centers_are_rows_with_positive_weight(name, data):
    points = data.draw(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 2)), min_size=1))
    X = np.array(points, dtype=data.draw(st.sampled_from([np.float32, np.float64])))
    k = data.draw(st.integers(1, len(X)))
    weights = np.where(X[:, 0] == X[0, 0], 2.0, X[:, 1].astype(float))
    centers = draw_centers(name, X, k, data.draw(st.integers(0, 99)), weights)
    assert (centers.shape, centers.dtype) == ((k, 2), X.dtype)
    eligible_rows = set(map(tuple, X[weights > 0]))
    assert set(map(tuple, centers)) <= eligible_rows
    assert len(set(map(tuple, centers))) == min(k, len(eligible_rows))


@pytest.mark.parametrize("name", NAMES)
def test_finds_small_clusters_far_from_the_origin(name):
    labels = np.repeat(np.arange(8), [3000, 20, 20, 20, 20, 20, 20, 20])
    X = 1e9 + 1000 * np.eye(8)[labels] + np.random.RandomState(0).normal(size=(len(labels), 8))
    for seed in range(5):
        assert sorted(draw_centers(name, X, 8, seed).argmax(axis=1)) == list(range(8))


def test_afk_mc2_converges_to_squared_distance_sampling():
    X = np.array([[0.0], [1], [3], [4]])
    distances = cdist(X, X, "sqeuclidean")
    probabilities = distances / distances.sum(axis=1, keepdims=True) / len(X)
    counts = np.zeros((4, 4))
    random_state = np.random.RandomState(0)
    for _ in range(2000):
        centers = afk_mc2.draw_centers(X, 2, random_state, chain_length=30)
        counts[tuple(np.searchsorted(X[:, 0], centers[:, 0]))] += 1
    is_possible = probabilities > 0
    assert chisquare(counts[is_possible], 2000 * probabilities[is_possible]).pvalue > 0.01


def test_estimator_takes_initializer_names(write_file, monkeypatch):
    write_file("first_rows.py", "def draw(X, n_clusters, random_state): return X[:n_clusters]")
    write_file("conf/init/random.yaml", "target: first_rows.draw")
    monkeypatch.syspath_prepend(".")
    X = np.random.RandomState(0).random_sample((100, 2))
    expected = kbench.KMeans(4, init=X[:4]).fit(X).inertia_
    for name in ("first_rows.draw", "random"):
        assert kbench.KMeans(4, init=name).fit(X).inertia_ == expected
    for name in NAMES:
        model = kbench.KMeans(4, init=name, random_state=0).fit(X)
        assert model.inertia_ == pytest.approx(expected, rel=0.2)
