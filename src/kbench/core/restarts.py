"""The task of each start, and the selection of the starts that make a trial."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from kbench.contract import NO_LIMIT, Array, Task
from kbench.core.matrix import Matrix
from kbench.core.objectives import prepare_centers

# An anytime backend's start counts if it exceeds its budget by at most this fraction.
ANYTIME_OVERRUN_FRACTION = 0.1

_TASK_SEED_MODULUS = 2**31
# An odd step visits every residue, so no two starts of one seed get the same task seed.
_TASK_SEED_STEP = 0x9E3779B1


def derive_task_seed(seed: int, start_index: int) -> int:
    """Return the `Task.seed` of one start, which is below 2**31."""
    return (_hash_seed(seed) + start_index * _TASK_SEED_STEP) % _TASK_SEED_MODULUS


@lru_cache(maxsize=1)  # All starts of a trial share it.
def _hash_seed(seed: int) -> int:
    return int(np.random.SeedSequence(seed).generate_state(1)[0])


def create_task(
    X: Matrix,
    k: int,
    centers: Array | None,
    seed: int,
    start_index: int,
    max_iter: int,
    tol: float,
    weights: Array | None = None,
    distance: str = "euclidean",
) -> Task:
    """Return the task of one start, with a copy of `centers` in the dtype of X."""
    if centers is not None and distance == "cosine":
        centers = prepare_centers(centers, distance)
    return Task(
        k=k,
        centers=None if centers is None else np.array(centers, dtype=X.dtype, order="C"),
        seed=derive_task_seed(seed, start_index),
        max_iter=NO_LIMIT if max_iter == -1 else min(max_iter, NO_LIMIT),
        tol=tol,
        weights=weights,
        distance=distance,
    )


def count_starts_within(finish_times: Sequence[float], time_budget: float) -> int:
    """Count the starts whose cumulative time, in `finish_times`, is at most `time_budget`."""
    return bisect_right(finish_times, time_budget)


def is_within_anytime_budget(seconds: float, time_budget: float) -> bool:
    return seconds <= time_budget * (1 + ANYTIME_OVERRUN_FRACTION)


class BestInertiaTracker:
    """Tracks the lowest inertia of a sequence of starts. The earlier start wins a tie."""

    def __init__(self) -> None:
        self._best_inertia: float | None = None

    def update(self, inertia: float) -> bool:
        """Record the `inertia` of the next start, and return whether it is the new best."""
        is_improvement = self._best_inertia is None or inertia < self._best_inertia
        if is_improvement:
            self._best_inertia = inertia
        return is_improvement


def find_best_start_indices(inertias: Sequence[float]) -> list[int]:
    """Return the index of the best start for each of n_init = 1, 2, ..., len(inertias)."""
    tracker = BestInertiaTracker()
    best_index = 0
    best_indices = []
    for start_index, inertia in enumerate(inertias):
        if tracker.update(inertia):
            best_index = start_index
        best_indices.append(best_index)
    return best_indices
