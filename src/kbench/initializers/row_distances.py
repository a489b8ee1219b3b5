"""Exact squared distances between rows of X, in float64 and without BLAS."""

import numpy as np

from kbench.contract import Array
from kbench.core.distances import compute_squared_distances, iter_row_blocks
from kbench.core.matrix import Matrix, compute_row_squared_norms, is_sparse
from kbench.core.threads import map_row_chunks

# Below this fraction of the squared norms, their difference from the product loses over four bits.
_CANCELLATION_THRESHOLD = 1 / 16
_BLOCK_SIZE = 1 << 16  # elements


class RowDistances:
    """Computes distances from a few rows of X, an array or a CSR matrix, to many."""

    def __init__(self, X: Matrix) -> None:
        self._X = X
        self._sparse_distances = _SparseRowDistances(X) if is_sparse(X) else None

    def compute_to_all(self, center_indices: Array, buffer: Array | None = None) -> Array:
        """Return the distances from the rows `center_indices` to every row, maybe in `buffer`."""
        if self._sparse_distances:
            return self._sparse_distances.compute_to_all(center_indices)
        X = self._X
        centers = X.take(center_indices, axis=0)
        if X.size <= 2 * _BLOCK_SIZE and len(X) * len(centers) <= 2 * _BLOCK_SIZE:
            return compute_squared_distances(centers, X)
        distances = np.empty((len(centers), len(X))) if buffer is None else buffer

        def compute_chunk(chunk: slice) -> None:
            rows = X[chunk]
            for block in iter_row_blocks(len(rows), max(centers.shape)):
                distances[:, chunk][:, block] = compute_squared_distances(centers, rows[block])

        map_row_chunks(compute_chunk, len(X), X.size * len(centers) // 2)
        return distances

    def compute_to_rows(self, center_index: int, row_indices: Array) -> Array:
        """Return the distances from the row `center_index` of a dense X to `row_indices`."""
        X = self._X
        center = X[center_index, None]
        element_count = len(row_indices) * X.shape[1]
        if element_count <= _BLOCK_SIZE:
            return compute_squared_distances(center, X.take(row_indices, axis=0)).ravel()
        distances = np.empty(len(row_indices))

        def compute_chunk(chunk: slice) -> None:
            chunk_indices = row_indices[chunk]
            for block in iter_row_blocks(len(chunk_indices), X.shape[1]):
                rows = X.take(chunk_indices[block], axis=0)
                distances[chunk][block] = compute_squared_distances(center, rows)

        map_row_chunks(compute_chunk, len(row_indices), element_count)
        return distances


class _SparseRowDistances:
    """Computes |x|² + |c|² - 2 x . c, and uses differences instead where these terms cancel."""

    def __init__(self, X: Matrix) -> None:
        self._X = X
        # A product with the transpose reads only the columns in which a center is nonzero.
        self._transpose = X.T.tocsr().astype(np.float64, copy=False)
        self._squared_norms = compute_row_squared_norms(X)

    def compute_to_all(self, center_indices: Array) -> Array:
        centers = self._X[center_indices].astype(np.float64)
        distances: Array = (centers @ self._transpose).toarray()
        distances *= -2
        for center_index, center_distances in zip(center_indices, distances, strict=True):
            norm_sums = self._squared_norms + self._squared_norms[center_index]
            center_distances += norm_sums
            inexact_indices = np.flatnonzero(center_distances < _CANCELLATION_THRESHOLD * norm_sums)
            center_size = self._X.indptr[center_index + 1] - self._X.indptr[center_index]
            for block in iter_row_blocks(len(inexact_indices), int(center_size) + 1):
                row_indices = inexact_indices[block]
                center_distances[row_indices] = self._sum_differences(center_index, row_indices)
        return distances

    def _sum_differences(self, center_index: int, row_indices: Array) -> Array:
        rows = self._X[row_indices].astype(np.float64)
        offsets = rows - self._X[np.full(len(row_indices), center_index)]
        return compute_row_squared_norms(offsets)
