"""From a tile's scores to each row's nearest center, with a lower bound on its margin."""

import math

import numpy as np

from kbench.contract import Array

from .bounds import convert_to_fixed_point
from .distance import compute_sequential_distance, compute_squared_distance
from .distance_kernel import MAX_SCORE
from .jit import jit_inline, jit_kernel
from .quantization import OUTLIER_SQUARED_NORM, compute_quantization_error, get_quantized_radius
from .simd import LANES
from .state import CENTER_GAIN, MAX_CENTER_NORM, SCALE, FitState
from .workspace import ThreadWorkspace

_FLOAT64_RELATIVE_ERROR = 1e-9  # exceeds that of a sum of millions of squares
FLOAT32_ABSOLUTE_ERROR = 0.1  # exceeds that of the arithmetic on distances below 2**16
_QUANTIZED_NORM_BOUND = 2**15
# A center beyond this many region radii may be in another region, so its distance is too low.
REGION_LIMIT_RADII = 2.5


@jit_inline
def compute_margins(state: FitState, workspace: ThreadWorkspace) -> None:
    """Set each lane's margin and required radius from its scores, or to 0 if it is ambiguous.

    Quantization moved each center by at most error / gain. It moved the row x by at most error,
    which changes its margin between centers a and b by at most error times
    2 |a - b| / (|x - a| + |x - b|) (Dunkl and Williams, 1964), and never by more than 2 error.
    """
    score_unit = 2 / state.quantization[CENTER_GAIN]
    error = np.float32(compute_quantization_error(state.X.shape[1]))
    center_error = np.float32(error * score_unit + FLOAT32_ABSOLUTE_ERROR)
    region_limit = np.float32(REGION_LIMIT_RADII * get_quantized_radius(state))
    max_center_norm = np.float32(
        min(state.quantization[MAX_CENTER_NORM] + error, _QUANTIZED_NORM_BOUND)
        if len(state.origins) == 1
        else _QUANTIZED_NORM_BOUND
    )
    for lane in range(LANES):
        squared_norm = workspace.squared_norms[lane]
        best_score = workspace.best_scores[lane] + 1.0  # The bias was rounded down by less than 1.
        best_distance = np.sqrt(np.float32(best_score * score_unit + squared_norm))
        second_score = workspace.second_scores[lane]
        second_distance = np.sqrt(np.float32(second_score * score_unit + squared_norm))
        min_distance = best_distance - error - np.float32(2)
        slope = np.float32(2) * max_center_norm / max(min_distance, max_center_norm)
        is_in_region = (squared_norm < OUTLIER_SQUARED_NORM) & (best_distance < region_limit)
        margin = np.float32(0)
        if is_in_region:
            margin = second_distance - best_distance - center_error - error * slope
        workspace.margins[lane] = convert_to_fixed_point(margin)
        required_radius = np.float32(0)
        if margin > 0:
            required_radius = best_distance + second_distance + np.float32(4) * error
        workspace.required_radii[lane] = required_radius
    # The distance to a center that was projected onto its region is underestimated too.
    if state.quantization[MAX_CENTER_NORM] > get_quantized_radius(state):
        for lane in range(LANES):
            if state.center_norms[workspace.best_centers[lane]] > get_quantized_radius(state):
                workspace.margins[lane] = 0


@jit_kernel
def recheck_row(
    row: Array,
    centers: Array,
    quantization: Array,
    scores: Array,
    candidates: Array,
    squared_norm: int,
    estimated_label: int,
) -> tuple[int, float, float]:
    """Find the nearest center in float64, among those that `scores` does not exclude.

    Returns its index (the lowest in a tie), an upper bound on its distance, and a lower bound on
    the distance of every other center. The distances are in quantized units.
    """
    scale = quantization[SCALE]
    error = 2 * compute_quantization_error(len(row))
    best_squared = compute_squared_distance(row, centers[estimated_label])
    # A center that is not a candidate is at least this far from the row.
    exclusion_distance = math.sqrt(best_squared) * scale + error / 2
    max_squared_distance = (exclusion_distance + error) ** 2
    score_limit = (max_squared_distance - squared_norm) * quantization[CENTER_GAIN] / 2 + 1
    if squared_norm == OUTLIER_SQUARED_NORM or not score_limit < MAX_SCORE:
        exclusion_distance = math.inf
        score_limit = MAX_SCORE
    candidate_count = 0
    score_threshold = np.int32(score_limit)
    for center in range(len(centers)):
        candidates[np.uint64(candidate_count)] = center
        candidate_count += (scores[center * LANES] <= score_threshold) & (center != estimated_label)
    label, best_squared, second_squared = find_nearest_candidate(
        row, centers, candidates[:candidate_count], estimated_label, best_squared
    )
    second_distance = min(math.sqrt(second_squared) * scale, exclusion_distance)
    upper_bound = math.sqrt(best_squared) * scale * (1 + _FLOAT64_RELATIVE_ERROR)
    lower_bound = second_distance * (1 - _FLOAT64_RELATIVE_ERROR)
    return label, upper_bound, lower_bound


@jit_kernel
def find_nearest_candidate(
    row: Array, centers: Array, candidates: Array, estimated_label: int, best_squared: float
) -> tuple[int, float, float]:
    """Compare `candidates` in float64 with `estimated_label`, whose distance is `best_squared`.

    Returns the nearest center (the lowest index in a tie) and the two lowest squared distances.
    """
    second_squared = math.inf
    label = estimated_label
    for i in range(len(candidates)):
        squared = compute_squared_distance(row, centers[np.uint32(candidates[i])])
        label = candidates[i] if squared < best_squared else label
        best_squared, second_squared = (
            min(best_squared, squared),
            min(second_squared, max(best_squared, squared)),
        )
    # A near-tie depends on the order of summation, so it is resolved in the reference order.
    if not second_squared > best_squared * (1 + _FLOAT64_RELATIVE_ERROR):
        label = estimated_label
        second_squared = compute_sequential_distance(row, centers[estimated_label])
        for center in candidates:
            squared = compute_sequential_distance(row, centers[center])
            if squared < second_squared or (squared == second_squared and center < label):
                label = center
                second_squared = squared
    return label, best_squared, second_squared
