"""Builds a `Dataset` from a `Table` whose features are a sparse matrix."""

from dataclasses import replace

from kbench.datasets.base import Dataset
from kbench.datasets.subsets import sample_dataset
from kbench.datasets.tabular.label_encoding import encode_labels
from kbench.datasets.tabular.options import TableOptions
from kbench.datasets.tabular.table import Table
from kbench.errors import InputError

_DENSE_ONLY_SETTINGS = ("scale", "columns", "exclude", "id", "dropna")


def build_sparse_dataset(table: Table, options: TableOptions) -> Dataset:
    """Use every column of `table.sparse_features`. The label is one of `table.columns`."""
    for name in _DENSE_ONLY_SETTINGS:
        if getattr(options, name):
            raise InputError(f"dataset.{name} does not apply to sparse data.")
    X = table.sparse_features
    features = tuple([f"x{index}" for index in range(X.shape[1])])
    dataset = Dataset(X, features, is_private=True, first_feature_index=table.first_feature_index)
    label = table.default_label if options.label is None else options.label
    if label is None:
        return sample_dataset(dataset, options)
    if str(label) not in table.header:
        raise InputError(
            f"dataset.label={label}: the label of sparse data is a labels file, or y in an "
            "svmlight file."
        )
    y, classes = encode_labels(table, list(table.header).index(str(label)), options.missing)
    if y.min() < 0:
        raise InputError(f"The label {label} is missing in row {y.argmin()} (from 0).")
    dataset = replace(dataset, y=y, classes=tuple(classes), label_name=str(label))
    return sample_dataset(dataset, options)
