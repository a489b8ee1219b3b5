"""Tests of labels that are read from a column or from a label file."""

import numpy as np
import pandas as pd
import pytest

from kbench.errors import InputError

POINTS_CSV = "key,a\nk1,1.5\nk2,2.5\nk3,7\nk4,4\n"


def build_labeled_csv(*labels):
    return "a,y\n" + "".join(f"1.5,{label}\n" for label in labels)


@pytest.mark.parametrize(
    ("labels", "classes", "y"),
    [
        (["10", "2", "2.0"], ("2", "10"), [1, 0, 0]),
        (["None", "mild", " mild "], ("None", "mild"), [0, 1, 1]),
        (["caf\u00e9", "cafe\u0301", "a", "A"], ("A", "a", "caf\u00e9"), [2, 2, 1, 0]),
        (["1", "2", "noise"], ("1", "2", "noise"), [0, 1, 2]),
        (["True", "False"], ("False", "True"), [1, 0]),
    ],
)
def test_encode_labels(load_file, labels, classes, y):
    dataset = load_file(build_labeled_csv(*labels), label="y")
    assert (dataset.classes, dataset.y.tolist(), dataset.features) == (classes, y, ("a",))


def test_na_label_is_missing_by_default(load_file):
    text = build_labeled_csv("male", "NA", "female")
    with pytest.raises(InputError, match=r"Row 1 .* column y.*dropna.*missing=\[\]"):
        load_file(text, label="y")
    assert load_file(text, label="y", dropna=True).classes == ("female", "male")
    assert load_file(text, label="y", missing=[]).classes == ("NA", "female", "male")


@pytest.mark.parametrize("dropna", [False, True])
@pytest.mark.parametrize("classes", [("NO", "YES"), ("EMEA", "LATAM"), ("Asia", "US")])
def test_reject_na_among_uppercase_classes(load_file, classes, dropna):
    text = build_labeled_csv(*classes, "NA")
    with pytest.raises(InputError, match=r"missing=\[\].*missing=\[NA\]"):
        load_file(text, label="y", dropna=dropna)
    assert set(load_file(text, label="y", missing=[]).classes) == {*classes, "NA"}
    assert load_file(text, label="y", missing=["NA"], dropna=True).classes == classes


@pytest.mark.parametrize("cell", ["#DIV/0!", "#REF!", "#NAME?", "#WERT!", "#N/A"])
def test_spreadsheet_error_as_missing_label(load_file, cell):
    frame = pd.DataFrame({"a": 1.5, "y": ["#1", cell, "oak"]})
    for content, name in [(frame.to_csv(), "data.csv"), (frame.to_parquet(), "data.parquet")]:
        with pytest.raises(InputError, match=r"Row 1 .* column y.*dropna"):
            load_file(content, name, label="y")
        assert load_file(content, name, label="y", dropna=True).classes == ("#1", "oak")


def test_reject_inconsistent_class_spelling(load_file):
    with pytest.raises(InputError, match="'Oak' and 'oak'"):
        load_file(build_labeled_csv("oak", "Oak"), label="y")


@pytest.mark.parametrize(
    "text",
    [
        "1\n2\n2\n1\n",
        "label\n1\n2\n2\n1\n",
        "red oak\nwhite oak\nwhite oak\nred oak",
        "tree\nash\noak\noak\nash\n",
        ",0\n0,1\n1,2\n2,2\n3,1\n",
        "key,tree\nk1,ash\nk2,oak\nk3,oak\nk4,ash\n",
        "row,tree\n0,ash\n1,oak\n,\n2,oak\n3,ash\n,\n",
        "row,tree\n1.0,ash\n2.0,oak\n3.0,oak\n4.0,ash\n",
    ],
)
def test_read_label_file(load_file, tmp_path, text):
    (tmp_path / "y.txt").write_text(text)
    dataset = load_file(POINTS_CSV, label=str(tmp_path / "y.txt"))
    assert (dataset.y.tolist(), dataset.features) == ([0, 1, 1, 0], ("a",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n2\n2\n", "3 labels, and the data has 4"),
        ("1\n2\n2\n1\n1\n", "5 labels"),
        ("row,tree\n1,ash\n0,oak\n2,oak\n3,ash\n,\n", "same order"),
        ("ash\noak\noak\nash\nash\n", "5 labels"),
        ("tree\noak\noak\noak\n", "3 labels below 'tree'"),
        ("label\n1\n2\n2\n", "3 labels below 'label'"),
        ("key,tree\nk2,ash\nk1,oak\nk3,oak\nk4,ash\n", "same order"),
        ("1,0\n0,1\n0,1\n1,0\n", "2 columns"),
    ],
)
def test_reject_misaligned_label_file(load_file, tmp_path, text, message):
    (tmp_path / "y.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_file(POINTS_CSV, label=str(tmp_path / "y.csv"))


def test_read_binary_label_file(load_file, tmp_path):
    frame = pd.DataFrame({"tree": ["ash", "oak", "oak", "ash"]}, index=["k1", "k2", "k3", "k4"])
    np.save(tmp_path / "y.npy", frame.tree.to_numpy("S3"))
    frame.to_parquet(tmp_path / "y.parquet")
    frame.to_excel(tmp_path / "y.xlsx")
    for suffix in ("npy", "parquet", "xlsx"):
        dataset = load_file(POINTS_CSV, label=str(tmp_path / f"y.{suffix}"))
        assert (dataset.y.tolist(), dataset.classes) == ([0, 1, 1, 0], ("ash", "oak"))


@pytest.mark.parametrize("line_template", ["{1}\n", "{0},{1}\n", "{0},{1},\n"])
@pytest.mark.parametrize(
    ("first", "second"), [("1.1", "1.10"), ("01", "1"), ("9007199254740992", "9007199254740993")]
)
def test_label_file_distinguishes_equal_floats(load_file, tmp_path, line_template, first, second):
    labels = [first, second, second, first]
    rows = [line_template.format(row, label) for row, label in enumerate(labels)]
    (tmp_path / "y.csv").write_text("".join(rows))
    dataset = load_file(POINTS_CSV, label=str(tmp_path / "y.csv"))
    assert [dataset.classes[index] for index in dataset.y] == labels


def test_align_label_file_with_float32_column(load_file, tmp_path):
    frame = pd.DataFrame({"a": np.float32([1.1, 2.3, 7.7, 4.9])})
    points, path = frame.to_parquet(), tmp_path / "y.csv"
    frame["tree"] = ["ash", "oak", "oak", "ash"]
    frame.to_csv(path, index=False)
    assert load_file(points, "x.parquet", label=str(path)).y.tolist() == [0, 1, 1, 0]
    frame[::-1].to_csv(path, index=False)
    with pytest.raises(InputError, match="same order"):
        load_file(points, "x.parquet", label=str(path))
