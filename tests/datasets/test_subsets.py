"""`dataset.sample` and `dataset.holdout`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.datasets.base import Dataset, SubsetOptions
from kbench.datasets.sources.memory import MemorySource
from kbench.datasets.subsets import sample_dataset, split_holdout
from kbench.errors import InputError


def create_dataset(row_count):
    row_indices = np.arange(row_count)
    classes = tuple(map(str, row_indices))
    return Dataset(row_indices[:, None].astype(float), ("index",), row_indices, classes)


@given(st.integers(10, 60), st.floats(0.1, 0.9), st.integers(0, 9))
def test_holdout_partitions_sample(sample, holdout, seed):
    options = SubsetOptions(sample=sample, holdout=holdout, seed=seed)
    dataset = split_holdout(sample_dataset(create_dataset(50), options), options)
    expected_count = min(sample, 50)
    assert len(dataset.X_holdout) == round(holdout * expected_count)
    assert len({*dataset.X[:, 0], *dataset.X_holdout[:, 0]}) == expected_count
    assert dataset.X[:, 0].tolist() == dataset.source_rows.tolist()
    assert [int(dataset.classes[index]) for index in dataset.y] == dataset.source_rows.tolist()
    assert dataset.source_row_count == 50


@pytest.mark.parametrize("options", [{"scale": True}, {"holdout": 0.3}])
def test_users_data_frame_is_unchanged(options):
    X = np.random.default_rng(0).normal(size=(20, 3))
    expected = X.copy()
    source = MemorySource(key="data", **options).attach_data(pd.DataFrame(X, copy=False))
    split_holdout(source.load(), source)
    np.testing.assert_array_equal(X, expected)


def test_reject_empty_holdout():
    with pytest.raises(InputError, match=r"dataset\.holdout=0\.01 holds out 0"):
        split_holdout(create_dataset(10), SubsetOptions(holdout=0.01))


@pytest.mark.slow
def test_holdout_inertia_is_of_unfitted_rows(run_cli, read_results):
    X = np.random.default_rng(0).normal(size=(80, 3))
    np.save("x.npy", X)
    arguments = ("dataset=file", "dataset.path=x.npy", "dataset.holdout=0.25", "k=1", "n_init=1")
    run_cli("fit", *arguments, "output_dir=fit")
    is_fitted = np.isin(np.arange(80), pd.read_csv("fit/labels.csv")["row"])
    run_cli(*arguments, "backends=[numpy]", "seeds=1", "track=false", "output_dir=out")
    (row,) = read_results("out").itertuples()
    squared_distances = ((X - X[is_fitted].mean(axis=0)) ** 2).sum(axis=1)
    assert row.n_samples == 60
    assert row.inertia == pytest.approx(squared_distances[is_fitted].sum())
    assert row.holdout_inertia == pytest.approx(squared_distances[~is_fitted].sum())
