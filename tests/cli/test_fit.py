"""`kbench fit`, as users run it."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

SIX_POINTS_CSV = "x,y\n0,0\n1,0\n8,2\n20,20\n21,26\n22,21\n"


def read_output_tables():
    return pd.read_csv("out/labels.csv"), pd.read_csv("out/centers.csv")


@pytest.mark.parametrize(
    ("arguments", "centers", "inertia"),
    [
        ("init_rows=[0,3] max_iter=-1", [[3, 2 / 3], [21, 67 / 3]], "63.33333333"),
        (
            "init_centers=[[0,0],[20,20]] backends=[bbox] backend.bbox.min_offset=0.1",
            [[4, 1], [21, 23]],
            "68",
        ),
    ],
)
def test_worked_example(run_cli, write_file, arguments, centers, inertia):
    stdout = run_cli(
        "fit", write_file("six (1).csv", SIX_POINTS_CSV), *arguments.split(), "output_dir=out"
    ).stdout
    assert f"inertia     {inertia}\niterations  2\n" in stdout
    labels, actual_centers = read_output_tables()
    assert labels.to_dict("list") == {"row": [0, 1, 2, 3, 4, 5], "cluster": [0, 0, 0, 1, 1, 1]}
    assert list(actual_centers.columns) == ["cluster", "size", "x", "y"]
    np.testing.assert_allclose(actual_centers, np.column_stack([[0, 1], [3, 3], centers]))
    assert Path("out/clusters.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("init_argument", ["init_rows=[0,3]", "init_centers=[[1,100],[9,900]]"])
def test_keep_source_row_indices_and_units(run_cli, write_file, init_argument):
    write_file("p.csv", "name,size,=b\n=1+1,1,100\nb,,5\nc,3,300\nd,9,900\ne,11,700\n")
    arguments = ["dataset.id=name", "dataset.dropna=true", "dataset.scale=true", "output_dir=out"]
    run_cli("fit", init_argument, "p.csv", *arguments)
    labels, centers = read_output_tables()
    assert labels.to_numpy().tolist() == [[0, 0, "'=1+1"], [2, 0, "c"], [3, 1, "d"], [4, 1, "e"]]
    assert list(centers.columns) == ["cluster", "size", "source_size", "'=b"]
    np.testing.assert_allclose(centers, [[0, 2, 2, 200], [1, 2, 10, 800]])


def test_fit_iris(run_cli):
    stdout = run_cli("fit", "dataset=iris", "backends=[sklearn]").stdout
    assert "78.8514" in stdout
    assert "ARI         0.7302" in stdout
    assert len(list(Path("reports/fit").glob("*/clusters.png"))) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "k=3"),
        ("k=2..3", "takes one k"),
        ("k=2 backends=[bbox] backend.bbox.min_offset=1,2", "one value for each option"),
        ("k=2 backend.bbox.min_offset=1", "no effect"),
        ("init_rows=[0,6] dataset.dropna=true", "row 6 of p was dropped"),
    ],
)
def test_reject_invalid_input(run_cli, write_file, arguments, message):
    write_file("p.csv", SIX_POINTS_CSV + ("1,NA\n" if "dropna" in arguments else ""))
    assert message in run_cli("fit", "p.csv", *arguments.split(), status=2).stderr
    assert os.listdir() == ["p.csv"]


def test_report_backend_failure(run_cli, write_file):
    write_file("bad.py", "def fit(X, task): return None")
    assert "not kbench.Fit" in run_cli("fit", "backends=[bad.fit]", status=1).stderr
