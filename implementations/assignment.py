"""The assignment step in NumPy: each row's nearest center, by blockwise matrix products."""

import numpy as np

from kbench.contract import Array

from .lloyd_common import compute_origin, compute_squared_norms, iter_row_blocks

try:  # Imported at first use, it would be part of a timed fit.
    from scipy.spatial.distance import cdist
except ModuleNotFoundError:  # An interpreter that a backend's file names may have NumPy alone.
    cdist = None


class LabelAssigner:
    """Preprocesses X once for many assignment steps.

    Centers are ranked by |c|^2 - 2 x.c on centered data, in the dtype of X. If a row's two best
    scores differ by less than the rounding error, its distances are recomputed from float64
    differences, so the labels are exact at any offset. Ties go to the lowest index.
    """

    def __init__(self, X: Array) -> None:
        n, d = X.shape
        self._X = X
        self._origin = compute_origin(X)
        # The column of ones adds |c|^2 inside the product.
        self._augmented_rows = np.empty((n, d + 1), dtype=X.dtype)
        self._augmented_rows[:, d] = 1
        centered = np.subtract(X, self._origin, out=self._augmented_rows[:, :d])
        # The error of a dot product of d terms is at most d u |x||c| (Higham 2002, section 3.1).
        # The nearest center has |c| <= 2|x| + |c'| for any center c', which gives this bound.
        self._relative_error = 8 * (d + 4) * float(np.finfo(X.dtype).eps)
        with np.errstate(over="ignore"):
            self._row_errors = self._relative_error * compute_squared_norms(centered)
        self._row_errors += np.finfo(X.dtype).tiny

    def assign_labels(self, centers: Array, previous_labels: Array | None = None) -> Array:
        """Return a new array of labels. Verifying `previous_labels` is faster than an argmin."""
        n, k = len(self._X), len(centers)
        centered = centers - self._origin
        squared_norms = compute_squared_norms(centered)
        labels = np.empty(n, dtype=np.intp) if previous_labels is None else previous_labels.copy()
        rows = self._augmented_rows
        # Overflow gives inf or NaN scores, which count as ambiguous and take the exact path.
        with np.errstate(over="ignore", invalid="ignore"):
            coefficients = np.empty((k, rows.shape[1]), dtype=rows.dtype)
            coefficients[:, :-1] = -2 * centered
            coefficients[:, -1] = squared_norms
            center_error = self._relative_error * float(squared_norms.min())
            for block in iter_row_blocks(n, k):
                scores = coefficients @ rows[block].T
                error_bounds = self._row_errors[block] + center_error
                block_labels = labels[block]
                if previous_labels is None:
                    block_labels[:] = scores.argmin(axis=0)
                ambiguous = _find_ambiguous_indices(scores, block_labels, error_bounds)
                if previous_labels is not None and len(ambiguous):
                    scores = scores.take(ambiguous, axis=1)
                    new_labels = scores.argmin(axis=0)
                    block_labels[ambiguous] = new_labels
                    remaining = _find_ambiguous_indices(scores, new_labels, error_bounds[ambiguous])
                    ambiguous = ambiguous[remaining]
                if len(ambiguous):
                    block_labels[ambiguous] = _find_nearest_centers(
                        self._X[block][ambiguous], centers
                    )
        return labels


def _find_ambiguous_indices(scores: Array, labels: Array, error_bounds: Array) -> Array:
    """Return the columns of `scores` whose label is not the lowest by more than the error bound."""
    flat_scores = scores.reshape(-1)
    column_count = scores.shape[1]
    flat_indices = labels * column_count + np.arange(column_count)
    label_scores = flat_scores.take(flat_indices)
    flat_scores[flat_indices] = np.inf
    margins = scores.min(axis=0) - label_scores
    flat_scores[flat_indices] = label_scores
    return np.flatnonzero(~(margins > error_bounds))


def _find_nearest_centers(rows: Array, centers: Array) -> Array:
    if cdist is None:
        differences = (centers - row for row in rows.astype(np.float64))
        return np.array([np.square(difference).sum(axis=1).argmin() for difference in differences])
    labels: Array = cdist(rows, centers, "sqeuclidean").argmin(axis=1)
    return labels
