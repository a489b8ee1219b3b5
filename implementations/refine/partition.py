"""A partition of the rows whose cluster means and errors follow each move of a single row."""

import math
from typing import NamedTuple

import numpy as np

from kbench.contract import Array

from ..fast.jit import jit_inline, jit_kernel
from .rows import Rows, add_row, compute_row_distance

CANDIDATE_COUNT = 4

# The columns of `Partition.clusters`.
WEIGHT = 0
INVERSE_WEIGHT = 1  # 0 for an empty cluster
ERROR = 2  # the weighted sum of the squared distances to the mean
SQUARED_NORM = 3  # of the cluster's sum; only sparse rows maintain it
_COLUMN_COUNT = 4


class Partition(NamedTuple):
    """The state of the local search. Column 0 of `candidates` is each row's cluster."""

    # By row
    candidates: Array
    gaps: Array  # the cost of the row's best move at its last visit, per unit of weight
    drift_limits: Array  # the row is stale once its candidates' summed drift exceeds this
    # By cluster
    sums: Array
    clusters: Array
    drift: Array  # the length of the path that the mean has moved along


def allocate_partition(candidates: Array, k: int, feature_count: int) -> Partition:
    """Return a partition of empty clusters that shares `candidates`. Every row is stale."""
    return Partition(
        candidates=candidates,
        gaps=np.zeros(len(candidates)),
        drift_limits=np.full(len(candidates), -1.0),
        sums=np.zeros((k, feature_count)),
        clusters=np.zeros((k, _COLUMN_COUNT)),
        drift=np.zeros(k),
    )


def fill_clusters(rows: Rows, partition: Partition) -> None:
    """Add every row to its cluster in a new partition."""
    for row in range(len(partition.candidates)):
        if rows.weights[row] > 0:
            update_cluster(rows, partition, row, partition.candidates[row, 0], rows.weights[row])


@jit_inline
def compute_mean_distance(rows: Rows, partition: Partition, row: int, cluster: int) -> float:
    """Return the squared distance from `row` to the mean of `cluster`."""
    scale = partition.clusters[cluster, INVERSE_WEIGHT]
    squared_norm = partition.clusters[cluster, SQUARED_NORM]
    total = partition.sums[cluster]
    return compute_row_distance(rows.values, rows, row, total, scale, squared_norm)


@jit_inline
def convert_to_inertia(error: float, weight: float, is_spherical: bool) -> float:
    """Return the inertia of a cluster from its `error` around the mean.

    Unit rows have |mean|^2 = 1 - error / weight, and the inertia 2 * weight * (1 - |mean|) around
    the normalized mean.
    """
    if is_spherical and weight > 0:
        return 2 * error / (1 + math.sqrt(max(1 - error / weight, 0.0)))
    return error


@jit_inline
def compute_inertia_change(
    rows: Rows, partition: Partition, row: int, cluster: int, weight: float
) -> float:
    """Return the change of the inertia if `cluster` gains `row` with the signed `weight`."""
    old_weight = partition.clusters[cluster, WEIGHT]
    new_weight = old_weight + weight
    change = compute_mean_distance(rows, partition, row, cluster) * weight * old_weight / new_weight
    if rows.is_spherical:
        error = partition.clusters[cluster, ERROR]
        new_inertia = convert_to_inertia(error + change, new_weight, True)
        change = new_inertia - convert_to_inertia(error, old_weight, True)
    return float(change)


@jit_inline
def update_cluster(rows: Rows, partition: Partition, row: int, cluster: int, weight: float) -> None:
    """Add `row` to `cluster`, or remove it if `weight` is negative (Welford's update)."""
    columns = partition.clusters[cluster]
    distance = compute_mean_distance(rows, partition, row, cluster)
    inverse_weight = 1 / (columns[WEIGHT] + weight)
    columns[ERROR] += distance * weight * columns[WEIGHT] * inverse_weight
    if columns[WEIGHT] > 0:
        partition.drift[cluster] += math.sqrt(distance) * abs(weight) * inverse_weight
    columns[WEIGHT] += weight
    columns[INVERSE_WEIGHT] = inverse_weight
    columns[SQUARED_NORM] += add_row(rows.values, rows, row, partition.sums[cluster], weight)


@jit_kernel
def move_row(rows: Rows, partition: Partition, row: int, rank: int, updates_source: bool) -> None:
    """Move `row` to its candidate of this `rank`, and mark it as stale."""
    candidates = partition.candidates[row]
    if updates_source:
        update_cluster(rows, partition, row, candidates[0], -rows.weights[row])
    update_cluster(rows, partition, row, candidates[rank], rows.weights[row])
    candidates[0], candidates[rank] = candidates[rank], candidates[0]
    partition.drift_limits[row] = -1.0


@jit_inline
def compute_inertia(rows: Rows, partition: Partition) -> float:
    inertia = 0.0
    for cluster in range(len(partition.clusters)):
        columns = partition.clusters[cluster]
        inertia += convert_to_inertia(columns[ERROR], columns[WEIGHT], rows.is_spherical)
    return inertia


@jit_kernel
def copy_partition(source: Partition, destination: Partition) -> None:
    """Make `destination` equal to `source`. Only the sums that changed are copied."""
    for row in range(len(source.gaps)):
        destination.gaps[row] = source.gaps[row]
        destination.drift_limits[row] = source.drift_limits[row]
    for row in range(len(source.gaps)):
        for rank in range(CANDIDATE_COUNT):
            destination.candidates[row, rank] = source.candidates[row, rank]
    for cluster in range(len(source.drift)):
        is_changed = destination.drift[cluster] != source.drift[cluster]
        destination.drift[cluster] = source.drift[cluster]
        for column in range(_COLUMN_COUNT):
            is_changed |= destination.clusters[cluster, column] != source.clusters[cluster, column]
            destination.clusters[cluster, column] = source.clusters[cluster, column]
        if is_changed:
            for j in range(source.sums.shape[1]):
                destination.sums[cluster, j] = source.sums[cluster, j]
