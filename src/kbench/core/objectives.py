"""The objectives of the setting `distance`: squared Euclidean distance, and 1 - cos.

For vectors of unit length, 1 - cos(x, c) = |x - c|^2 / 2. So both use the same evaluator.
"""

from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import numpy as np

from kbench.contract import Array
from kbench.core.assignment import assign_labels, compute_assigned_distances, compute_inertia
from kbench.core.distances import compute_squared_distances, iter_row_blocks
from kbench.core.matrix import (
    Matrix,
    build_csr,
    compute_row_squared_norms,
    get_component_arrays,
    is_sparse,
    iter_sparse_row_blocks,
)
from kbench.errors import InputError

Distance: TypeAlias = Literal["euclidean", "cosine"]
DISTANCES: tuple[str, ...] = get_args(Distance)

# A row whose length is within this many `eps` of 1 is left as it is.
_UNIT_LENGTH_TOLERANCE = 4
# The squared distance between unit vectors with cos = 0.
_ORTHOGONAL_DISTANCE = 2


def prepare_rows(
    X: Matrix, distance: str, row_numbers: Array | None = None, in_place: bool = False
) -> Matrix:
    """Return the finite X as backends get it. It is copied only if some row must change.

    Args:
        distance: Under ``cosine``, each row is divided by its length.
        row_numbers: The numbers of the rows in their source. The default is their indices.
        in_place: Whether to overwrite X, if it is writable.

    Raises:
        InputError: Under ``cosine``, a row has the length zero.
    """
    if distance != "cosine":
        return X
    lengths = _compute_row_lengths(X, row_numbers)
    lengths[np.abs(lengths - 1) <= _UNIT_LENGTH_TOLERANCE * np.finfo(X.dtype).eps] = 1
    if (lengths == 1).all():
        return X
    in_place = in_place and get_component_arrays(X)[0].flags.writeable
    if not is_sparse(X):
        return np.divide(X, lengths[:, None], out=X if in_place else np.empty_like(X))
    if not in_place:
        X = build_csr(X.data.copy(), X.indices, X.indptr, X.shape)
    for block, rows in iter_sparse_row_blocks(X):
        rows.data /= np.repeat(lengths[block], np.diff(rows.indptr))
    return X


def prepare_centers(centers: Array, distance: str) -> Array:
    """Return float64 `centers`. Under ``cosine`` each has unit length, unless it is all zeros."""
    centers = np.asarray(centers, dtype=np.float64)
    if distance != "cosine":
        return centers
    # Scaled first, so that no square overflows or underflows.
    magnitudes = np.maximum(centers.max(axis=1), -centers.min(axis=1))
    unit_centers: Array = centers / np.where(magnitudes > 0, magnitudes, 1)[:, None]
    lengths = np.sqrt(compute_row_squared_norms(unit_centers))
    unit_centers /= np.maximum(lengths, 1)[:, None]
    return unit_centers


def score_centers(
    X: Matrix,
    centers: Array,
    distance: str,
    weights: Array | None = None,
    assign_nearest: Callable[[Matrix, Array], Array] = assign_labels,
) -> tuple[Array, float]:
    """Return each row's nearest center and the inertia, for an X from `prepare_rows`."""
    centers = prepare_centers(centers, distance)
    labels = label_rows(X, centers, distance, assign_nearest)
    return labels, compute_objective(X, centers, labels, distance, weights)


def label_rows(
    X: Matrix,
    centers: Array,
    distance: str,
    assign_nearest: Callable[[Matrix, Array], Array] = assign_labels,
) -> Array:
    """Return each prepared row's nearest prepared center. A center of zeros has cos = 0."""
    if distance != "cosine" or centers.any(axis=1).all():
        return assign_nearest(X, centers)
    is_unit = centers.any(axis=1)
    labels = np.full(X.shape[0], is_unit.argmin())
    if is_unit.any():
        unit_labels = np.flatnonzero(is_unit)[assign_nearest(X, centers[is_unit])]
        is_nearer = compute_assigned_distances(X, centers, unit_labels) <= _ORTHOGONAL_DISTANCE
        labels[is_nearer] = unit_labels[is_nearer]
    return labels


def compute_objective(
    X: Matrix, centers: Array, labels: Array, distance: str, weights: Array | None = None
) -> float:
    """Return the inertia of prepared rows that `labels` assigns to prepared centers."""
    if distance != "cosine":
        return compute_inertia(X, centers, labels, weights)
    costs = compute_assigned_distances(X, centers, labels)
    costs[np.count_nonzero(centers, axis=1)[labels] == 0] = _ORTHOGONAL_DISTANCE
    if weights is not None:
        costs *= weights
    return float(costs.sum()) / 2


def convert_euclidean_distances(distances: Array, centers: Array, distance: str) -> None:
    """Convert Euclidean distances to prepared `centers`, in place, to those of `distance`."""
    if distance == "cosine":
        np.square(distances, out=distances)
        distances[:, ~centers.any(axis=1)] = _ORTHOGONAL_DISTANCE
        distances /= 2


def _compute_row_lengths(X: Matrix, row_numbers: Array | None) -> Array:
    if is_sparse(X):
        squared_lengths = compute_row_squared_norms(X)
    else:
        # Summed in column order, so that a dense row and a sparse row get the same bits.
        origin = np.zeros((1, X.shape[1]))
        blocks = [compute_squared_distances(X[rows], origin) for rows in iter_row_blocks(*X.shape)]
        squared_lengths = np.concatenate(blocks).ravel()
    zero_indices = np.flatnonzero(squared_lengths < np.finfo(np.float64).tiny)
    if len(zero_indices):
        row = zero_indices[0] if row_numbers is None else row_numbers[zero_indices[0]]
        raise InputError(
            f"Row {row} (from 0) is all zeros, so it has no direction for distance=cosine. "
            f"Remove such rows ({len(zero_indices):,} in all), or use distance=euclidean."
        )
    lengths: Array = np.sqrt(squared_lengths)
    return lengths
