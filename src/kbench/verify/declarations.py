"""The cases for the keys `sparse` and `distances` of a backend's file."""

import numpy as np

from kbench.backends.spec import BackendSpec
from kbench.contract import Task
from kbench.core.objectives import prepare_centers, score_centers
from kbench.verify.cases import ExpectedResult, VerificationCase

# Allows for a stochastic update. Euclidean k-means ends 9% above the start.
_MAX_COSINE_INERTIA_RATIO = 1.02


def build_declared_cases(backend: BackendSpec) -> list[VerificationCase]:
    cases = []
    if backend.sparse:
        cases.append(_build_random_case("sparse", "float64", "euclidean", is_sparse=True))
        cases.append(_build_random_case("sparse float32", "float32", "euclidean", is_sparse=True))
    if "cosine" in backend.distances:
        cases.append(_build_random_case("cosine", "float64", "cosine", is_sparse=False))
        cases.append(_build_spherical_optimum_case())
        if backend.sparse:
            cases.append(_build_random_case("sparse cosine", "float64", "cosine", is_sparse=True))
    return cases


def _build_random_case(name: str, dtype: str, distance: str, is_sparse: bool) -> VerificationCase:
    rng = np.random.default_rng(0)
    shape = (300, 40)
    X = rng.random(shape) * (rng.random(shape) < 0.4)
    if distance == "euclidean":
        X[-1] = 0  # A row without an entry.
    X = prepare_centers(X, distance).astype(dtype)
    storage = "a CSR matrix" if is_sparse else "an array"
    description = f"{storage} of 300 x 40 random {dtype} values, from the first 6 rows, {distance}"
    task = Task(6, X[:6].copy(), tol=0, distance=distance)
    return VerificationCase(name, description, X, task, is_sparse=is_sparse)


def _build_spherical_optimum_case() -> VerificationCase:
    """Return a start that spherical k-means keeps, and that Euclidean k-means makes worse.

    The first cluster is diffuse, so its mean is short. That mean is nearer, in Euclidean distance,
    to the 20 outer rows of the second cluster than their own mean is.
    """
    X = np.zeros((240, 42))
    X[:20, 0] = 0.4
    X[20:40, 1] = 0.3
    X[40:, 1] = 1
    X[:40, 2:] = np.diag(np.sqrt(1 - X[:40].sum(axis=1) ** 2))
    centers = prepare_centers(np.array([X[:20].sum(axis=0), X[20:].sum(axis=0)]), "cosine")
    _, inertia = score_centers(X, centers, "cosine")
    return VerificationCase(
        "cosine optimum",
        "240 unit rows in a diffuse and a compact cluster, from their spherical centers",
        X,
        Task(2, centers, distance="cosine"),
        ExpectedResult(inertia, centers.tolist(), labels=[0] * 20 + [1] * 220),
        max_inertia=_MAX_COSINE_INERTIA_RATIO * inertia,
    )
