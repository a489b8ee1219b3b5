"""Models that release deab26c pickled still load, predict, transform and refit.

Each file in `deab26c/` is `KMeans(4, n_init=2, random_state=7, backend=...)` fitted on iris. It has
pickle protocol 4, under which every NumPy 2 release stores arrays in the same format.
"""

import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_iris

PICKLE_DIRECTORY = Path(__file__).parent / "deab26c"


def load_model(name):
    return pickle.loads((PICKLE_DIRECTORY / f"{name}.pkl").read_bytes())


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize(
    "name",
    [
        "numpy",
        "bbox_function",
        "sklearn_elkan_partial",
        pytest.param("fast", marks=pytest.mark.slow),
        pytest.param("fast_function", marks=pytest.mark.slow),
    ],
)
def test_predict_transform_and_refit(name):
    X = load_iris().data
    model = load_model(name)
    labels = model.labels_
    centers = model.cluster_centers_
    n_iter = model.n_iter_
    np.testing.assert_array_equal(model.predict(X), labels)
    np.testing.assert_allclose(model.transform(X), cdist(X, centers))
    assert model.score(X) == pytest.approx(-model.inertia_)
    assert len(model.get_feature_names_out()) == 4
    for refitted_model in (clone(model).fit(X), model.fit(X)):
        np.testing.assert_array_equal(refitted_model.labels_, labels)
        np.testing.assert_allclose(refitted_model.cluster_centers_, centers)
        assert refitted_model.n_iter_ == n_iter


def test_partial_backend_options():
    assert load_model("sklearn_elkan_partial").backend.keywords == {"algorithm": "elkan"}


@pytest.mark.slow
def test_fast_model_uses_acceleration_module():
    from kbench.implementations.fast import acceleration

    model = load_model("fast")
    repickled_model = pickle.loads(pickle.dumps(model))
    with mock.patch.object(acceleration, "nearest", wraps=acceleration.nearest) as nearest:
        model.predict(load_iris().data)
        repickled_model.predict(load_iris().data)
    assert nearest.call_count == 2
