"""Tests of `build_dataset`: feature selection, missing values, key columns and scaling."""

import io
import subprocess
import sys

import numpy as np
import pytest

from kbench import KMeans
from kbench.core.array_validation import check_finite
from kbench.errors import InputError

MIXED_TYPES_CSV = """name,a,b,ok,day,none
Ann,1.5,20,True,2024-01-02,
Bo,2.5,30,False,2024-01-03,
Cy,4,5,True,2024-01-04,
"""


def test_report_excluded_columns(load_file):
    dataset = load_file(MIXED_TYPES_CSV)
    assert dataset.features == ("a", "b")
    assert dataset.excluded_columns == {
        "name": "text",
        "ok": "true/false",
        "day": "text",
        "none": "empty",
    }
    assert dataset.y is None


@pytest.mark.parametrize(
    ("columns", "expected_first_row"),
    [(["b", "a"], [20, 1.5]), ("A", [1.5]), (2, [20]), (["2", -3], [20, 1]), (["a", 1], [1.5])],
)
def test_select_columns_by_name_or_index(load_file, columns, expected_first_row):
    assert load_file(MIXED_TYPES_CSV, columns=columns).X[0].tolist() == expected_first_row


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label": "nme"}, "Did you mean name"),
        ({"label": "y.txt"}, "no column or file"),
        ({"columns": [9]}, "from 0 to 5"),
        ({"columns": ["name"]}, "name has no numbers"),
        ({"columns": ["a", "b"], "label": "b"}, "b is the label"),
        ({"columns": ["a", "b"], "id": "a"}, "a is the id"),
        ({"columns": []}, "No column of numbers"),
        ({"sheet": "one"}, "does not apply"),
    ],
)
def test_reject_invalid_settings(load_file, settings, message):
    with pytest.raises(InputError, match=message):
        load_file(MIXED_TYPES_CSV, **settings)


@pytest.mark.parametrize("cell", ["", "NA", "?", "oops", "inf", "#DIV/0!", "5 kg", "True"])
def test_reject_or_drop_invalid_cell(load_file, cell):
    text = f"key,a,b,kind\n007,1,2,x\n008,3,{cell},gone\n010,5,6,y\n"
    with pytest.raises(InputError, match=r"Row 1 .* column b.*dataset\.dropna"):
        load_file(text, id="key")
    dataset = load_file(text, id="key", label="kind", dropna=True)
    assert dataset.X.tolist() == [[1, 2], [5, 6]]
    assert (dataset.source_rows.tolist(), dataset.dropped_row_count) == ([0, 2], 1)
    assert (dataset.y.tolist(), dataset.classes) == ([0, 1], ("x", "y"))
    assert dataset.key_columns["key"].tolist() == ["007", "010"]


@pytest.mark.parametrize(
    "cells",
    [["$5", "$6", "$7.50"], ["5%", "6 %", "7%"], ["5", "unknown", "unknown", "unknown", "6"]],
)
def test_reject_partly_numeric_column(load_file, cells):
    with pytest.raises(InputError, match="exclude=b"):
        load_file("a,b\n" + "".join(f"1.5,{cell}\n" for cell in cells))


def test_exclude_mostly_text_column(load_file):
    assert load_file("a,film\n1.5,Up\n2,1917\n7,Jaws\n").excluded_columns == {"film": "mostly text"}


def test_custom_missing_marker(load_file):
    dataset = load_file("a,b\n1,-999\n3,4\n7,8\n", missing=-999, dropna=True)
    assert dataset.X.tolist() == [[3, 4], [7, 8]]


IDENTIFIER_NAMES = (
    "id ID Label class target user_id CustomerID IDNumber customerid customer_no order_date "
    "timestamp OrderDate account_number created_at"
)


@pytest.mark.parametrize("name", ["citric acid", "NO", "humid", "number_of_rooms", "casino"])
def test_accept_feature_name_similar_to_identifier(load_file, name):
    assert load_file(f"{name},a\n5.5,1.5\n3,2.5\n").features == (name, "a")


@pytest.mark.parametrize("name", IDENTIFIER_NAMES.split())
def test_reject_identifier_name(load_file, name):
    text = f"{name},grid\n5,1.5\n3,2.5\n5,4\n"
    with pytest.raises(InputError, match=f"dataset.label={name}"):
        load_file(text)
    for setting in ("id", "label", "exclude"):
        assert load_file(text, **{setting: name}).features == ("grid",)
    assert load_file(text, columns=[name, "grid"]).features == (name, "grid")


