"""The `data` of `kbench.run`: an array or a DataFrame, with or without true labels."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import PrivateAttr

from kbench.datasets.base import Dataset, DatasetSource, convert_memory_error
from kbench.datasets.sources.loader_result import convert_loader_result
from kbench.datasets.tabular.builder import build_dataset
from kbench.datasets.tabular.options import TableOptions
from kbench.datasets.tabular.table import Table, split_columns
from kbench.errors import InputError, InvalidResultError


class MemorySource(TableOptions, DatasetSource):
    """A DataFrame is treated as a file's table is. Of an array, every column is a feature.

    Attributes:
        key: The name of the data in the call of `kbench.run`.
    """

    key: str
    public: bool = False
    _data: Any = PrivateAttr(default=None)

    def attach_data(self, data: object) -> Self:
        """Return a copy that loads `data`, which is no field and so is never stored."""
        source = self.model_copy()
        source._data = data
        return source

    def get_default_name(self) -> str:
        return self.key

    @convert_memory_error()
    def load(self) -> Dataset:
        if self._data is None:
            raise InputError(f"The dataset {self.key} needs kbench.run(data=...), in Python.")
        try:
            dataset = self._convert_data()
        except InvalidResultError as error:
            raise InputError(f"The data of {self.key}: {error}.") from None
        return replace(dataset, is_private=not self.public)

    def _convert_data(self) -> Dataset:
        is_pair = isinstance(self._data, tuple) and len(self._data) == 2
        points, labels = self._data if is_pair else (self._data, None)
        has_columns = hasattr(points, "columns")
        has_table_option = any(
            getattr(self, name) != field.default
            for name, field in TableOptions.model_fields.items()
            if name not in DatasetSource.model_fields
        )
        try:
            if not has_columns and not has_table_option:
                return convert_loader_result(self._data)
            # A Polars DataFrame and an Arrow table have this method.
            frame = points.to_pandas() if hasattr(points, "to_pandas") else pd.DataFrame(points)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InvalidResultError(f"X is not a table of numbers: {error}") from None
        return self._convert_frame(frame, labels)

    def _convert_frame(self, frame: pd.DataFrame, labels: Any) -> Dataset:
        is_unnamed = isinstance(frame.columns, pd.RangeIndex)
        header = ["" if is_unnamed else str(name) for name in frame.columns]
        # A copy, because X can be a view of the columns, and is scaled and compacted in place.
        columns = split_columns(frame.reset_index(drop=True).copy())
        if labels is None:
            return build_dataset(Table(header, columns), self)
        if self.label is not None:
            raise InputError(f"dataset.label={self.label} contradicts the y of data=(X, y).")
        values = np.asarray(labels)
        if values.shape not in ((len(frame),), (len(frame), 1)):
            raise InvalidResultError(
                f"y has the shape {values.shape}, but X has {len(frame):,} rows"
            )
        label_name = "y"
        while label_name in header:
            label_name += "_true"
        table = Table([*header, label_name], [*columns, pd.Series(values.ravel())])
        return build_dataset(table, self.model_copy(update={"label": label_name}))
