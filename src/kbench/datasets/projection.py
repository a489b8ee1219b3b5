"""Projects a sample of a dataset to two dimensions, for scatter plots."""

from dataclasses import dataclass

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix, compute_column_means, is_sparse
from kbench.core.sampling import sample_row_indices
from kbench.datasets.base import Dataset

SAMPLE_ROW_COUNT = 2000


@dataclass(frozen=True)
class Projection2D:
    """An affine map from the space of `Dataset.X` to at most two plot axes.

    Attributes:
        row_indices: The sampled rows.
        origin: The point that maps to zero.
        basis: One column for each axis.
        axis_names: The label of each axis.
    """

    row_indices: Array
    origin: Array
    basis: Array
    axis_names: tuple[str, ...]

    def project(self, points: Matrix) -> Array:
        if is_sparse(points):
            return np.asarray(points @ self.basis - self.origin @ self.basis)
        return np.asarray((points - self.origin) @ self.basis)


def compute_projection(dataset: Dataset) -> Projection2D:
    """Return a projection onto the sample's first two principal components.

    A dataset with one or two features is mapped to its original units instead.
    """
    row_count, feature_count = dataset.X.shape
    row_indices = sample_row_indices(row_count, SAMPLE_ROW_COUNT)
    if feature_count <= 2:
        origin = dataset.scale_points(np.zeros(feature_count))
        scale = np.ones(feature_count) if dataset.scale is None else dataset.scale
        return Projection2D(row_indices, origin, np.diag(scale), dataset.features)

    sample = dataset.X[row_indices]
    origin = compute_column_means(sample)
    components = _compute_principal_axes(sample, origin, min(2, row_count))
    axis_names = ("PC 1", "PC 2")[: len(components)]
    return Projection2D(row_indices, origin, components.T, axis_names)


def _compute_principal_axes(sample: Matrix, mean: Array, axis_count: int) -> Array:
    from sklearn.utils.extmath import randomized_svd, svd_flip

    axes: Array
    if not is_sparse(sample):
        _, _, axes = randomized_svd(sample - mean, axis_count, random_state=0)
        return axes
    # Centering would make the sample dense, so it is applied to the rows' inner products.
    sample = sample.astype(np.float64)
    products = (sample @ sample.T).toarray()
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    row_weights, _, _ = randomized_svd(products, axis_count, random_state=0)
    axes = (sample.T @ row_weights).T - np.outer(row_weights.sum(axis=0), mean)
    _, _, axes = np.linalg.svd(axes, full_matrices=False)
    _, axes = svd_flip(sample @ axes.T - mean @ axes.T, axes)
    return axes
