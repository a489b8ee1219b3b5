import pickle
import sys
from dataclasses import dataclass
from functools import partial

import numba
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

from kbench import Fit, KMeans, run
from kbench.core.assignment import compute_labels_and_inertia
from kbench.errors import InputError
from kbench.implementations import bbox, lloyd
from kbench.initializers.base import STRATEGIES

LLOYD_BACKENDS = ["numpy", "sklearn", "fast"]
BACKENDS = [*LLOYD_BACKENDS, "bbox"]
BLOBS = make_blobs(600, n_features=3, centers=5, cluster_std=2, random_state=0)[0]


def parametrize_backends(*names):
    """Parametrize `backend`. The `fast` case is slow, because it compiles."""
    cases = [
        pytest.param(name, marks=[pytest.mark.slow] if name == "fast" else []) for name in names
    ]
    return pytest.mark.parametrize("backend", cases)


def create_column(*values, dtype=float):
    return np.array(values, dtype=dtype)[:, None]


@pytest.mark.slow
@parametrize_with_checks(
    [KMeans(3, n_init=2, backend=backend) for backend in BACKENDS],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "As for scikit-learn's KMeans, a "
        "weight gives other initial centers than a repeated row."
        for form in ("dense", "sparse")
    },
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@dataclass(frozen=True)
class EdgeCase:
    """A one-dimensional input, and the fields of the correct result that are known."""

    points: list
    init: list
    centers: list
    inertia: float
    labels: list | None = None
    n_iter: int | None = None
    max_iter: int = 300
    dtype: type = np.float64


EDGE_CASES = {
    "cancellation": EdgeCase(
        points=[100_000, 100_001, 100_010, 100_011],
        init=[100_000, 100_011],
        centers=[100_000.5, 100_010.5],
        inertia=1,
        labels=[0, 0, 1, 1],
        dtype=np.float32,
    ),
    "tiny distances": EdgeCase(
        points=[-1.0001, -0.9999, 0.9999, 1.0001],
        init=[-1, 1],
        centers=[-1, 1],
        inertia=4.0013e-8,
        labels=[0, 0, 1, 1],
        dtype=np.float32,
    ),
    "stale centers": EdgeCase([-1, 1] * 500, init=[1], centers=[0], inertia=1000),
    "empty cluster": EdgeCase(
        [0, 1, 10, 12], init=[0, 10, 100], centers=[0.5, 10, 12], inertia=0.5
    ),
    "relocation empties a cluster": EdgeCase(
        [1, 2, 3], init=[4, 0, 1], centers=[1, 2, 3], inertia=0
    ),
    "stale labels": EdgeCase(
        points=[0, 2, 3, 10],
        init=[0, 2],
        centers=[0, 5],
        inertia=33,
        labels=[0, 0, 1, 1],
        n_iter=1,
        max_iter=1,
    ),
    "unlimited iterations": EdgeCase(
        points=[0, 2, 3, 10],
        init=[0, 2],
        centers=[5 / 3, 10],
        inertia=14 / 3,
        labels=[0, 0, 0, 1],
        n_iter=4,
        max_iter=-1,
    ),
    "relative tol": EdgeCase(
        points=[0, 0.002, 0.003, 0.01],
        init=[0, 0.002],
        centers=[5 / 3000, 0.01],
        inertia=14 / 3e6,
        labels=[0, 0, 0, 1],
        n_iter=4,
    ),
}


@parametrize_backends(*LLOYD_BACKENDS)
@pytest.mark.parametrize("case", EDGE_CASES.values(), ids=EDGE_CASES)
def test_edge_cases(case, backend):
    X = create_column(*case.points, dtype=case.dtype)
    init = create_column(*case.init)
    model = KMeans(len(init), init=init, max_iter=case.max_iter, backend=backend).fit(X)
    np.testing.assert_allclose(np.sort(model.cluster_centers_[:, 0]), case.centers, 1e-7, 1e-12)
    assert model.inertia_ == pytest.approx(case.inertia, rel=1e-4, abs=1e-20)
    assert case.labels in (None, model.labels_.tolist())
    assert case.n_iter in (None, model.n_iter_)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    np.testing.assert_array_equal(model.transform(X).argmin(axis=1), model.labels_)
    assert model.score(X) == -model.inertia_


@parametrize_backends(*BACKENDS)
@pytest.mark.parametrize("init", STRATEGIES)
def test_fewer_distinct_points_warning(backend, init):
    model = KMeans(3, init=init, max_iter=-1, random_state=0, backend=backend)
    with pytest.warns(ConvergenceWarning) as recorded_warnings:
        model.fit(create_column(0, 0, 0, 5, 5, 5))
    assert any("only 2 distinct points" in str(warning.message) for warning in recorded_warnings)
    assert model.inertia_ == 0
    assert model.n_iter_ <= 2


@parametrize_backends(*BACKENDS)
@pytest.mark.parametrize("init", [*STRATEGIES, "native"])
def test_zero_weight_rows_ignored(backend, init):
    X = create_column(0, 4, 100)
    weights = [1, 1, 0]
    model = KMeans(2, init=init, random_state=0, backend=backend).fit(X, sample_weight=weights)
    assert sorted(model.cluster_centers_[:, 0]) == pytest.approx([0, 4])
    assert model.score(X, sample_weight=weights) == pytest.approx(0)
    assert model.score(X) == pytest.approx(-(96**2))