@pytest.mark.parametrize(
    "counter",
    [
        range(3),
        range(1, 5),
        range(1001, 1020),
        [*range(20), *range(25, 40)],
        np.random.default_rng(0).permutation(30),
    ],
)
def test_reject_row_counter(load_file, counter):
    with pytest.raises(InputError, match="n counts the rows"):
        load_file("a,n\n" + "".join(f"1.5,{value}\n" for value in counter))


def test_saved_index_as_key_column(load_file):
    assert load_file(",a\n0,1.5\n1,2.5\n").key_columns == {}
    assert load_file(",a\n7,1.5\n,\n3,2.5\n").key_columns["x0"].tolist() == [7, 3]


def test_disambiguate_duplicate_column_names(load_file):
    text = "a,a,b\n1.5,2,3\n4,5,6\n"
    assert load_file(text).features == ("a@0", "a@1", "b")
    assert load_file(text, label="a@1").features == ("a@0", "b")
    with pytest.raises(InputError, match="no column 'a'"):
        load_file(text, label="a")


@pytest.mark.parametrize("columns", [["a", "b"], ["b", "a"], ["b"]])
def test_dropna_preserves_row_and_column_order(load_file, columns):
    dataset = load_file("a,b\n" + "0.5,NA\n1.5,2.5\n3.5,4.5\n" * 200, columns=columns, dropna=True)
    expected = {"a": [1.5, 3.5] * 200, "b": [2.5, 4.5] * 200}
    assert dataset.X.T.tolist() == [expected[name] for name in columns]
    assert dataset.X.flags.c_contiguous


def test_standardize_features(load_file):
    dataset = load_file("a,b\n" + "1,0.1\n3,0.1\n" * 5, scale=True)
    assert dataset.X[:2].tolist() == [[-1, 0], [1, 0]]
    assert dataset.unscale_points(dataset.X)[:2].tolist() == [[1, 0.1], [3, 0.1]]


def test_overflow_error_names_source_row(load_file):
    with pytest.raises(InputError, match=r"Row 2 .* column b is 1e\+200"):
        load_file("a,b\n1,\n7,2\n3,1e200\n", dropna=True, scale=True)


@pytest.mark.parametrize(
    ("value", "dtype", "message"),
    [(np.nan, "f8", "NaN"), (-np.inf, "f4", "infinite"), (1e20, "f4", "overflow float32")],
)
def test_check_finite(value, dtype, message):
    X = np.full((3, 2), 1e18, dtype)
    check_finite(X, ["a", "b"])
    X[2, 1] = value
    with pytest.raises(InputError, match=f"Row 2 .* column b .*{message}"):
        check_finite(X, ["a", "b"])


@pytest.mark.parametrize(("scale", "dtype"), [(1e-170, "f8"), (1e-155, "f8"), (1e-25, "f4")])
def test_reject_underflow_unless_scaled(load_file, scale, dtype):
    content = io.BytesIO()
    np.save(content, np.array([[scale, 1], [3 * scale, 1]], dtype))
    with pytest.raises(InputError, match=r"underflow float.*dataset\.scale=true"):
        load_file(content.getvalue(), "data.npy")
    scaled = load_file(content.getvalue(), "data.npy", scale=True).X
    np.testing.assert_allclose(scaled, [[-1, 0], [1, 0]], rtol=1e-6)


def test_accept_identical_tiny_rows(load_file):
    assert load_file("a\n1e-170\n1e-170\n").X.tolist() == [[1e-170], [1e-170]]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize(
    "source", ["FileSource(path='data.npy')", "UniformSource(n_samples=200_000_000)"]
)
def test_reject_dataset_larger_than_memory(source):
    np.lib.format.open_memmap("data.npy", "w+", "f8", (25_000_000, 2))  # a sparse file
    code = f"""
import resource, psutil, kbench.datasets.tabular.builder, kbench.datasets.sources.label_file
from kbench.datasets.sources.file import FileSource
from kbench.datasets.sources.synthetic import UniformSource
limit = psutil.Process().memory_info().vms + 600_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
{source}.load()
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "InputError: The dataset does not fit in memory" in result.stderr


@pytest.mark.parametrize(("scale", "dtype"), [(1e-170, "float64"), (1e-25, "float32")])
def test_estimator_rejects_underflow(scale, dtype):
    X = (np.array([[0], [1], [10], [11]]) * scale).astype(dtype)
    with pytest.raises(InputError, match=f"underflow {dtype}"):
        KMeans(2).fit(X)
