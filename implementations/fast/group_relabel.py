"""The nearest center of a row whose group bounds do not prove its label."""

import math
from typing import Any

import numpy as np

from .center_groups import GROUPS_PER_VECTOR, MAX_BOUND, NO_CENTER_BOUND
from .distance import compute_squared_distance
from .group_bounds import (
    add_group_drift,
    compute_lower_bound,
    compute_upper_bound,
    round_down_distance,
    round_up_distance,
)
from .group_kernel import (
    compare_bounds,
    compute_dot_product,
    count_trailing_zeros,
    find_min_bound,
)
from .jit import jit_inline
from .screening import FLOAT32_ABSOLUTE_ERROR, find_nearest_candidate
from .state import SCALE, FitState
from .workspace import GroupWorkspace


@jit_inline
def compute_score(state: FitState, row_index: Any, center: Any) -> Any:
    """Return the score of `center` for one row, as `scan_tile` computes it."""
    row = state.quantized_rows[row_index]
    product = compute_dot_product(row, state.quantized_centers[center], len(row))
    return np.int32(product + state.center_biases[center])


@jit_inline
def relabel_row(
    state: FitState, workspace: GroupWorkspace, row_index: Any, conversion: Any
) -> None:
    """Find the row's nearest center, visiting the groups in the order of their lower bounds.

    The bounds of the visited groups are recomputed without the new label, and with the old one.
    """
    groups = state.groups
    stored_bounds = groups.lower_bounds[row_index]
    squared_norm = groups.squared_norms[row_index]
    previous_label = state.labels[row_index]
    label = previous_label
    upper_bound = MAX_BOUND
    visited_centers, visited_bounds = workspace.visited_centers, workspace.visited_bounds
    visited_centers[0] = previous_label
    scored_count = 0
    visited_count = 1
    while True:
        for i in range(scored_count, visited_count):
            center = np.uint32(visited_centers[i])
            score = compute_score(state, row_index, center)
            visited_bounds[i] = compute_lower_bound(score, squared_norm, conversion)
            if visited_bounds[i] < upper_bound:
                center_norm = state.center_norms[center]
                bound = compute_upper_bound(score, squared_norm, center_norm, conversion)
                label = visited_centers[i] if bound < upper_bound else label
                upper_bound = min(upper_bound, bound)
        scored_count = visited_count
        min_bound = find_min_bound(stored_bounds, groups.group_drift, len(stored_bounds))
        if min_bound > upper_bound:
            break
        group = 0
        while not compare_bounds(stored_bounds, groups.group_drift, group, min_bound):
            group += GROUPS_PER_VECTOR
        mask = compare_bounds(stored_bounds, groups.group_drift, group, min_bound)
        group += count_trailing_zeros(mask)
        stored_bounds[group] = NO_CENTER_BOUND  # This marks the group as visited.
        for i in range(groups.boundaries[group], groups.boundaries[group + 1]):
            visited_centers[visited_count] = groups.members[i]
            visited_count += groups.members[i] != previous_label
    candidate_count = 0
    for i in range(visited_count):
        workspace.candidates[candidate_count] = visited_centers[i]
        candidate_count += (visited_bounds[i] <= upper_bound) & (visited_centers[i] != label)
    if candidate_count:
        candidates = workspace.candidates[:candidate_count]
        row = state.X[row_index]
        squared = compute_squared_distance(row, state.centers[label])
        label, squared, second_squared = find_nearest_candidate(
            row, state.centers, candidates, label, squared
        )
        distance = math.sqrt(squared) * state.quantization[SCALE] + FLOAT32_ABSOLUTE_ERROR
        second_distance = math.sqrt(second_squared) * state.quantization[SCALE]
        second_bound = round_down_distance(second_distance - FLOAT32_ABSOLUTE_ERROR)
        # The tighter bounds of the candidates spare the row a recheck until a center moves.
        for i in range(visited_count):
            if visited_bounds[i] <= upper_bound:
                visited_bounds[i] = max(visited_bounds[i], second_bound)
        upper_bound = round_up_distance(distance)
    for i in range(visited_count):
        if visited_centers[i] != label:
            group = groups.group_indices[visited_centers[i]]
            stored_bound = add_group_drift(visited_bounds[i], groups.group_drift[group])
            stored_bounds[group] = min(stored_bounds[group], stored_bound)
    state.labels[row_index] = label
    groups.upper_bounds[row_index] = upper_bound - groups.center_drift[label]
