import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.datasets.base import Dataset
from kbench.gate.quality.fingerprint import compute_fingerprint


def generate_points(seed, n_samples, n_features, scale, dtype):
    X = np.random.default_rng(seed).normal(3, 1, (n_samples, n_features))
    return (scale * X).astype(dtype)


POINTS = st.builds(
    generate_points,
    st.integers(0, 1000),
    st.integers(2, 2000),
    st.integers(1, 20),
    st.sampled_from([1e-9, 1.0, 1e9]),
    st.sampled_from(["float32", "float64"]),
)


def has_same_fingerprint(X, other_X, y=None, other_y=None):
    fingerprint = compute_fingerprint(Dataset(X, (), y))
    return fingerprint.matches(compute_fingerprint(Dataset(other_X, (), other_y)))


@given(POINTS)
def test_last_bits_are_ignored(X):
    # The checksum weights have seed 0, and rounding errors are independent of them.
    directions = np.random.default_rng(1).choice([-np.inf, np.inf], X.shape).astype(X.dtype)
    assert has_same_fingerprint(X, np.nextafter(X, directions))


@given(POINTS, st.integers(0, 10**6))
def test_single_edit_is_detected(X, index):
    edited = X.copy()
    edited.flat[index % X.size] += X.mean() / 20
    assert not has_same_fingerprint(X, edited)


@pytest.mark.parametrize(
    "transform",
    [
        lambda X: X[::-1],
        lambda X: X[:, ::-1],
        lambda X: X[:-1],
        lambda X: X * 1.000001,
        lambda X: X.astype("float32"),
    ],
)
def test_transformation_is_detected(transform):
    X = np.random.default_rng(0).random((500, 3))
    assert not has_same_fingerprint(X, transform(X))


def test_label_change_is_detected():
    X, y = np.ones((4, 1)), np.array([0, 0, 1, 1])
    assert has_same_fingerprint(X, X, y, y.astype("int8"))
    assert not has_same_fingerprint(X, X, y, np.array([0, 1, 1, 1]))
    assert not has_same_fingerprint(X, X, y, None)
