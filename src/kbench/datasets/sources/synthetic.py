"""Generated datasets: Gaussian blobs and uniform noise."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from kbench.contract import Array
from kbench.core.array_validation import check_finite, check_underflow
from kbench.datasets.base import Dataset, DatasetSource, convert_memory_error
from kbench.datasets.size_limit import FLOAT64_BYTES, check_table_size
from kbench.utils.validation import NonNegativeNumber, Number, PositiveInteger

# The defaults of scikit-learn's `make_blobs`.
_DEFAULT_FEATURE_COUNT = 2
_DEFAULT_CENTER_COUNT = 3


class BlobsSource(DatasetSource):
    """The parameters of scikit-learn's `make_blobs`, and outliers.

    Attributes:
        outliers: The fraction of the points whose distance from their center is multiplied by
            `outlier_scale`. They keep their label.
    """

    n_samples: PositiveInteger | tuple[PositiveInteger, ...] = 1000
    centers: PositiveInteger | tuple[tuple[Number, ...], ...] | None = None
    n_features: PositiveInteger | None = None
    std: NonNegativeNumber | tuple[NonNegativeNumber, ...] = 0.5
    outliers: Annotated[Number, Field(ge=0, le=1)] = 0
    outlier_scale: NonNegativeNumber = 10
    dtype: Literal["float32", "float64"] = "float64"

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        feature_count = self._resolve_feature_count()
        for key in ("n_samples", "std"):
            value = getattr(self, key)
            if isinstance(value, tuple) and len(value) != self._center_count:
                raise ValueError(
                    f"dataset.{key} lists {len(value)} values, one per cluster, but there are "
                    f"{self._center_count} centers. To sweep it, omit the brackets"
                )
        row_count = sum(self.n_samples) if isinstance(self.n_samples, tuple) else self.n_samples
        if self._center_count > row_count:
            raise ValueError(
                f"dataset.n_samples={row_count} is fewer than the {self._center_count} centers"
            )
        # make_blobs returns float64, and its shuffle makes a copy.
        check_table_size(row_count, feature_count, 2 * FLOAT64_BYTES)
        return self

    def _resolve_feature_count(self) -> int:
        """Return the dimension. Raise `ValueError` if `centers` and `n_features` disagree on it."""
        if not isinstance(self.centers, tuple):
            return self.n_features or _DEFAULT_FEATURE_COUNT
        center_lengths = {len(center) for center in self.centers}
        if len(center_lengths) != 1 or 0 in center_lengths:
            raise ValueError("dataset.centers should be points of equal length")
        (feature_count,) = center_lengths
        if self.n_features not in (None, feature_count):
            raise ValueError(
                f"dataset.n_features={self.n_features} contradicts dataset.centers, which are "
                f"{feature_count}-D. For random centers, give their number: "
                f"dataset.centers={self._center_count}"
            )
        return feature_count

    @property
    def _center_count(self) -> int:
        if isinstance(self.centers, tuple):
            return len(self.centers)
        if self.centers is not None:
            return self.centers
        if isinstance(self.n_samples, tuple):
            return len(self.n_samples)
        return _DEFAULT_CENTER_COUNT

    @convert_memory_error()
    def load(self) -> Dataset:
        from sklearn.datasets import make_blobs

        # Given one size per cluster, make_blobs infers the center count and rejects an integer.
        infers_count = isinstance(self.n_samples, tuple) and not isinstance(self.centers, tuple)
        X, y, centers = make_blobs(
            self.n_samples,
            self.n_features or _DEFAULT_FEATURE_COUNT,
            centers=None if infers_count else self.centers,
            cluster_std=self.std,
            random_state=self.seed,
            return_centers=True,
        )
        # The rows are shuffled, so the last ones are a random sample.
        outlier_count = round(self.outliers * len(X))
        outlier_rows = slice(len(X) - outlier_count, None)
        outlier_centers = centers[y[outlier_rows]]
        X[outlier_rows] = outlier_centers + self.outlier_scale * (X[outlier_rows] - outlier_centers)
        dataset = _create_unlabeled_dataset(X.astype(self.dtype, copy=False))
        classes = tuple(map(str, range(self._center_count)))
        return replace(dataset, y=y, classes=classes, label_name="blob")


class UniformSource(DatasetSource):
    """Unlabeled points that are uniformly distributed in the unit cube."""

    n_samples: PositiveInteger = 10_000
    n_features: PositiveInteger = 2
    dtype: Literal["float32", "float64"] = "float64"

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        check_table_size(self.n_samples, self.n_features, np.dtype(self.dtype).itemsize)
        return self

    @convert_memory_error()
    def load(self) -> Dataset:
        generator = np.random.default_rng(self.seed)
        X = generator.random((self.n_samples, self.n_features), self.dtype)
        return _create_unlabeled_dataset(X)


def _create_unlabeled_dataset(X: Array) -> Dataset:
    """Validate `X`, and name its features x0, x1, ..."""
    features = tuple(f"x{index}" for index in range(X.shape[1]))
    check_finite(X, features)
    check_underflow(X)
    return Dataset(X, features)
