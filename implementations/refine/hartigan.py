"""Hartigan's method (1975): move one row at a time, counting the shift of both means.

It leaves many fixed points of Lloyd's algorithm (Telgarsky and Vattani, 2010). At a positive
temperature it also accepts moves that raise the inertia, as in simulated annealing.
"""

import math

from kbench.contract import Array

from ..fast.jit import jit_inline, jit_kernel
from .partition import (
    CANDIDATE_COUNT,
    WEIGHT,
    Partition,
    compute_inertia,
    compute_inertia_change,
    move_row,
)
from .rows import Rows

# A smaller relative gain may be a rounding error, which differs between CPUs.
MIN_RELATIVE_GAIN = 1e-9
NOISE_SIZE = 1 << 10  # a power of two
_MIN_REMAINING_WEIGHT = 1e-6  # as a fraction of the cluster's weight


def run_pass(rows: Rows, partition: Partition, thresholds: Array, slack: float) -> float:
    """The entry point for `move_stale_rows`, which Python cannot call directly."""
    return move_stale_rows(rows, partition, thresholds, slack)


@jit_kernel
def move_stale_rows(rows: Rows, partition: Partition, thresholds: Array, slack: float) -> float:
    """Move each stale row to its best candidate, and return the inertia.

    A row moves if the cost per unit of weight is below `thresholds[row % NOISE_SIZE]`. A `slack`
    above 1 revisits rows less often. A missed move costs only quality, since Lloyd's algorithm
    ends each round.
    """
    # In many dimensions, little of a mean's drift points at any one row.
    drift_per_margin = slack * (1 + math.sqrt(partition.sums.shape[1]))
    for row in range(len(partition.gaps)):
        drift = 0.0
        for rank in range(CANDIDATE_COUNT):
            drift += partition.drift[partition.candidates[row, rank]]
        threshold = thresholds[row & (NOISE_SIZE - 1)]
        if drift <= partition.drift_limits[row] and partition.gaps[row] >= threshold:
            continue
        weight = rows.weights[row]
        if weight == 0:
            continue
        best_rank, cost = find_best_candidate(rows, partition, row)
        gain = compute_removal_gain(rows, partition, row)
        if gain > 0 and cost < gain * (1 - MIN_RELATIVE_GAIN) + threshold * weight:
            move_row(rows, partition, row, best_rank, True)
        else:
            cost = max(cost, gain) / weight
            gain = gain / weight
            partition.gaps[row] = cost - gain
            margin = math.sqrt(cost) - math.sqrt(gain)
            partition.drift_limits[row] = drift + margin * drift_per_margin
    return compute_inertia(rows, partition)


@jit_inline
def find_best_candidate(rows: Rows, partition: Partition, row: int) -> tuple[int, float]:
    """Return the rank of the other candidate that takes `row` at the lowest cost, and the cost."""
    best_rank = 0
    best_cost = math.inf
    for rank in range(1, CANDIDATE_COUNT):
        cluster = partition.candidates[row, rank]
        cost = compute_inertia_change(rows, partition, row, cluster, rows.weights[row])
        if cost < best_cost and cluster != partition.candidates[row, 0]:
            best_rank = rank
            best_cost = cost
    return best_rank, best_cost


@jit_inline
def compute_removal_gain(rows: Rows, partition: Partition, row: int) -> float:
    """Return the inertia that the cluster of `row` loses without it, or 0 if it would be empty."""
    cluster = partition.candidates[row, 0]
    if rows.weights[row] > (1 - _MIN_REMAINING_WEIGHT) * partition.clusters[cluster, WEIGHT]:
        return 0.0
    return max(-compute_inertia_change(rows, partition, row, cluster, -rows.weights[row]), 0.0)
