"""Quantization of the rows and centers to int16, whose squared distances are exact in int32.

A region is a ball around an origin. Apart from rounding, no quantized distance exceeds the true
one, and within a region the two are equal. A row outside its region is flagged, and its distances
are computed in float64. A center outside is projected onto the surface, which can only reduce its
distance to the rows inside.

Several regions are translated to a common origin, and two more coordinates separate them on a
circle. The quantized range is then 8 region radii wide, and the true distance from a row to the
centers of another region is at least that large.
"""

import math

import numpy as np

from kbench.contract import Array

from .distance import compute_squared_distance, subtract_strictly
from .jit import jit_fastmath, jit_inline, jit_kernel
from .quantization_regions import MAX_REGION_COUNT
from .state import CENTER_GAIN, MAX_CENTER_NORM, REGION_RADIUS, SCALE, FitState

_MAX_NORM = 32767  # of a quantized point, so that half a squared distance is below 2**31
OUTLIER_SQUARED_NORM = _MAX_NORM * _MAX_NORM  # flags a row that is outside its region
_MAX_CENTER_GAIN = 1024
# Adjacent points are 2.9 region radii apart, and a region around each fits the quantized range.
_REGION_ANGLES = np.arange(MAX_REGION_COUNT) * 2 * math.pi / MAX_REGION_COUNT
_REGION_COORDINATES = 0.96 * np.stack([np.cos(_REGION_ANGLES), np.sin(_REGION_ANGLES)], axis=1)


@jit_inline
def get_quantized_radius(state: FitState) -> float:
    """Return the radius of a region, in quantized units."""
    return _get_usable_range(state) if len(state.origins) == 1 else _get_usable_range(state) / 4


@jit_inline
def _get_usable_range(state: FitState) -> float:
    """Return the largest norm that cannot exceed _MAX_NORM after rounding."""
    return _MAX_NORM - 2 - 2 * compute_quantization_error(state.X.shape[1])


@jit_inline
def compute_quantization_error(d: int) -> float:
    """Return an upper bound on how far rounding moves a point: half a unit cube's diagonal."""
    return math.sqrt(d) / 2 + 0.01


@jit_inline
def _find_nearest_region(origins: Array, point: Array) -> int:
    nearest_region = 0
    min_distance = math.inf
    if len(origins) > 1:
        for region in range(len(origins)):
            distance = compute_squared_distance(point, origins[region])
            if distance < min_distance:
                nearest_region = region
                min_distance = distance
    return nearest_region


@jit_inline
def _set_region_coordinates(state: FitState, point: Array, region: int, sign: int) -> int:
    """Write the coordinates of `region` after those of `point`, and return their squared norm."""
    if len(state.origins) == 1:
        return 0
    x = _REGION_COORDINATES[region, 0] * _get_usable_range(state)
    y = _REGION_COORDINATES[region, 1] * _get_usable_range(state)
    width = state.quantized_rows.shape[1]
    point[width - 2] = sign * int(x)
    point[width - 1] = sign * int(y)
    return int(x) ** 2 + int(y) ** 2


@jit_fastmath
def quantize_rows(state: FitState, chunk: int, start: int, stop: int) -> None:
    """Quantize the rows in `range(start, stop)`, and add them to the moments of `chunk`."""
    d = state.X.shape[1]
    scale = state.quantization[SCALE]
    moments = state.moments[chunk]
    squared_radius = state.quantization[REGION_RADIUS] ** 2
    sum_of_squares = 0.0
    for i in range(start, stop):
        row = state.X[np.uint64(i)]
        quantized_row = state.quantized_rows[np.uint64(i)]
        region = _find_nearest_region(state.origins, row)
        origin = state.origins[np.uint64(region)]
        squared_norm = 0.0
        quantized_row[(d - 1) | 1] = 0  # the padding for an odd d
        for j in range(d):
            offset = subtract_strictly(row[j], origin[j])
            squared_norm += offset * offset
            moments[j] += offset
            quantized_row[j] = np.int32(np.rint(offset * scale))
        sum_of_squares += squared_norm
        _set_region_coordinates(state, quantized_row, region, 1)
        if not squared_norm <= squared_radius:
            for j in range(len(quantized_row)):
                quantized_row[j] = 0
            quantized_row[0] = _MAX_NORM
    moments[d] += sum_of_squares


@jit_kernel
def quantize_centers(state: FitState) -> None:
    """Quantize the centers that moved. If all are near a single origin, a gain adds precision."""
    k, d = state.centers.shape
    scale = state.quantization[SCALE]
    max_norm = 0.0
    for cluster in range(k):
        if state.drift[cluster] or not state.quantization[CENTER_GAIN]:
            center = state.centers[cluster]
            origin = state.origins[_find_nearest_region(state.origins, center)]
            distance = math.sqrt(compute_squared_distance(center, origin))
            state.center_norms[cluster] = distance * scale
        max_norm = max(max_norm, state.center_norms[cluster])
    gain = 1.0
    while (
        len(state.origins) == 1
        and gain < _MAX_CENTER_GAIN
        and 2 * gain * max_norm <= get_quantized_radius(state)
    ):
        gain *= 2
    for cluster in range(k):
        if state.drift[cluster] or gain != state.quantization[CENTER_GAIN]:
            center = state.centers[cluster]
            quantized_center = state.quantized_centers[cluster]
            region = _find_nearest_region(state.origins, center)
            origin = state.origins[region]
            factor = scale * min(gain, get_quantized_radius(state) / state.center_norms[cluster])
            squared_norm = _set_region_coordinates(state, quantized_center, region, -1)
            for j in range(d):
                quantized_center[j] = np.int32(np.rint((origin[j] - center[j]) * factor))
                squared_norm += quantized_center[j] * quantized_center[j]
            state.center_biases[cluster] = squared_norm / (2 * gain)
    state.quantization[CENTER_GAIN] = gain
    state.quantization[MAX_CENTER_NORM] = max_norm


def compute_mean_variance(chunk_moments: Array, n: int, d: int) -> float:
    """Return the mean variance of the features, from `FitState.moments` of a single region."""
    sums = np.add.reduce(chunk_moments)
    mean_norm = math.hypot(*sums[:d].tolist()) / n
    total_variance = float(sums[d]) / n - mean_norm * mean_norm
    return max(0.0, total_variance / d)
