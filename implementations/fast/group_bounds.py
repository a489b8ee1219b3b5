"""A lower bound for each row and group of centers, as in Yinyang k-means (Ding et al., 2015).

A group's bound covers its centers except the row's own. It is stored with the group's cumulative
drift added, so a pass writes only the bounds of the groups that it scans. Bounds are 15-bit
integers in units of BOUND_UNIT. Lower bounds are rounded down, and all else is rounded up.
"""

from typing import Any

import numpy as np

from kbench.contract import Array

from .center_groups import MAX_BOUND, NO_CENTER_BOUND, CenterGroups
from .distance_kernel import MAX_SCORE
from .jit import jit_inline, jit_kernel
from .quantization import OUTLIER_SQUARED_NORM, compute_quantization_error, get_quantized_radius
from .screening import FLOAT32_ABSOLUTE_ERROR, REGION_LIMIT_RADII
from .simd import LANES
from .state import CENTER_GAIN, FitState
from .workspace import ThreadWorkspace

BOUND_UNIT = 2  # in quantized units


@jit_inline
def round_up_distance(distance: Any) -> Any:
    """Convert `distance` from quantized units to an int32 upper bound. NaN gives MAX_BOUND."""
    bound = np.float32(distance) / np.float32(BOUND_UNIT) + np.float32(1)
    return np.int32(bound if bound < np.float32(MAX_BOUND) else np.float32(MAX_BOUND))


@jit_inline
def round_down_distance(distance: Any) -> Any:
    """Convert `distance` from quantized units to an int32 lower bound. NaN gives 0."""
    bound = np.float32(distance) / np.float32(BOUND_UNIT)
    return np.int32(min(bound, np.float32(MAX_BOUND)) if bound > 0 else np.float32(0))


@jit_kernel
def accumulate_group_drift(groups: CenterGroups, drift: Array, scale: float) -> None:
    """Add the `drift` of the centers, times `scale`, to the cumulative drifts in `groups`."""
    for group in range(len(groups.boundaries) - 1):
        max_drift = 0
        for i in range(groups.boundaries[group], groups.boundaries[group + 1]):
            center = groups.members[i]
            if drift[center]:
                rounded_drift = round_up_distance(drift[center] * scale + FLOAT32_ABSOLUTE_ERROR)
                groups.center_drift[center] += rounded_drift
                max_drift = max(max_drift, rounded_drift)
        if groups.group_drift[group] + max_drift < MAX_BOUND:
            groups.group_drift[group] += max_drift
        else:  # A stored bound could overflow, so the group restarts from bounds of 0.
            groups.group_drift[group] = 0
            for row_index in range(len(groups.lower_bounds)):
                groups.lower_bounds[row_index, group] = 0


@jit_inline
def get_score_conversion(state: FitState) -> tuple[float, Any, float]:
    """Return the squared distance per unit of score, a distance's error, and the region radius."""
    gain = state.quantization[CENTER_GAIN]
    error = compute_quantization_error(state.X.shape[1]) * (1 + 1 / gain) + FLOAT32_ABSOLUTE_ERROR
    return 2 / gain, np.float32(error), get_quantized_radius(state)


@jit_inline
def compute_lower_bound(score: int, squared_norm: int, conversion: Any) -> Any:
    """Return a lower bound on the distance that has this `score`. MAX_SCORE means no center."""
    score_unit, error, _ = conversion
    bound = round_down_distance(np.sqrt(np.float32(score * score_unit + squared_norm)) - error)
    if squared_norm == OUTLIER_SQUARED_NORM:
        bound = np.int32(0)
    return np.int32(NO_CENTER_BOUND) if score == MAX_SCORE else bound


@jit_inline
def compute_upper_bound(score: int, squared_norm: int, center_norm: float, conversion: Any) -> Any:
    """Return an upper bound on the distance that has this `score`, as in `compute_margins`."""
    score_unit, error, region_radius = conversion
    distance = np.sqrt(np.float32((score + 1.0) * score_unit + squared_norm))
    is_in_region = (
        (squared_norm < OUTLIER_SQUARED_NORM)
        & (center_norm <= region_radius)
        & (distance < REGION_LIMIT_RADII * region_radius)
    )
    return round_up_distance(distance + error) if is_in_region else np.int32(MAX_BOUND)


@jit_inline
def add_group_drift(bound: int, group_drift: int) -> int:
    """Return the stored form of the lower bound `bound`."""
    return min(bound + group_drift, NO_CENTER_BOUND)


@jit_inline
def initialize_group_bounds(
    state: FitState, workspace: ThreadWorkspace, row_indices: Array, row_count: int
) -> None:
    """Keep the norms of a tile of the first pass, and its scores if each group is one center.

    Larger groups are formed only after that pass, so their bounds remain 0.
    """
    groups = state.groups
    conversion = get_score_conversion(state)
    for lane in range(row_count):
        squared_norm = workspace.squared_norms[lane]
        groups.squared_norms[row_indices[lane]] = squared_norm
        if len(groups.boundaries) > len(state.centers):
            stored_bounds = groups.lower_bounds[row_indices[lane]]
            for center in range(len(state.centers)):
                score = workspace.scores[np.uint64(center * LANES + lane)]
                stored_bounds[center] = compute_lower_bound(score, squared_norm, conversion)
