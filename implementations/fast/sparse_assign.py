"""The assignment step on CSR rows, with Yinyang bounds (Ding et al., 2015).

A row that its bounds do not decide is screened in float32, then in float64, and then by exact
differences. Each stage decides only if the margin exceeds its error bound.
"""

import math
from typing import NamedTuple

import numpy as np

from kbench.contract import Array

from .jit import jit_fastmath, jit_inline, jit_kernel
from .sparse_product import BLOCK_WIDTHS, multiply_row_by_block
from .sparse_state import SparseRows, SparseState

TIED = -1  # The label of a row that only `resolve_ties` can assign.

_FLOAT32_EPS = float(np.finfo(np.float32).eps)
_FLOAT32_TINY = float(np.finfo(np.float32).tiny)


class SparseWorkspace(NamedTuple):
    """One thread's buffers: the products of a row with a block, and a lower bound by center."""

    products: Array
    min_distances: Array


def allocate_workspace(k: int) -> SparseWorkspace:
    return SparseWorkspace(np.empty(BLOCK_WIDTHS[-1], np.float32), np.empty(k))


def assign_rows(
    state: SparseState, workspace: SparseWorkspace, group_drift: Array, start: int, stop: int
) -> None:
    """Update the bounds and the labels of the rows from `start` to `stop`."""
    for row in range(start, stop):
        upper_bound = state.upper_bounds[row] + state.drift[state.labels[row]]
        state.upper_bounds[row] = upper_bound
        is_certain = True
        for group in range(len(group_drift)):
            state.lower_bounds[row, group] -= group_drift[group]
            is_certain &= upper_bound < state.lower_bounds[row, group]
        if not is_certain and not _screen_in_float32(state, workspace, row):
            state.upper_bounds[row] = np.inf
            for group in range(len(group_drift)):
                state.lower_bounds[row, group] = 0
            state.labels[row], _ = _screen_in_float64(state, workspace.min_distances, row)


def resolve_ties(
    state: SparseState, workspace: SparseWorkspace, sparse_centers: SparseRows, rows: Array
) -> None:
    """Label `rows` from exact distances. The lowest index wins a tie."""
    for row in rows:
        _, max_distance = _screen_in_float64(state, workspace.min_distances, row)
        best_distance = np.inf
        state.labels[row] = 0
        for center in range(len(state.centers)):
            if workspace.min_distances[center] <= max_distance:
                distance = _compute_exact_distance(state.X, row, sparse_centers, center)
                if distance < best_distance:
                    best_distance = distance
                    state.labels[row] = center


@jit_inline
def _screen_in_float32(state: SparseState, workspace: SparseWorkspace, row: int) -> bool:
    """Scan each group that may hold the nearest center. Return whether the label is certain."""
    entries = slice(state.X.indptr[row], state.X.indptr[row + 1])
    values = state.X.data[entries]
    columns = state.X.indices[entries]
    block_count, _, block_width = state.blocks.shape
    product_factor = -2 / state.scale**2
    # A sum of m products has an error of at most m u |x||c| (Higham 2002, section 3.1).
    relative_error = state.relative_error + (len(values) + 8) * _FLOAT32_EPS
    underflow_error = -product_factor * (len(values) + 1) * _FLOAT32_TINY
    row_norm = state.row_norms[row]
    min_row_term = row_norm * (1 - relative_error) - underflow_error
    lower_bounds = state.lower_bounds[row]
    group_count = len(lower_bounds)
    best_center = -1
    best_group = -1
    best_distance = np.inf  # Like the other distances here, it is a squared lower bound.
    upper_bound = np.inf
    first_group = state.center_groups[state.labels[row]]
    for offset in range(group_count):
        group = first_group + offset
        group -= group_count if group >= group_count else 0
        if upper_bound < lower_bounds[group]:
            continue
        nearest_center = -1
        nearest_distance = np.inf
        second_distance = np.inf
        first_block = group * state.group_blocks
        for block_index in range(first_block, min(first_block + state.group_blocks, block_count)):
            block = state.blocks[block_index]
            block_start = block_index * block_width
            multiply_row_by_block(values, columns, state.scale, block, workspace.products)
            norms = state.center_norms[block_start:]
            for lane in range(min(block_width, len(norms))):
                distance = min_row_term + norms[lane] * (1 - relative_error)
                distance += product_factor * workspace.products[lane]
                second_distance = min(second_distance, max(distance, nearest_distance))
                nearest_center = (
                    block_start + lane if distance < nearest_distance else nearest_center
                )
                nearest_distance = min(nearest_distance, distance)
        if nearest_distance < best_distance:
            if best_group >= 0:
                lower_bounds[best_group] = math.sqrt(max(best_distance, 0.0))
            best_center = nearest_center
            best_group = group
            best_distance = nearest_distance
            error = relative_error * (row_norm + state.center_norms[best_center]) + underflow_error
            upper_bound = math.sqrt(best_distance + 2 * error)
            lower_bounds[group] = math.sqrt(max(second_distance, 0.0))
        else:
            lower_bounds[group] = math.sqrt(max(nearest_distance, 0.0))
    state.labels[row] = best_center
    state.upper_bounds[row] = upper_bound
    is_certain = True
    for group in range(group_count):
        is_certain &= upper_bound < lower_bounds[group]
    return is_certain


@jit_kernel
def _screen_in_float64(state: SparseState, min_distances: Array, row: int) -> tuple[int, float]:
    """Return the label or `TIED`, and an upper bound on the lowest squared distance."""
    entries = slice(state.X.indptr[row], state.X.indptr[row + 1])
    values = state.X.data[entries]
    columns = state.X.indices[entries]
    max_distance = np.inf
    for center in range(len(state.centers)):
        norm_sum = state.row_norms[row] + state.center_norms[center]
        distance = norm_sum - 2 * _compute_product(values, columns, state.centers[center])
        min_distances[center] = distance - state.relative_error * norm_sum
        max_distance = min(max_distance, distance + state.relative_error * norm_sum)
    label = TIED
    candidate_count = 0
    for center in range(len(state.centers)):
        if min_distances[center] <= max_distance:
            label = center
            candidate_count += 1
    return (label if candidate_count == 1 else TIED), max_distance


@jit_fastmath
def _compute_product(values: Array, columns: Array, center: Array) -> float:
    total = 0.0
    for entry in range(len(values)):
        total += values[entry] * center[np.uintp(columns[entry])]
    return total


@jit_inline
def _compute_exact_distance(X: SparseRows, row: int, centers: SparseRows, center: int) -> float:
    """Sum the squared differences in column order, which gives the bits of the dense sum."""
    total = 0.0
    center_entry = np.intp(centers.indptr[center])
    center_stop = centers.indptr[center + 1]
    for entry in range(X.indptr[row], X.indptr[row + 1]):
        column = X.indices[entry]
        while center_entry < center_stop and centers.indices[center_entry] < column:
            total += centers.data[center_entry] ** 2
            center_entry += 1
        difference = np.float64(X.data[entry])
        if center_entry < center_stop and centers.indices[center_entry] == column:
            difference -= centers.data[center_entry]
            center_entry += 1
        total += difference**2
    for entry in range(center_entry, center_stop):
        total += centers.data[entry] ** 2
    return float(total)
