"""A loaded dataset, and the base class of the sources that load one."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from kbench.contract import Array
from kbench.core.matrix import is_sparse
from kbench.errors import InputError
from kbench.utils.formatting import format_count
from kbench.utils.validation import Integer, Number, PositiveInteger

_MAX_LISTED_FEATURES = 12


@dataclass(frozen=True)
class Dataset:
    """The points to cluster, and the metadata that maps them to their source.

    Attributes:
        X: The points after any scaling: n x d, finite, float32 or float64. It is C-contiguous,
            or a CSR matrix from `convert_to_csr`.
        features: The d column names.
        y: Each row's true class as an index into `classes`, or None.
        classes: The names of the true classes.
        label_name: The column or file that `y` was read from, for display.
        excluded_columns: The reason for each column that is neither a feature nor the label.
        source_rows: Each row's index among the source's data rows. None if X has them all.
        dropped_row_count: The number of rows that were dropped for a missing value.
        unused_row_count: The number of rows that are not in the sample, or are held out.
        X_holdout: The rows that are scored but not fitted, in the units of `X`, or None.
        key_columns: The columns that identify a row in the source, by name.
        shift, scale: The original values are ``X * scale + shift``. None if X is not scaled.
        is_private: Whether this is the user's data, which a remote store gets only on request.
        has_header: Whether a table's header names the features.
        first_feature_index: The index of the first feature in an svmlight file: 0 or 1.
    """

    X: Array
    features: tuple[str, ...]
    y: Array | None = None
    classes: tuple[str, ...] = ()
    label_name: str | None = None
    excluded_columns: dict[str, str] = field(default_factory=dict)
    source_rows: Array | None = None
    dropped_row_count: int = 0
    key_columns: dict[str, Array] = field(default_factory=dict)
    shift: Array | None = None
    scale: Array | None = None
    is_private: bool = False
    unused_row_count: int = 0
    X_holdout: Array | None = None
    has_header: bool = False
    first_feature_index: int | None = None

    @property
    def source_row_count(self) -> int:
        return int(self.X.shape[0]) + self.dropped_row_count + self.unused_row_count

    def unscale_points(self, points: Array) -> Array:
        """Convert `points` from the units of `X` to the original units."""
        return points if self.scale is None else points * self.scale + self.shift

    def scale_points(self, points: Array) -> Array:
        """Convert `points` from the original units to the units of `X`."""
        return points if self.scale is None else (points - self.shift) / self.scale

    def describe(self) -> str:
        """Return a one-line summary of the shape, the label and what was excluded."""
        row_count, feature_count = self.X.shape
        feature_names = ", ".join(self.features[:_MAX_LISTED_FEATURES])
        if feature_count > _MAX_LISTED_FEATURES:
            feature_names += ", ..."
        storage = "sparse " if is_sparse(self.X) else ""
        feature_summary = format_count(feature_count, f"{storage}{self.X.dtype} feature")
        parts = [format_count(row_count, "row"), f"{feature_summary} ({feature_names})"]
        holdout_count = 0 if self.X_holdout is None else self.X_holdout.shape[0]
        if self.unused_row_count > holdout_count:
            parts.append(f"sampled from {self.source_row_count:,} rows")
        if holdout_count:
            parts.append(f"{format_count(holdout_count, 'more row')} held out")
        if self.scale is not None:
            parts.append("standardized")
        if self.y is None:
            parts.append("no label")
        else:
            parts.append(f"label {self.label_name} ({len(self.classes):,} classes)")
        if self.dropped_row_count:
            parts.append(f"{format_count(self.dropped_row_count, 'incomplete row')} dropped")
        if self.excluded_columns:
            columns = [f"{name} ({reason})" for name, reason in self.excluded_columns.items()]
            parts.append(f"excluded: {', '.join(columns)}")
        return "; ".join(parts)


class SubsetOptions(BaseModel):
    """The keys that select random rows.

    Attributes:
        sample: The maximum number of rows to use.
        holdout: The fraction of those rows that is scored but not fitted.
        seed: Of both subsets, and of a generated dataset.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    sample: PositiveInteger | None = None
    holdout: Annotated[Number, Field(ge=0, lt=1)] | None = None
    seed: Annotated[Integer, Field(ge=0, lt=2**32)] = 0


class DatasetSource(SubsetOptions):
    """Loads one kind of dataset. Its fields are the keys of a file in conf/dataset/."""

    @abstractmethod
    def load(self) -> Dataset:
        """Read or generate the data. Raise `InputError` if it or a setting is invalid.

        A source may apply `sample` itself. The caller applies it otherwise, and `holdout` always.
        """

    def get_default_name(self) -> str | None:
        """Return the name of the file or table, if the source has one."""
        return None

    def to_public_dict(self) -> dict[str, Any]:
        """Return the settings as JSON values that are safe to store and display."""
        return self.model_dump(mode="json")


@contextmanager
def convert_memory_error() -> Iterator[None]:
    """Raise `InputError` if an allocation fails while a dataset loads."""
    try:
        yield
    except MemoryError as error:
        reason = str(error) or "an allocation failed"
        raise InputError(
            f"The dataset does not fit in memory ({reason}). "
            "Use fewer rows or columns, float32 values, or a machine with more memory."
        ) from None
