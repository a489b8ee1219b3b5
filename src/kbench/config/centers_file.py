"""`init_centers=FILE`: the centers.csv of `kbench fit`, or a table with one row for each center."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kbench.contract import Array
from kbench.core.matrix import is_sparse
from kbench.datasets.base import Dataset
from kbench.datasets.readers.options import FileOptions
from kbench.errors import InputError

if TYPE_CHECKING:
    from kbench.datasets.tabular.table import Table

# The columns that `kbench fit` writes before the features, and its names for such features.
_FIT_COLUMNS = ["cluster", "size"]
_PREFIXED_NAME_PATTERN = re.compile(r"(?:source_)+(cluster|size)")


@dataclass(frozen=True)
class CentersFile:
    """The content of the file. The gate hashes its repr, which therefore has only the checksum."""

    path: str = field(repr=False)
    sha256: str
    table: "Table" = field(repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.table)

    def to_dict(self) -> dict[str, str]:
        return {"path": self.path, "sha256": self.sha256}

    def select_centers(self, data: Dataset) -> Array:
        """Return the centers with the features of `data`, in the units of its source."""
        from kbench.datasets.feature_schema import FeatureSchema, build_matching_dataset

        table = _remove_fit_columns(self.table, set(data.features))
        with _add_error_context(self.path):
            X = build_matching_dataset(table, FeatureSchema.from_dataset(data), FileOptions()).X
        return X.toarray() if is_sparse(X) else X  # type: ignore[attr-defined]


def read_centers_file(value: Any) -> CentersFile | None:
    """Read the file that `init_centers` names. Return None if `value` names no file.

    Args:
        value: A path, or the mapping of `path` and `sha256` that config.yaml records.
    """
    location = value if isinstance(value, dict) else {"path": value}
    path = location.get("path")
    if not isinstance(path, str):
        return None
    from kbench.datasets.readers.registry import read_file  # It imports pandas, which is slow.

    with _add_error_context(path):
        file_path = Path(path).expanduser()
        if not file_path.is_file():
            raise InputError(f"There is no file {file_path.absolute()}.")
        sha256 = hashlib.sha256(file_path.read_bytes()).hexdigest()
        if location.get("sha256", sha256) != sha256:
            raise InputError(f"The file has the sha256 {sha256}, not {location['sha256']}.")
        table = read_file(FileOptions(path=path))
        if not len(table):
            raise InputError("The file has no rows.")
    return CentersFile(path, sha256, table)


def _remove_fit_columns(table: "Table", features: set[str]) -> "Table":
    """If `kbench fit` wrote `table`, return its features under their original names."""
    count = len(_FIT_COLUMNS)
    if list(table.header[:count]) != _FIT_COLUMNS:
        return table
    header = []
    for name in table.header[count:]:
        prefix_match = _PREFIXED_NAME_PATTERN.fullmatch(name)
        original_name = prefix_match[1] if prefix_match else name.removeprefix("'")
        header.append(name if name in features else original_name)
    return replace(table, header=header, columns=table.columns[count:])


@contextmanager
def _add_error_context(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        hint = ""
        if "dataset." in str(error):
            hint = " (The dataset keys do not apply to this file: save it as CSV with a header.)"
        raise InputError(f"init_centers={path}: {error}{hint}") from None
