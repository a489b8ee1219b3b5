"""Applies `dataset.sample` and `dataset.holdout`: seeded random subsets of a dataset's rows."""

from dataclasses import replace

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import is_sparse
from kbench.datasets.base import Dataset, SubsetOptions
from kbench.datasets.preprocessing import compact_rows
from kbench.errors import InputError

# Each subset has its own random stream, which is independent of a generator's with the same seed.
_SAMPLE_STREAM = 1
_HOLDOUT_STREAM = 2


def draw_sample_indices(row_count: int, options: SubsetOptions) -> Array | None:
    """Return the ascending indices of the sampled rows, or None if that is all of them.

    They depend on nothing but the arguments, so every file format gives the same sample.
    """
    if options.sample is None or options.sample >= row_count:
        return None
    generator = np.random.default_rng([options.seed, _SAMPLE_STREAM])
    return np.sort(generator.choice(row_count, options.sample, replace=False, shuffle=False))


def sample_dataset(dataset: Dataset, options: SubsetOptions) -> Dataset:
    """Return `dataset` with at most `options.sample` rows. This may overwrite `dataset.X`."""
    row_indices = draw_sample_indices(dataset.X.shape[0], options)
    if row_indices is None:
        return dataset
    return _keep_rows(dataset, row_indices)


def split_holdout(dataset: Dataset, options: SubsetOptions) -> Dataset:
    """Move the fraction `options.holdout` of the rows from `X`, in place, to `X_holdout`."""
    if not options.holdout:
        return dataset
    row_count = dataset.X.shape[0]
    holdout_count = round(options.holdout * row_count)
    if not 0 < holdout_count < row_count:
        raise InputError(
            f"dataset.holdout={options.holdout:g} holds out {holdout_count:,} of the "
            f"{row_count:,} rows. At least one must be held out, and at least one fitted."
        )
    generator = np.random.default_rng([options.seed, _HOLDOUT_STREAM])
    is_held_out = np.zeros(row_count, bool)
    is_held_out[generator.choice(row_count, holdout_count, replace=False, shuffle=False)] = True
    dataset = replace(dataset, X_holdout=dataset.X[np.flatnonzero(is_held_out)])
    return _keep_rows(dataset, np.flatnonzero(~is_held_out))


def select_labels(
    y: Array | None, classes: tuple[str, ...], row_indices: Array
) -> tuple[Array | None, tuple[str, ...]]:
    """Return the class indices of these rows, renumbered to omit the classes that have none."""
    if y is None:
        return None, classes
    class_indices, selected_y = np.unique(y[row_indices], return_inverse=True)
    return selected_y, tuple(classes[index] for index in class_indices)


def _keep_rows(dataset: Dataset, row_indices: Array) -> Dataset:
    X = dataset.X
    y, classes = select_labels(dataset.y, dataset.classes, row_indices)
    # A key column can be a view of X, so it is copied before X is compacted.
    key_columns = {name: column[row_indices] for name, column in dataset.key_columns.items()}
    source_rows = row_indices if dataset.source_rows is None else dataset.source_rows[row_indices]
    return replace(
        dataset,
        X=X[row_indices] if is_sparse(X) else compact_rows(X, row_indices),
        y=y,
        classes=classes,
        key_columns=key_columns,
        source_rows=source_rows,
        unused_row_count=dataset.unused_row_count + X.shape[0] - len(row_indices),
    )
