"""The candidates of a row: its own cluster, then the clusters with the next nearest centers."""

import numpy as np

from kbench.contract import Array

from ..fast.distance_kernel import MAX_SCORE, scan_tile
from ..fast.simd import LANES, broadcast_scalar, load_vector, select_if_less, store_vector
from ..fast.state import FitState
from ..fast.workspace import partition_buffer
from ..lloyd_common import compute_squared_norms, iter_row_blocks
from .rows import Rows, compute_row_distance


def scan_dense_candidates(
    rows: Rows, state: FitState, scratch_buffer: Array, row_indices: Array, candidates: Array
) -> None:
    """Fill `candidates` from the quantized scores. `row_indices` is scratch for 2 * LANES rows."""
    row_count, candidate_count = candidates.shape
    k = len(state.centers)
    workspace = partition_buffer(scratch_buffer, k)
    for start in range(0, row_count, LANES):
        for lane in range(2 * LANES):
            row_indices[lane] = min(start + lane, row_count - 1)
        scan_tile(state, workspace, row_indices)
        lane_count = min(LANES, row_count - start)
        for lane in range(lane_count):
            candidates[start + lane, 0] = state.labels[start + lane]
        for rank in range(1, candidate_count):
            for lane in range(lane_count):
                workspace.scores[candidates[start + lane, rank - 1] * LANES + lane] = MAX_SCORE
            best_scores = broadcast_scalar(MAX_SCORE)
            best_centers = broadcast_scalar(0)
            for center in range(k):
                scores = load_vector(workspace.scores, center * LANES)
                indices = broadcast_scalar(center)
                best_centers = select_if_less(scores, best_scores, indices, best_centers)
                best_scores = select_if_less(scores, best_scores, scores, best_scores)
            store_vector(workspace.best_centers, 0, best_centers)
            for lane in range(lane_count):
                candidates[start + lane, rank] = workspace.best_centers[lane]


def scan_sparse_candidates(X: Array, centers: Array, labels: Array, candidates: Array) -> None:
    """Fill `candidates` for the CSR matrix X."""
    transposed_centers = np.ascontiguousarray(centers.T)
    biases = compute_squared_norms(centers) / 2
    candidates[:, 0] = labels
    for block in iter_row_blocks(X.shape[0], len(centers)):
        scores = biases - X[block] @ transposed_centers
        for rank in range(1, candidates.shape[1]):
            scores[np.arange(len(scores)), candidates[block, rank - 1]] = np.inf
            candidates[block, rank] = scores.argmin(axis=1)


def sum_cluster_errors(
    rows: Rows,
    centers: Array,
    squared_norms: Array,
    labels: Array,
    errors: Array,
    farthest_rows: Array,
    max_errors: Array,
) -> None:
    """Add each row's weighted squared distance to its center to `errors[label]`.

    `farthest_rows` receives the row that adds the most, and `max_errors` what it adds.
    """
    for row in range(len(labels)):
        label = np.uint32(labels[row])
        center = centers[label]
        distance = compute_row_distance(rows.values, rows, row, center, 1.0, squared_norms[label])
        error = rows.weights[row] * distance
        errors[label] += error
        if error > max_errors[label]:
            max_errors[label] = error
            farthest_rows[label] = row


def sum_cluster_utilities(
    rows: Rows, centers: Array, squared_norms: Array, candidates: Array, utilities: Array
) -> None:
    """Add to `utilities` by how much the inertia would rise without each center."""
    for row in range(len(candidates)):
        label = candidates[row, 0]
        other = candidates[row, 1]
        gap = compute_row_distance(
            rows.values, rows, row, centers[other], 1.0, squared_norms[other]
        ) - compute_row_distance(rows.values, rows, row, centers[label], 1.0, squared_norms[label])
        utilities[label] += rows.weights[row] * gap
