"""Text stays text in a spreadsheet, and numbers keep their precision."""

import csv
import io

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from kbench.storage.csv_export import format_csv


def parse_exported_rows(table):
    return list(csv.reader(io.StringIO(format_csv(table), newline="")))


def test_escape_formulas():
    formulas = ["=1+1", "@SUM(A1)", " +cmd", "-2+3"]
    other_texts = ["a\r=1", "-2.5", "plain"]
    header, *rows = parse_exported_rows(pd.DataFrame({"=head": formulas + other_texts, "x": -1}))
    assert header == ["'=head", "x"]
    expected_texts = [f"'{formula}" for formula in formulas] + other_texts
    assert rows == [[text, "-1"] for text in expected_texts]


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_float_round_trip(values):
    _, *rows = parse_exported_rows(pd.DataFrame({"x": values}))
    assert [float(row[0]) for row in rows] == values
