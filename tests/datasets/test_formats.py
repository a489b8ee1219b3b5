"""Parquet, Excel and NumPy files, and the selection of a reader."""

import datetime
import subprocess
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kbench.datasets.sources.file import FileSource
from kbench.errors import InputError

X = np.random.default_rng(0).normal(size=(6, 2))


def load_path(path, **settings):
    return FileSource(path=path, **settings).load()


def write_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("data.xlsx")
    return "data.xlsx"


def test_parquet_types():
    columns = {
        "a": X[:3, 0],
        "price": [Decimal("1.25"), Decimal("2.50"), Decimal("7.00")],
        "count": pd.array([7, 3, 9], "Int32"),
        "day": pd.date_range("2024-01-01", periods=3, tz="UTC"),
        "date": [datetime.date(2024, 1, 1)] * 3,
        "ok": [True, None, False],
        "grade": pd.Categorical(["1", "5", "5"]),
        "tags": [["old", "tall"]] * 3,
        "region": ["NA", "Europe", "NA"],
    }
    pd.DataFrame(columns, index=pd.Index([9, 2, 4], name="shop")).to_parquet("data.parquet")
    dataset = load_path("data.parquet", label=-1)
    assert dataset.features == ("a", "price", "count")
    assert dataset.X[0].tolist() == [X[0, 0], 1.25, 7]
    assert set(dataset.excluded_columns) == {"day", "date", "ok", "grade", "tags", "shop"}
    assert dataset.classes == ("Europe", "NA")
    assert dataset.key_columns["shop"].tolist() == [9, 2, 4]


@pytest.mark.parametrize(("count", "dtype"), [(7, np.float32), (2**24 + 1, np.float64)])
def test_float32_is_promoted_only_for_large_integers(count, dtype):
    pd.DataFrame({"a": X[:, 0].astype("f4"), "n": count}).to_parquet("data.parquet")
    points = load_path("data.parquet").X
    assert (points.dtype, int(points[0, 1])) == (dtype, count)
    assert load_path("data.parquet", scale=True).X.dtype == dtype


@pytest.mark.parametrize(
    ("array", "dtype"),
    [
        (X, "f8"),
        (X.astype("f4"), "f4"),
        (X.astype(">f4"), "f4"),
        (X.T, "f8"),
        (X[:, 0], "f8"),
        ((X * 9).astype("i1"), "f8"),
    ],
)
def test_npy(array, dtype):
    np.save("data.npy", array)
    points = load_path("data.npy").X
    assert (points.dtype, points.flags.c_contiguous) == (dtype, True)
    np.testing.assert_array_equal(points, array.reshape(len(array), -1))


def test_npy_with_named_fields():
    np.save("data.npy", np.array([(1.5, b"x"), (2.5, b"y")], [("a", "f8"), ("kind", "S1")]))
    dataset = load_path("data.npy", label="kind")
    assert (dataset.X.tolist(), dataset.classes) == ([[1.5], [2.5]], ("x", "y"))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((2, 2, 2)), "shape"),
        (np.array([{}]), "Python objects"),
        (X + 1j, "No column"),
        (np.ones((0, 2)), "no rows"),
    ],
)
def test_npy_invalid_array(array, message):
    np.save("data.npy", array)
    with pytest.raises(InputError, match=message):
        load_path("data.npy")


def test_npz():
    np.savez("data.npz", y=[0, 1] * 3, X=X, weight=np.ones(6), version=3)
    dataset = load_path("data.npz", label="y")
    np.testing.assert_array_equal(dataset.X, X)
    assert dataset.y.tolist() == [0, 1] * 3
    assert set(dataset.excluded_columns) == {"weight", "array version"}
    np.savez("data.npz", train=X, test=X[:2])
    with pytest.raises(InputError, match=r"train, test.*dataset\.array"):
        load_path("data.npz")
    assert len(load_path("data.npz", array="test").X) == 2


def test_workbook():
    day = datetime.datetime(2024, 1, 2)
    rows = [
        ["Boxes"],
        [],
        [None, "a", "b", "day", "Kind"],
        [None, 1.5, "2,5", day, "EU"],
        [],
        [None, 3, 4.5, day, "NA"],
    ]
    dataset = load_path(write_workbook(Notes=[["Read me"]], Data=rows), label="kind", missing=[])
    assert dataset.X.tolist() == [[1.5, 2.5], [3, 4.5]]
    assert dataset.classes == ("EU", "NA")
    assert {"day", "sheet Notes", "line 1"} <= set(dataset.excluded_columns)


