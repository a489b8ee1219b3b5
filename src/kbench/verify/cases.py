"""The cases of the conformance suite, with the results that Lloyd's algorithm gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kbench.contract import NO_LIMIT, Array, Task
from kbench.initializers.base import STRATEGIES
from kbench.initializers.builtin import select_initial_indices

_MAX_LISTED_POINTS = 9


@dataclass(frozen=True)
class ExpectedResult:
    """The known fields of the correct result. One-dimensional `centers` are in ascending order."""

    inertia: float | None = None
    centers: Sequence[object] | None = None
    labels: Sequence[int] | None = None
    n_iter: int | None = None


@dataclass(frozen=True)
class VerificationCase:
    """One input of the suite.

    Attributes:
        name: The label of its row in the output.
        description: The input in words, which is printed if the case fails.
        X: The points.
        task: The start to run.
        expected: The correct result. If it is None, the reference backend computes it.
        alternative_centers: Other values for `task.centers`, at least one of which must change
            the result.
        is_sparse: Whether the backend gets `X` as a CSR matrix.
        max_inertia: The highest inertia that any algorithm may reach from `task.centers`.
    """

    name: str
    description: str
    X: Array
    task: Task
    expected: ExpectedResult | None = None
    alternative_centers: tuple[Array, ...] = ()
    is_sparse: bool = False
    max_inertia: float | None = None


def build_cases() -> list[VerificationCase]:
    return [
        *_build_random_cases(),
        _build_worked_example_case(),
        *_build_edge_cases(),
        *_build_initializer_cases(),
        _build_initial_centers_case(),
    ]


def _build_random_cases() -> list[VerificationCase]:
    """Random data has no ties, so two correct implementations run the same iterations on it."""
    rng = np.random.default_rng(0)

    def build_case(
        name: str, X: Array, k: int, tol: float = 0, weights: Array | None = None
    ) -> VerificationCase:
        shape = f"{len(X):,} x {X.shape[1]}"
        description = f"{shape} random {X.dtype} points, from the first {k}, tol={tol}"
        task = Task(k, X[:k].copy(), tol=tol, weights=weights)
        return VerificationCase(name, description, X, task)

    return [
        build_case("two dimensions", rng.random((300, 2)), 5),
        build_case("many rows", rng.random((3000, 3)), 4),
        build_case("many dimensions", rng.normal(size=(400, 40)), 12),
        build_case("float32", rng.random((200, 5), np.float32), 6),
        build_case("float64 far from the origin", 1e8 + rng.random((200, 6)), 4),
        build_case("stopping by tol", 50 * rng.random((1000, 2)), 6, tol=0.01),
        build_case("weights", rng.random((200, 2)), 4, weights=rng.exponential(size=200)),
        build_case("k=1", rng.random((50, 3)), 1),
        build_case("k=n", rng.random((7, 2)), 7),
    ]


def _build_worked_example_case() -> VerificationCase:
    X = np.array([[0, 0], [1, 0], [8, 2], [20, 20], [21, 26], [22, 21]], dtype=float)
    expected = ExpectedResult(
        inertia=190 / 3, centers=[[3, 2 / 3], [21, 67 / 3]], labels=[0, 0, 0, 1, 1, 1], n_iter=2
    )
    description = f"{X.tolist()} from rows 0 and 3"
    return VerificationCase("worked example", description, X, Task(2, X[::3]), expected)


def _build_edge_cases() -> list[VerificationCase]:
    """Each case reproduces a class of bug that users have reported in a well-known library."""
    return [
        _build_1d_case(
            "cancellation",
            points=[100_000, 100_001, 100_010, 100_011],
            centers=[100_000, 100_011],
            expected=ExpectedResult(inertia=1, labels=[0, 0, 1, 1]),
            dtype="float32",
        ),
        _build_1d_case(
            "tiny distances",
            points=[-1.0001, -0.9999, 0.9999, 1.0001],
            centers=[-1, 1],
            expected=ExpectedResult(inertia=4.0013e-8),
            dtype="float32",
        ),
        _build_1d_case(
            "inertia of stale centers",
            points=[-1] * 500 + [1] * 500,
            centers=[1],
            expected=ExpectedResult(inertia=1000, centers=[0]),
        ),
        _build_1d_case(
            "empty cluster",
            points=[0, 1, 10, 12],
            centers=[0, 10, 100],
            expected=ExpectedResult(inertia=0.5, centers=[0.5, 10, 12]),
        ),
        _build_1d_case(
            "relocation empties a cluster",
            points=[1, 2, 3],
            centers=[4, 0, 1],
            expected=ExpectedResult(inertia=0),
        ),
        _build_1d_case(
            "stale labels",
            points=[0, 2, 3, 10],
            centers=[0, 2],
            expected=ExpectedResult(inertia=33, centers=[0, 5], labels=[0, 0, 1, 1], n_iter=1),
            max_iter=1,
        ),
        _build_1d_case(
            "stopping early",
            points=[0, 2, 3, 10],
            centers=[0, 2],
            expected=ExpectedResult(14 / 3, centers=[5 / 3, 10], labels=[0, 0, 0, 1], n_iter=4),
        ),
        _build_1d_case(
            "tol depends on units",
            points=[0, 0.002, 0.003, 0.01],
            centers=[0, 0.002],
            expected=ExpectedResult(inertia=14e-6 / 3, labels=[0, 0, 0, 1], n_iter=4),
        ),
    ]


def _build_initializer_cases() -> list[VerificationCase]:
    """Return the edge cases whose initial centers come from each built-in initializer."""
    duplicate_points = [0, 0, 0, 5, 5, 5]
    duplicate_cases = [
        _build_1d_case(
            f"fewer distinct points than k ({init})",
            points=duplicate_points,
            centers=_select_1d_centers(duplicate_points, 3, init),
            expected=ExpectedResult(inertia=0),
            max_iter=NO_LIMIT,
        )
        for init in STRATEGIES
    ]
    weighted_points = [0, 4, 100]
    weights = [1, 1, 0]
    zero_weight_cases = [
        _build_1d_case(
            f"a weight of zero ({init})",
            points=weighted_points,
            centers=_select_1d_centers(weighted_points, 2, init, weights),
            expected=ExpectedResult(inertia=0, centers=[0, 4]),
            weights=weights,
        )
        for init in STRATEGIES
    ]
    return duplicate_cases + zero_weight_cases


def _build_initial_centers_case() -> VerificationCase:
    """Return a case whose result must depend on `task.centers`, under any update rule.

    The points are the corners of 8 distant squares, and k is 16. Each square is split equally
    well along either axis, so there are 256 global optima. Two of the starts are such optima,
    which even a search that reaches a global optimum from any start has no reason to leave. The
    third is far from optimal, for a search that does move between equal optima. All starts have
    the same first center, so seeding from that center alone does not pass.
    """
    offsets = np.array([[64.0 * index, 0] for index in range(8)])[:, None]
    X = (offsets + np.array([[0, 0], [2, 0], [0, 2], [2, 2]])).reshape(-1, 2)
    horizontal = (offsets + np.array([[1, 0], [1, 2]])).reshape(-1, 2)
    vertical = (offsets + np.array([[0, 1], [2, 1]])).reshape(-1, 2)
    # The reversed order is a further difference that survives an update of each center.
    other_optimum = np.vstack([horizontal[:2], vertical[:1:-1]])
    suboptimal = np.vstack([horizontal[:2], X[4:18]])
    return VerificationCase(
        "initial centers",
        "the 32 corners of 8 squares, from three sets of 16 centers with one seed, max_iter=1",
        X,
        Task(16, horizontal, max_iter=1),
        ExpectedResult(inertia=32, centers=horizontal.tolist()),
        alternative_centers=(other_optimum, suboptimal),
    )


def _select_1d_centers(
    points: Sequence[float], k: int, init: str, weights: Sequence[float] | None = None
) -> list[float]:
    X = np.array(points, float)[:, None]
    weight_array = None if weights is None else np.array(weights, float)
    center_indices = select_initial_indices(X, k, init, 0, [0], weight_array)[0]
    return [points[index] for index in center_indices]


def _build_1d_case(
    name: str,
    points: Sequence[float],
    centers: Sequence[float],
    expected: ExpectedResult,
    max_iter: int = Task.max_iter,
    weights: Sequence[float] | None = None,
    dtype: str = "float64",
) -> VerificationCase:
    """Return a case of one-dimensional `points`, with the initial `centers`."""
    X = np.array(points, dtype)[:, None]
    center_array = np.array(centers, dtype)[:, None]
    weight_array = None if weights is None else np.array(weights, float)
    task = Task(len(centers), center_array, max_iter=max_iter, weights=weight_array)
    description = f"{dtype} {_format_points(points)} from {center_array.ravel().tolist()}"
    if weights is not None:
        description += f", weights {weights}"
    if max_iter != Task.max_iter:
        description += f", max_iter={-1 if task.unlimited else max_iter}"
    return VerificationCase(name, description, X, task, expected)


def _format_points(points: Sequence[float]) -> str:
    if len(points) <= _MAX_LISTED_POINTS:
        return str(points)
    values, counts = np.unique(points, return_counts=True)
    return " and ".join(f"{count} of {value}" for count, value in zip(counts, values, strict=True))
