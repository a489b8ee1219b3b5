"""Columns that hold one vector in each cell."""

import numpy as np
import pandas as pd
import pytest

from kbench.datasets.sources.sql import SqlSource
from kbench.errors import InputError

VECTORS = [[1.5, 2.0], [3.5, 4.0], [8.5, 1.0]]


@pytest.fixture(params=["parquet", "csv", pytest.param("postgres", marks=pytest.mark.slow)])
def load_vectors(request, load_file):
    """Load `vectors` as the column `v`, beside a column `count`."""

    def write_and_load(vectors, **settings):
        frame = pd.DataFrame({"v": vectors, "count": [7, 30, 50]})
        if request.param == "parquet":
            return load_file(frame.to_parquet(), "data.parquet", **settings)
        if request.param == "csv":
            return load_file(frame.to_csv(index=False), sep="comma", **settings)
        arrays = ["NULL" if vector is None else f"ARRAY{vector}" for vector in vectors]
        rows = ", ".join(map("({}, {})".format, frame["count"], arrays))
        query = f"SELECT * FROM (VALUES {rows}) AS t (count, v)"
        url = request.getfixturevalue("postgres_database").url
        return SqlSource(url=url, query=query, **settings).load()

    return write_and_load


def test_vector_elements_become_features(load_vectors):
    dataset = load_vectors(VECTORS, exclude="count")
    assert (dataset.X.tolist(), dataset.features) == (VECTORS, ("v[0]", "v[1]"))


def test_vectors_beside_numbers_require_columns(load_vectors):
    with pytest.raises(InputError, match=r"dataset\.columns=v"):
        load_vectors(VECTORS)
    assert load_vectors(VECTORS, columns=["v", "count"]).X[0].tolist() == [1.5, 2, 7]


def test_null_vector_is_a_missing_value(load_vectors):
    vectors = [None, *VECTORS[1:]]
    with pytest.raises(InputError, match=r"Row 0 .* column v.*dropna"):
        load_vectors(vectors, columns="v")
    assert load_vectors(vectors, columns="v", dropna=True).X.tolist() == VECTORS[1:]


def test_vector_length_mismatch(load_vectors):
    with pytest.raises(InputError, match=r"Row 2 .* column v.* 2 numbers"):
        load_vectors([*VECTORS[:2], [5.5]], columns="v", dropna=True)


def test_float32_vectors_stay_float32(load_file):
    content = pd.DataFrame({"v": list(np.float32(VECTORS))}).to_parquet()
    assert load_file(content, "data.parquet").X.dtype == np.float32