def test_workbook_with_two_tables():
    path = write_workbook(**{"2023": [[1, 2], [7, 4]], "2024": [[5, 6], [9, 8]]})
    with pytest.raises(InputError, match=r"2023, 2024.*dataset\.sheet"):
        load_path(path)
    assert load_path(path, sheet=2024).X.tolist() == [[5, 6], [9, 8]]


@pytest.mark.parametrize("cell", ["#DIV/0!", None, "oops", True, datetime.datetime(2024, 1, 2)])
def test_workbook_with_invalid_cell(cell):
    with pytest.raises(InputError, match=r"Row 1 .* column b.*dropna"):
        load_path(write_workbook(Data=[["a", "b"], [1, 2], [7, cell], [5, 6.5]]))


@pytest.mark.parametrize(
    "suffix", ["parquet", "xlsx", "arff", "npy", "npz", "csv.zip", "xls", "db"]
)
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 not that", b"a,b\n1,2\n"])
def test_corrupt_or_unsupported_file(load_file, suffix, content):
    with pytest.raises(InputError, match=suffix):
        load_file(content, f"data.{suffix}")


@pytest.mark.parametrize(
    ("path", "message"), [(None, r"dataset\.path=FILE"), ("no.csv", "no file"), (".", "no file")]
)
def test_missing_file(path, message):
    with pytest.raises(InputError, match=message):
        load_path(path)


@pytest.mark.parametrize(
    ("path", "name"), [("a/s1.data.gz", "s1"), ("v1.2.CSV", "v1.2"), (None, None)]
)
def test_default_name(path, name):
    assert FileSource(path=path).get_default_name() == name


@pytest.mark.slow
def test_sources_import_lazily():
    code = (
        "import sys, kbench.datasets.sources.file, kbench.datasets.sources.sql; print(*sys.modules)"
    )
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "sqlalchemy", "pyarrow"} & set(module_names)


@pytest.mark.parametrize("dtype", ["Int64", "UInt64"])
def test_parquet_large_integers_with_null_are_exact(dtype):
    values = [2**60 + 1, 2**60 + 2, None, 2**60 + 3]
    column = pa.array(values, dtype.lower())
    pq.write_table(pa.table({"key": column, "kind": column, "a": X[:4, 0]}), "data.parquet")
    dataset = load_path("data.parquet", id="key", label="kind", dropna=True)
    expected = [value for value in values if value]
    assert dataset.key_columns["key"].tolist() == expected
    assert dataset.classes == tuple(map(str, expected))
    keys = load_path("data.parquet", id="key", exclude="kind").key_columns
    assert pd.DataFrame(keys).to_csv(index=False).split()[1:3] == [
        str(value) for value in values[:2]
    ]


def test_parquet_directory_is_read_in_numeric_order(tmp_path):
    (tmp_path / "parts/_temporary").mkdir(parents=True)
    (tmp_path / "parts/_SUCCESS").touch()
    pd.DataFrame({"a": [99.5]}).to_parquet("parts/_temporary/part.0.parquet")
    pd.DataFrame({"a": [7]}).to_parquet("parts/part.0.parquet")
    for index in range(1, 12):
        pd.DataFrame({"a": [index + 0.5]}).to_parquet(f"parts/part.{index}.parquet")
    assert load_path("parts").X[:, 0].tolist() == [7] + [index + 0.5 for index in range(1, 12)]


def test_parquet_partition_is_a_column():
    frame = pd.DataFrame({"a": [1.5, 2.5, 4.5], "site": ["north", "north", "south"]})
    frame.to_parquet("data.parquet", partition_cols=["site"])
    dataset = load_path("data.parquet", label="site")
    assert (dataset.X.tolist(), dataset.y.tolist()) == ([[1.5], [2.5], [4.5]], [0, 0, 1])


@pytest.mark.parametrize(
    ("second_part", "message"),
    [({"a": [2.5], "b": [3.5]}, "column b"), ({"a": ["word"]}, "differ in type")],
)
def test_parquet_parts_with_different_schemas(second_part, message):
    pd.DataFrame({"a": [1.5]}).to_parquet("0.parquet")
    pd.DataFrame(second_part).to_parquet("1.parquet")
    with pytest.raises(InputError, match=message):
        load_path(".")


def test_delta_table_is_rejected(tmp_path):
    pd.DataFrame({"a": [1.5]}).to_parquet("0.parquet")
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        load_path(".")
