"""The choice of quantization regions: one, or several if the rows form distant groups.

They are chosen from a sample of the rows. They affect the speed, and never the result.
"""

import math

from kbench.contract import Array

from .distance import compute_squared_distance
from .jit import jit_inline, jit_kernel

MAX_REGION_COUNT = 8
# Several regions have 1.25 times the radius that covers the sample, and their origins are 24 such
# covering radii, or 19 region radii, apart. quantization.py requires 18 region radii.
_RADIUS_FACTOR = 1.25
_MIN_SEPARATION = 24
_OUTLIER_RATIO = 36  # an outlier's squared norm over the mean squared norm
_MAX_TRIMMING_PASSES = 3
_INVERSE_GOLDEN_RATIO = 0.6180339887498949


def find_quantization_regions(X: Array, origins: Array, scratch_buffer: Array) -> tuple[int, float]:
    """Fill the first rows of `origins`, and return the number of regions and their radius.

    `scratch_buffer` holds zeros: one for each feature, then one for each row of the sample.
    """
    d = X.shape[1]
    region_count, covering_radius = 1, 0.0
    if len(origins) > 1:
        region_count, covering_radius = _find_distant_groups(X, origins, scratch_buffer[d:])
    sample_size = len(scratch_buffer) - d
    sample_radius = _compute_trimmed_ball(X, sample_size, origins[0], scratch_buffer)
    # The factor allows for the rows that were not sampled. Norms vary less in more dimensions.
    radius = sample_radius * (1.15 + 2 / math.sqrt(d))
    # If a single region is about as precise, the other groups are only outliers.
    if region_count > 1 and 4 * _RADIUS_FACTOR * covering_radius < radius:
        for j in range(d):
            origins[0, j] = X[0, j]
        return region_count, _RADIUS_FACTOR * covering_radius
    return 1, radius if 1e-100 < radius < 1e100 else 1.0


@jit_kernel
def _find_distant_groups(X: Array, origins: Array, min_distances: Array) -> tuple[int, float]:
    """Fill `origins` by farthest-first traversal of the sample, from row 0.

    Returns the last number of origins at which the covering radius fell by the factor
    _MIN_SEPARATION, and that radius. If it never did, returns 1 and 0.
    """
    group_count, covering_radius = 1, 0.0
    farthest_row = X[0]
    previous_max_distance = 0.0
    for group in range(len(origins)):
        for j in range(len(farthest_row)):
            origins[group, j] = farthest_row[j]
        max_distance = 0.0
        for i in range(len(min_distances)):
            row = X[_get_sample_index(i, len(X))]
            distance = compute_squared_distance(row, origins[group])
            min_distances[i] = min(min_distances[i], distance) if group else distance
            if min_distances[i] > max_distance:
                farthest_row = row
                max_distance = min_distances[i]
        if 1e-200 < max_distance * _MIN_SEPARATION**2 < previous_max_distance < 1e200:
            group_count = group + 1
            covering_radius = math.sqrt(max_distance)
        previous_max_distance = max_distance
    return group_count, covering_radius


@jit_kernel
def _compute_trimmed_ball(X: Array, sample_size: int, origin: Array, row_sum: Array) -> float:
    """Set `origin` to the mean of the sample's inliers, and return their radius.

    `row_sum` is scratch memory that holds zeros.
    """
    threshold = math.inf
    max_distance = math.inf
    for _ in range(_MAX_TRIMMING_PASSES):
        inlier_count = 0
        for i in range(sample_size):
            row = X[_get_sample_index(i, len(X))]
            if threshold == math.inf or compute_squared_distance(row, origin) <= threshold:
                inlier_count += 1
                for j in range(len(row)):
                    row_sum[j] += row[j]
        for j in range(len(origin)):
            origin[j] = row_sum[j] / inlier_count
            row_sum[j] = 0.0
        total_distance = 0.0
        max_distance = 0.0
        for i in range(sample_size):
            distance = compute_squared_distance(X[_get_sample_index(i, len(X))], origin)
            if distance <= threshold:
                total_distance += distance
                max_distance = max(max_distance, distance)
        threshold = _OUTLIER_RATIO * total_distance / inlier_count
        if max_distance <= threshold:
            break
    return math.sqrt(max_distance)


@jit_inline
def _get_sample_index(i: int, n: int) -> int:
    """Return element `i` of a golden-ratio sequence of rows, which aliases with no period of X."""
    return int(i * _INVERSE_GOLDEN_RATIO % 1 * n)
