"""The partition of the centers into groups, and the arrays that hold a bound for each group.

The partition affects the speed, and never the result.
"""

import math
from typing import NamedTuple

import numpy as np

from kbench.contract import Array

from .simd import HAS_AVX512

GROUPS_PER_VECTOR = 16  # The bounds of a row are padded to a multiple of this.
MAX_BOUND = 2**15 - 1  # As an upper bound, it stands for infinity.
NO_CENTER_BOUND = 2**16 - 1  # the stored lower bound of a group without a center to compare

# Below these sizes, a scan of all centers costs less than testing and updating the bounds.
_MIN_FEATURE_COUNT = 32
_MIN_COORDINATE_COUNT = 12_000 if HAS_AVX512 else 6_000  # of all centers
_MIN_GROUP_COUNT = 8
_MAX_GROUP_COUNT = 256
_MIN_COORDINATES_PER_GROUP = 512  # A smaller group costs less to scan than its bound to maintain.
_MIN_AVAILABLE_BYTES = 2**20  # The bounds may use this much however small X is.


class CenterGroups(NamedTuple):
    """The state of group_bounds.py. All arrays are empty in a fit without groups."""

    members: Array  # the centers, sorted by group
    boundaries: Array  # by group, and one more: its first index in `members`
    group_indices: Array  # by center
    group_drift: Array  # by group: the sum over the passes of its largest drift
    center_drift: Array  # by center: the sum of its drifts
    lower_bounds: Array  # by row and group, plus `group_drift` when the bound was set
    upper_bounds: Array  # by row, minus `center_drift` when the bound was set
    squared_norms: Array  # by quantized row


def choose_group_count(n: int, d: int, k: int, available_bytes: int) -> int:
    """Return the number of groups whose bounds fit `available_bytes`, or 0 if groups are slower."""
    group_count = k // math.ceil(_MIN_COORDINATES_PER_GROUP / d)
    if d < _MIN_FEATURE_COUNT or k * d < _MIN_COORDINATE_COUNT or group_count < _MIN_GROUP_COUNT:
        return 0
    vector_count = max(available_bytes, _MIN_AVAILABLE_BYTES) // (2 * GROUPS_PER_VECTOR * n)
    return min(group_count, vector_count * GROUPS_PER_VECTOR, _MAX_GROUP_COUNT)


def allocate_center_groups(n: int, k: int, group_count: int) -> CenterGroups:
    """Return groups of consecutive centers, with lower bounds of 0."""
    padded_count = math.ceil(group_count / GROUPS_PER_VECTOR) * GROUPS_PER_VECTOR
    boundaries = np.linspace(0, k, group_count + 1, dtype=np.int32)
    lower_bounds = np.zeros((n, padded_count), np.uint16)
    lower_bounds[:, group_count:] = NO_CENTER_BOUND
    return CenterGroups(
        members=np.arange(k, dtype=np.int32),
        boundaries=boundaries,
        group_indices=np.arange(group_count, dtype=np.int32).repeat(np.diff(boundaries)),
        group_drift=np.zeros(padded_count, np.uint16),
        center_drift=np.zeros(k, np.int32),
        lower_bounds=lower_bounds,
        upper_bounds=np.full(n, MAX_BOUND, np.int32),
        squared_norms=np.empty(n, np.int32),
    )


NO_GROUPS = allocate_center_groups(0, 0, 0)


def sort_centers_into_groups(groups: CenterGroups, cluster_weights: Array) -> None:
    """Group the centers by the weight of their clusters. Call it after the first pass.

    A group's bound falls by its largest drift, and clusters of similar weight drift similarly. On
    embeddings this excludes more distances than grouping nearby centers does.
    """
    if len(groups.boundaries) > len(groups.members):  # There are no groups of several centers.
        return
    groups.members[:] = cluster_weights.argsort(kind="stable")
    groups.group_indices[groups.members] = groups.group_indices.copy()


def reset_row_bounds(groups: CenterGroups, row_indices: Array, labels: Array) -> None:
    """Discard the bounds of `row_indices`, whose labels were set to `labels` between passes."""
    groups.lower_bounds[row_indices, : len(groups.boundaries) - 1] = 0
    groups.upper_bounds[row_indices] = MAX_BOUND - groups.center_drift[labels]
