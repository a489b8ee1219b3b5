"""The built-in initializers: greedy k-means++, random and maxmin.

Every selection follows from exact distances, so all kinds of `MinDistanceTracker` give the same
rows.
"""

from collections.abc import Sequence

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix, is_sparse
from kbench.core.sampling import sample_weighted_indices
from kbench.core.threads import map_row_chunks
from kbench.initializers.base import STRATEGIES, create_random_stream
from kbench.initializers.candidate_pool import (
    FIRST_POOLED_STEP,
    MAX_UNPOOLED_K,
    CandidatePool,
    count_candidates,
)
from kbench.initializers.distance_tracker import (
    DistanceTrackerFactory,
    MinDistanceTracker,
    find_first_maximum,
)
from kbench.initializers.tracker_selection import plan_trackers


def select_initial_indices(
    X: Matrix,
    k: int,
    init: str,
    seed: int,
    start_indices: Sequence[int],
    weights: Array | None = None,
    tracker_factory: DistanceTrackerFactory | None = None,
) -> Array:
    """Return, for each of `start_indices`, the indices of the k rows that are its initial centers.

    A row of weight zero is never selected. An index repeats only if too few rows are eligible.

    Args:
        X: The n x d points, as an array or a CSR matrix.
        k: The number of centers.
        init: One of `STRATEGIES`.
        seed: The seed of the trial.
        start_indices: The starts to compute. No start depends on the others.
        weights: One non-negative weight for each row, or None.
        tracker_factory: Creates the tracker that computes the distances. None is the fastest.
    """
    if init not in STRATEGIES:
        raise ValueError(f"init={init!r} is not one of {STRATEGIES}")
    if not is_sparse(X):
        X = np.asarray(X)  # slicing an `np.memmap` is slow
    if weights is not None:
        weights = weights / weights.max()  # so that no product with a distance overflows
    sampling_weights = np.ones(X.shape[0]) if weights is None else weights
    streams = [create_random_stream(seed, start_index) for start_index in start_indices]
    center_indices = np.empty((len(streams), k), dtype=np.intp)
    if init == "random":
        for index, stream in enumerate(streams):
            center_indices[index] = _select_random_indices(sampling_weights, k, stream)
        return center_indices
    first_draws = np.array([stream.random() for stream in streams])
    center_indices[:, 0] = sample_weighted_indices(sampling_weights, first_draws)
    if k == 1:
        return center_indices
    plan = plan_trackers(X, k, init, len(streams))

    def select_starts(starts: slice) -> None:
        for batch_start in range(starts.start, starts.stop, plan.batch_size):
            batch = slice(batch_start, min(batch_start + plan.batch_size, starts.stop))
            tracker = (tracker_factory or plan.factory)(X, weights, center_indices[batch, 0])
            if init == "maxmin":
                _select_farthest_rows(center_indices[batch], tracker, sampling_weights)
            else:
                _select_greedy_rows(center_indices[batch], tracker, streams[batch])
            del tracker  # frees its arrays before the next batch allocates

    map_row_chunks(select_starts, len(streams), plan.parallel_nanoseconds)
    return center_indices


def _select_random_indices(sampling_weights: Array, k: int, stream: np.random.Generator) -> Array:
    """Sample k indices by weight without replacement. Repeat them if fewer than k are eligible."""
    remaining_weights = sampling_weights.copy()
    selected_indices: list[int] = []
    while len(selected_indices) < k:
        uniform_draws = stream.random(k - len(selected_indices))
        sampled_indices = sample_weighted_indices(remaining_weights, uniform_draws)
        if sampled_indices[0] < 0:
            break
        selected_indices += dict.fromkeys(sampled_indices.tolist())  # without duplicates, in order
        remaining_weights[sampled_indices] = 0
    return np.resize(selected_indices, k)


def _select_farthest_rows(
    center_indices: Array, tracker: MinDistanceTracker, sampling_weights: Array
) -> None:
    """Fill all columns of `center_indices` after the first, by maxmin."""
    is_eligible = sampling_weights > 0
    for step in range(1, center_indices.shape[1]):
        if step > 1:
            tracker.add_best_candidates(center_indices[:, step - 1, None])
        center_indices[:, step] = find_first_maximum(
            np.where(is_eligible, tracker.min_distances, -1)
        )


def _select_greedy_rows(
    center_indices: Array, tracker: MinDistanceTracker, streams: Sequence[np.random.Generator]
) -> None:
    """Fill all columns of `center_indices` after the first, by greedy k-means++.

    It samples 2 + ln k candidates by weight times squared distance, and selects the one that
    lowers the inertia most (Arthur and Vassilvitskii 2007).
    """
    k = center_indices.shape[1]
    candidate_count = count_candidates(k)
    unpooled_count = k
    if k > MAX_UNPOOLED_K:
        unpooled_count = FIRST_POOLED_STEP
        pools = [CandidatePool(tracker, index, stream, k) for index, stream in enumerate(streams)]
    draws_shape = unpooled_count - 1, candidate_count
    uniform_draws = np.array([stream.random(draws_shape) for stream in streams])
    for step in range(1, k):
        if step < unpooled_count:
            sampled_indices = tracker.sample_rows(slice(None), uniform_draws[:, step - 1])
        else:
            sampled_indices = np.array([pool.take_candidates(step) for pool in pools])
        # -1 means that every point is already a center, so the first center is repeated.
        candidate_indices = np.where(sampled_indices < 0, center_indices[:, :1], sampled_indices)
        center_indices[:, step] = tracker.add_best_candidates(candidate_indices)
