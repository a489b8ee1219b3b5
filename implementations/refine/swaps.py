"""Random swaps (Fränti and Kivijärvi, 2000), each followed by Hartigan's method."""

from kbench.contract import Array

from ..fast.jit import jit_inline, jit_kernel
from .hartigan import MIN_RELATIVE_GAIN, compute_removal_gain, find_best_candidate, move_stale_rows
from .partition import (
    CANDIDATE_COUNT,
    Partition,
    compute_inertia,
    compute_inertia_change,
    compute_mean_distance,
    copy_partition,
    move_row,
)
from .rows import Rows

_MAX_PASS_COUNT = 50
# A swap is abandoned once this many passes with the last pass's gain would not make it succeed.
_EXTRAPOLATED_PASS_COUNT = 10


def try_swaps(
    rows: Rows,
    partition: Partition,
    accepted: Partition,
    zero_thresholds: Array,
    removed_clusters: Array,
    target_rows: Array,
    allowances: Array,
) -> float:
    """Move each of `removed_clusters` to its target row in turn, and return the final inertia.

    A swap is undone unless it raises the inertia by less than its allowance. `accepted` must equal
    `partition`, and does so again on return.
    """
    accepted_inertia = compute_inertia(rows, partition)
    for swap in range(len(target_rows)):
        inertia_limit = accepted_inertia * (1 - MIN_RELATIVE_GAIN) + allowances[swap]
        inertia = inertia_limit
        if _relocate_cluster(rows, partition, removed_clusters[swap], target_rows[swap]):
            inertia = compute_inertia(rows, partition)
            for _ in range(_MAX_PASS_COUNT):
                previous_inertia = inertia
                inertia = move_stale_rows(rows, partition, zero_thresholds, 1.0)
                gain = previous_inertia - inertia
                if gain <= 0 or inertia - _EXTRAPOLATED_PASS_COUNT * gain > inertia_limit:
                    break
        if inertia < inertia_limit:
            accepted_inertia = inertia
            copy_partition(partition, accepted)
        else:
            copy_partition(accepted, partition)
    return accepted_inertia


@jit_kernel
def _relocate_cluster(rows: Rows, partition: Partition, cluster: int, target_row: int) -> bool:
    """Dissolve `cluster`, and rebuild it around `target_row`. Return whether that is possible."""
    candidates = partition.candidates
    for row in range(len(candidates)):
        if candidates[row, 0] == cluster and rows.weights[row] > 0:
            rank, _ = find_best_candidate(rows, partition, row)
            if rank == 0:
                return False
            move_row(rows, partition, row, rank, False)
    for column in range(partition.clusters.shape[1]):
        partition.clusters[cluster, column] = 0
    for j in range(partition.sums.shape[1]):
        partition.sums[cluster, j] = 0
    if compute_removal_gain(rows, partition, target_row) == 0:
        return False
    split_cluster = candidates[target_row, 0]
    # The first loop splits the target's cluster, so that the second has a realistic new mean.
    for step in range(len(candidates)):
        row = target_row + step
        row -= len(candidates) if row >= len(candidates) else 0
        if candidates[row, 0] == split_cluster:
            cost = compute_inertia_change(rows, partition, row, cluster, rows.weights[row])
            if cost < compute_removal_gain(rows, partition, row):
                move_row(rows, partition, row, _add_candidate(rows, partition, row, cluster), True)
    for row in range(len(candidates)):
        is_neighbor = False
        for rank in range(CANDIDATE_COUNT):
            is_neighbor |= candidates[row, rank] == split_cluster
        if is_neighbor and candidates[row, 0] != cluster:
            _add_candidate(rows, partition, row, cluster, True)
    return True


@jit_inline
def _add_candidate(
    rows: Rows, partition: Partition, row: int, cluster: int, only_if_nearer: bool = False
) -> int:
    """Replace the farthest other candidate of `row` with `cluster`, and return its rank."""
    partition.drift_limits[row] = -1.0
    farthest_rank = 1
    max_distance = -1.0
    for rank in range(1, CANDIDATE_COUNT):
        if partition.candidates[row, rank] == cluster:
            return rank
        distance = compute_mean_distance(rows, partition, row, partition.candidates[row, rank])
        if distance > max_distance:
            farthest_rank = rank
            max_distance = distance
    if not only_if_nearer or compute_mean_distance(rows, partition, row, cluster) < max_distance:
        partition.candidates[row, farthest_rank] = cluster
    return farthest_rank