@parametrize_backends("numpy", "fast")
@pytest.mark.parametrize("method", ["fit", "predict", "transform", "score"])
@pytest.mark.parametrize(("value", "description"), [(np.nan, "NaN"), (-np.inf, "infinite")])
def test_a_missing_value_is_named_by_row_and_create_column(backend, method, value, description):
    frame = pd.DataFrame(np.tile(BLOBS, (30, 1)), columns=["a", "b", "c"])
    model = KMeans(3, n_init=1, backend=backend).fit(frame)
    frame.loc[17_000, "b"] = value
    with pytest.raises(InputError, match=f"Row 17000 .*column b is {description}"):
        getattr(model, method)(frame)


@pytest.mark.slow
def test_random_state_matches_sweep_seed():
    overrides = [f"backends=[{','.join(BACKENDS)}]", f"init=[{','.join(STRATEGIES)}]"]
    results = run("dataset=digits", "n_init=3", "seeds=2", "max_iter=8", "track=false", *overrides)
    assert len(results) == 24
    X = load_digits().data
    for row in results.itertuples():
        model = KMeans(10, row.init, 3, 8, random_state=row.seed, n_jobs=1, backend=row.backend)
        model.fit(X)
        assert (model.inertia_, model.n_iter_) == (row.inertia, row.n_iter), row
        np.testing.assert_array_equal(
            model.labels_, compute_labels_and_inertia(X, model.cluster_centers_)[0]
        )


def test_tie_selects_first_start():
    X, _ = make_blobs(300, centers=[[0, 0], [50, 0], [0, 50]], random_state=0)
    first_labels = KMeans(3, n_init=1, random_state=0).fit_predict(X)
    best_labels = KMeans(3, n_init=10, random_state=0).fit_predict(X)
    np.testing.assert_array_equal(best_labels, first_labels)


@parametrize_backends(*LLOYD_BACKENDS)
def test_result_matches_sklearn(backend):
    weights = np.random.default_rng(0).random(len(BLOBS))
    model = KMeans(5, init=BLOBS[:5], backend=backend).fit(BLOBS, sample_weight=weights)
    sklearn_model = cluster.KMeans(5, init=BLOBS[:5]).fit(BLOBS, sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, sklearn_model.labels_)
    np.testing.assert_allclose(model.transform(BLOBS), sklearn_model.transform(BLOBS))
    assert (model.n_iter_, model.inertia_) == (
        sklearn_model.n_iter_,
        pytest.approx(sklearn_model.inertia_),
    )


@parametrize_backends("numpy", "fast")
def test_parallel_predict_and_transform(backend):
    X = np.random.default_rng(0).normal(size=(60_001, 20))
    model = KMeans(30, n_init=1, n_jobs=2, backend=backend).fit(X[:500])
    distances = cdist(X, model.cluster_centers_)
    np.testing.assert_array_equal(model.predict(X), distances.argmin(axis=1))
    np.testing.assert_allclose(model.transform(X), distances, rtol=1e-10)


def test_backend_cannot_modify_input_or_inertia():
    def modify_input(X, task):
        X -= 1

    def return_wrong_labels(X, task):
        return Fit(task.centers, labels=np.zeros(len(X), dtype=int))

    X = BLOBS.copy()
    with pytest.raises(ValueError, match="read-only"):
        KMeans(copy_x=False, backend=modify_input).fit(X)
    model = KMeans(backend=return_wrong_labels).fit(X)
    np.testing.assert_array_equal(X, BLOBS)
    assert X.flags.writeable
    assert model.n_iter_ is None
    assert model.inertia_ == compute_labels_and_inertia(X, model.cluster_centers_)[1]


def test_backend_as_function_class_dotted_path_or_file(write_file):
    def count_iterations(backend):
        return KMeans(5, init=BLOBS[:5], backend=backend).fit(BLOBS).n_iter_

    for backend in (lloyd.fit, cluster.KMeans, "kbench.implementations.lloyd.fit"):
        assert count_iterations(backend) == count_iterations("numpy")
    assert count_iterations(partial(bbox.fit, min_offset=99)) == 1
    path = "conf/backend/custom.yaml"
    write_file(path, "target: kbench.implementations.bbox.fit\noptions: {min_offset: 99}")
    assert count_iterations("custom") == 1
    write_file(path, "target: kbench.implementations.lloyd.fit")
    assert count_iterations("custom") == count_iterations("numpy") > 1


@pytest.mark.parametrize("create_state", [int, np.random.RandomState, np.random.default_rng])
def test_random_state_determines_labels(create_state):
    def fit_labels(seed):
        return KMeans(n_init=1, random_state=create_state(seed)).fit_predict(BLOBS)

    assert (fit_labels(1) == fit_labels(1)).all()
    assert (fit_labels(1) != fit_labels(2)).any()


