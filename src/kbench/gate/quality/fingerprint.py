"""Identifies datasets in a way that is stable across machines."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from kbench.contract import Array
from kbench.core.matrix import Matrix, compute_row_squared_norms, is_sparse
from kbench.datasets.base import Dataset
from kbench.storage.stored_model import StoredModel
from kbench.utils.hashing import compute_hash

# The largest rounding error of the points, relative to their Frobenius norm.
_RELATIVE_ROUNDING_ERRORS = {"float32": 2.5e-7, "float64": 1e-12}
_CHECKSUM_COUNT = 3


class Fingerprint(StoredModel):
    """Identifies a dataset. A hash would depend on the last bits, which differ between machines.

    Attributes:
        labels_hash: A hash of the true classes.
        checksums: Sums of all values, with fixed random weights. Edits and reordering change them.
        checksum_tolerance: The largest change of a checksum that rounding can cause.
    """

    shape: tuple[int, ...]
    dtype: str
    labels_hash: Annotated[str, Field(alias="labels")]
    checksums: Annotated[
        tuple[float, ...],
        Field(alias="sums", min_length=_CHECKSUM_COUNT, max_length=_CHECKSUM_COUNT),
    ]
    checksum_tolerance: Annotated[float, Field(alias="blur")]

    def matches(self, other: "Fingerprint") -> bool:
        return (
            self.shape == other.shape
            and self.dtype == other.dtype
            and self.labels_hash == other.labels_hash
            and np.allclose(self.checksums, other.checksums, rtol=0, atol=self.checksum_tolerance)
        )


def compute_fingerprint(dataset: Dataset) -> Fingerprint:
    X = dataset.X
    norm = np.sqrt(compute_row_squared_norms(X).sum())
    tolerance = _RELATIVE_ROUNDING_ERRORS[X.dtype.name] * norm
    # Checksums are rounded well within the tolerance, so `--update` seldom changes the file.
    decimal_count = 1 - math.floor(math.log10(tolerance or 1))
    rng = np.random.Generator(np.random.PCG64(0))
    checksums = []
    for _ in range(_CHECKSUM_COUNT):
        row_weights = 2 * rng.random(X.shape[0]) - 1
        column_weights = 2 * rng.random((X.shape[1],)) - 1
        checksum = _multiply_by_vector(X, column_weights) @ row_weights
        checksums.append(round(float(checksum), decimal_count))
    labels = None if dataset.y is None else dataset.y.astype("<i8")
    return Fingerprint(
        shape=X.shape,
        dtype=X.dtype.name,
        labels_hash=compute_hash(labels),
        checksums=tuple(checksums),
        checksum_tolerance=float(f"{tolerance:.2g}"),
    )


def _multiply_by_vector(X: Matrix, vector: Array) -> Array:
    # einsum casts in blocks, so float32 points are summed in float64 without a copy.
    product: Array = X @ vector if is_sparse(X) else np.einsum("ij,j->i", X, vector, dtype=float)
    return product