@pytest.mark.parametrize(
    ("parameters", "start_count"),
    [
        ({}, 10),
        ({"n_init": "auto"}, 1),
        ({"n_init": "auto", "init": "random"}, 10),
        ({"init": BLOBS[:8].tolist()}, 1),
        ({"n_init": 3, "init": lambda X, k, random_state: random_state.permutation(X)[:k]}, 3),
    ],
)
def test_verbose_output(parameters, start_count, capsys):
    KMeans(**parameters).fit(BLOBS)
    assert not capsys.readouterr().out
    model = KMeans(verbose=1, **parameters).fit(BLOBS)
    output = capsys.readouterr().out
    assert len(output.splitlines()) == start_count
    assert f"inertia {model.inertia_:.8g}" in output


def test_n_jobs_limits_threads_during_fit():
    def get_thread_counts():
        return [numba.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())]

    def record_thread_counts(X, task):
        recorded_counts.append(get_thread_counts())
        return Fit(task.centers)

    initial_counts = get_thread_counts()
    recorded_counts = []
    for n_jobs in (1, None):
        KMeans(n_init=1, n_jobs=n_jobs, backend=record_thread_counts).fit(BLOBS)
    assert recorded_counts == [[1] * len(initial_counts), initial_counts]


@parametrize_backends(*BACKENDS)
def test_pipeline_grid_search_and_pickle(backend):
    X = load_iris(as_frame=True).data
    pipeline = make_pipeline(StandardScaler(), KMeans(n_init=2, random_state=0, backend=backend))
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 3]}, cv=2).fit(X)
    assert search.best_params_ == {"kmeans__n_clusters": 3}
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(restored.predict(X), search.best_estimator_[-1].labels_)
    assert list(restored.get_feature_names_out()) == ["kmeans0", "kmeans1", "kmeans2"]


@pytest.mark.slow
def test_predict_without_acceleration_module(monkeypatch):
    model = KMeans(backend="fast").fit(BLOBS)
    monkeypatch.setitem(sys.modules, "kbench.implementations.fast.acceleration", None)
    np.testing.assert_array_equal(model.predict(BLOBS), model.labels_)


@pytest.mark.parametrize(
    ("parameters", "weights", "message"),
    [
        ({"n_clusters": 601}, None, "n_clusters=601 exceeds .* n_samples=600"),
        ({"n_clusters": 2.5}, None, "n_clusters=2.5 must be an integer"),
        ({"n_init": 0}, None, "n_init=0"),
        ({"max_iter": 0}, None, "-1 for no limit"),
        ({"tol": float("nan")}, None, "tol=nan"),
        ({"n_jobs": 0}, None, "n_jobs=0"),
        ({"random_state": -1}, None, "random_state=-1"),
        ({"init": "kmeans++"}, None, r"Did you mean k-means\+\+"),
        ({"init": BLOBS[:3]}, None, r"require \(8, 3\)"),
        ({"init": {"rows": 1}}, None, "an array of numbers"),
        ({"init": np.full((8, 3), np.nan)}, None, "init: Row 0 .* NaN"),
        ({"backend": "nunpy"}, None, "Did you mean numpy"),
        ({"backend": 3}, None, "backend=3 is not a name"),
        ({}, [1, 2], "X has 600 rows"),
        ({}, np.arange(600) - 1, "-1.0 in row 0"),
        ({}, 0, "Every sample_weight is zero"),
    ],
)
def test_invalid_parameter_errors(parameters, weights, message):
    with pytest.raises(InputError, match=message):
        KMeans(**parameters).fit(BLOBS, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:overflow")
def test_inertia_overflow_error():
    with pytest.raises(InputError, match="Scale X or sample_weight"):
        KMeans().fit(BLOBS * 1e100, sample_weight=1e150)


@pytest.mark.slow
def test_predict_after_failed_refit():
    model = KMeans(backend="fast").fit(BLOBS)
    with pytest.raises(InputError, match=r"n_clusters=8 exceeds .* n_samples=2"):
        model.fit(np.ones((2, 9)))
    with pytest.raises(InputError, match="Fit the model again"):
        model.predict(np.ones((2, 9)))


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_array_init_warns_only_for_explicit_n_init():
    clone(KMeans(3, BLOBS[:3])).fit(BLOBS)
    for model in (KMeans(3, BLOBS[:3], 10), KMeans(3, BLOBS[:3]).set_params(n_init=2)):
        with pytest.warns(RuntimeWarning, match=f"n_init={model.n_init}"):
            clone(model).fit(BLOBS)


def test_algorithm_selects_sklearn_algorithm(monkeypatch):
    algorithms = []
    original_fit = cluster.KMeans.fit

    def record_algorithm(model, *args, **kwargs):
        algorithms.append(model.algorithm)
        return original_fit(model, *args, **kwargs)

    monkeypatch.setattr(cluster.KMeans, "fit", record_algorithm)
    for algorithm in ("lloyd", "elkan"):
        KMeans(3, n_init=1, backend="sklearn", algorithm=algorithm).fit(BLOBS)
    assert algorithms == ["lloyd", "elkan"]
    with pytest.raises(InputError, match="algorithm='full'"):
        KMeans(algorithm="full").fit(BLOBS)
