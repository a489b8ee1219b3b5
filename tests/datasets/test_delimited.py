"""Delimited text: each variant loads like the clean file, or the error names the override."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.datasets.readers import tokenizer
from kbench.errors import InputError

CLEAN_CSV = "width,height,kind\n1.5,20,a\n2.5,30,b\n-3.25,45,a\n4.5,7,b\n"
DATA_LINES = CLEAN_CSV.partition("\n")[2]
POINTS = [[1.5, 20], [2.5, 30], [-3.25, 45], [4.5, 7]]
SEMICOLON_CSV = CLEAN_CSV.replace(",", ";")
PLAIN_CHARACTERS = "ab'é"
SYNTAX_CHARACTERS = ' ,;|\t"\n'
FLOATS = np.random.default_rng(0).normal(size=(12, 3))

EQUIVALENT_VARIANTS = {
    "clean": CLEAN_CSV,
    "semicolons": SEMICOLON_CSV,
    "decimal commas": SEMICOLON_CSV.replace(".", ","),
    "quoted decimal commas": '"'
    + SEMICOLON_CSV.replace(".", ",").replace(";", '","').replace("\n", '"\n"')[:-1],
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "pipes": CLEAN_CSV.replace(",", "|"),
    "spaces": CLEAN_CSV.replace(",", " "),
    "space after comma": CLEAN_CSV.replace(",", " , "),
    "byte-order character": "\ufeff" + CLEAN_CSV,
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "empty lines": "\n" + CLEAN_CSV.replace("\n", "\n\n  \n"),
    "only separators": CLEAN_CSV.replace("b\n", "b\n,,\n"),
    "trailing separator": CLEAN_CSV.replace("\n", ",\n"),
    "trailing separator in the data": "width,height,kind\n" + DATA_LINES.replace("\n", ",\n"),
    "trailing separator in the header": "width,height,kind,\n" + DATA_LINES,
    "title": "Boxes of 2024\n\n" + CLEAN_CSV,
    "padded title": "Boxes,,\nRows,4,\n,,\n" + CLEAN_CSV,
    "comment": "# made by hand, today, twice\n" + CLEAN_CSV,
    "numpy header": "# " + CLEAN_CSV,
    "sep line": "sep=;\n" + SEMICOLON_CSV,
    "letter case": CLEAN_CSV.replace("kind", " KIND"),
    "pandas index": ",width,height,kind\n0,1.5,20,a\n1,2.5,30,b\n2,-3.25,45,a\n3,4.5,7,b\n",
    "index saved twice": ",Unnamed: 0,width,height,kind\n"
    "0,7,1.5,20,a\n1,3,2.5,30,b\n2,9,-3.25,45,a\n3,4,4.5,7,b\n",
    "R write.table": '"width" "height" "kind"\n'
    '"1" 1.5 20 "a"\n"2" 2.5 30 "b"\n"5" -3.25 45 "a"\n"9" 4.5 7 "b"\n',
}


@pytest.mark.parametrize("text", EQUIVALENT_VARIANTS.values(), ids=EQUIVALENT_VARIANTS)
def test_equivalent_variants(load_file, text):
    dataset = load_file(text, label="kind")
    assert dataset.X.tolist() == POINTS
    assert dataset.features == ("width", "height")
    assert (dataset.y.tolist(), dataset.classes) == ([0, 1, 0, 1], ("a", "b"))
    assert dataset.source_rows is None
    assert dataset.is_private


# The content, a pattern of the error message, and the overrides that resolve the error.
AMBIGUOUS_VARIANTS = {
    "units": (CLEAN_CSV.replace("kind\n", "kind\ncm,mm,\n"), r"skip=\[2\]", {"skip": 2}),
    "two headers": ("a,b,c\n" + CLEAN_CSV, r"skip=\[1\]", {"skip": [1]}),
    "title, no header": ("Boxes\n" + DATA_LINES, r"skip=\[1\]", {"skip": [1]}),
    "years": ("2019,2020,kind\n" + DATA_LINES, "header=true", {"header": True}),
    "years below a title": (
        "Boxes,,\n2019,2020,kind\n" + DATA_LINES,
        "header=true",
        {"header": True},
    ),
    "years below a header": (
        "a,b,c\n2019,2020,kind\n" + DATA_LINES,
        r"skip=\[1\]",
        {"skip": 1, "header": True},
    ),
    "a number among names": ("width,50,kind\n" + DATA_LINES, "header=true", {"header": True}),
    "0, 1 above whole numbers": ("0,1,kind\n" + DATA_LINES, "header=true", {"header": True}),
    "text in the first row": (
        "1,oops,a\n" + DATA_LINES,
        "dropna",
        {"header": False, "dropna": True},
    ),
    "total": (CLEAN_CSV + "9,9,Total\n", "footer=1", {"footer": 1}),
    "unnamed total": (CLEAN_CSV + "5.25,102,\n", "footer=1", {"footer": 1}),
    "footnote": (CLEAN_CSV + "Source: us\n", "Line 6 has 1 field", {"footer": 1}),
    "short line": (CLEAN_CSV.replace("2.5", "8,9\n2.5"), "Line 3 has 2 fields", {"skip": 3}),
    "long line": (CLEAN_CSV.replace("2.5", "1,234,5,a\n2.5"), "Line 3 has 4 fields", {"skip": 3}),
    "long first line": (
        CLEAN_CSV.replace("1.5", "1,2,3,a\n1.5"),
        "Line 2 has 4 fields",
        {"skip": 2},
    ),
    "cp1252": (
        CLEAN_CSV.replace("kind", "é").encode("cp1252"),
        "encoding=cp1252",
        {"encoding": "cp1252"},
    ),
    "utf-16": (CLEAN_CSV.encode("utf-16"), "encoding=utf-16", {"encoding": "utf-16"}),
}


@pytest.mark.parametrize(
    ("text", "message", "overrides"), AMBIGUOUS_VARIANTS.values(), ids=AMBIGUOUS_VARIANTS
)
def test_ambiguous_input_error_names_override(load_file, text, message, overrides):
    with pytest.raises(InputError, match=message):
        load_file(text)
    assert load_file(text, **overrides).X.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("0,0\n1,0\n8,2\n", [[0, 0], [1, 0], [8, 2]]),
        ("1,2,3\n4,5,6\n9,8,8\n", [[1, 2, 3], [4, 5, 6], [9, 8, 8]]),
        ("0\n1\n10\n11\n", [[0], [1], [10], [11]]),
        ("1,5;2,5\n3,5;4,25\n", [[1.5, 2.5], [3.5, 4.25]]),
        ("   1.5    20\n -13.5     7\n\t2 \t 3 \n", [[1.5, 20], [-13.5, 7], [2, 3]]),
        ("# two points\n# of two numbers\n1 2\n5 4\n", [[1, 2], [5, 4]]),
        ("1.5\t2\n" * 30 + "3\t\t4\n", [[1.5, 2]] * 30 + [[3, 4]]),
        ("1e3,2\n", [[1000, 2]]),
    ],
)
def test_missing_header_keeps_all_rows(load_file, text, points):
    assert load_file(text, "data.txt").X.tolist() == points


@pytest.mark.parametrize("index", [False, True])
def test_pandas_default_column_names(load_file, index):
    dataset = load_file(pd.DataFrame(FLOATS).assign(target="a").to_csv(index=index), label="target")
    assert dataset.features == ("0", "1", "2")
    np.testing.assert_allclose(dataset.X, FLOATS, rtol=1e-13)


@pytest.mark.parametrize("names", [[1, 2, 3], [400, 410, 420], [0.5, 20, 100]])
def test_numeric_header_is_ambiguous(load_file, names):
    text = pd.DataFrame(FLOATS, columns=names).to_csv(index=False)
    with pytest.raises(InputError, match="header=true"):
        load_file(text)
    assert len(load_file(text, header=True).X) == len(FLOATS)


@pytest.mark.parametrize(
    ("cell", "sep", "thousands"),
    [
        ('"1,234.5"', ",", "comma"),
        ("1,234.5", "\t", "comma"),
        ("1.234,5", ";", "."),
        ("1 234,5", ";", "space"),
        ("1\u00a0234,5", ";", "space"),
        ("1'234.5", ";", "apostrophe"),
    ],
)
def test_thousands_separator_detection(load_file, cell, sep, thousands):
    text = f"x{sep}day\n7{sep}31.01.2024\n{cell}{sep}01.02.2024\n12{sep}02.02.2024\n"
    assert load_file(text, dropna=True).X.tolist() == [[7], [1234.5], [12]]
    assert load_file(text, thousands=thousands).X.tolist() == [[7], [1234.5], [12]]


def test_dropna_rejects_number_format_mismatch(load_file):
    with pytest.raises(InputError, match=r"Row 2 .* column x.*dataset\.decimal"):
        load_file("x;y\n1.5;7\n2.5;3\n4,5;9\n", dropna=True)


@pytest.mark.parametrize("sep", [";", "\t", "|", " "])
@pytest.mark.parametrize("integer_row_count", [0, 1, 300])
@pytest.mark.parametrize(("character", "name"), [(",", "comma"), (".", "point")])
def test_three_digits_after_separator_are_ambiguous(
    load_file, character, name, integer_row_count, sep
):
    text = "x;y\n" + "980;8\n" * integer_row_count + f"1{character}037;5\n2{character}114;7\n"
    text = text.replace(";", sep)
    with pytest.raises(InputError, match=r"dataset\.decimal"):
        load_file(text, sep=sep)
    assert load_file(text, sep=sep, decimal=name).X[-2, 0] == 1.037
    assert load_file(text, sep=sep, thousands=name).X[-2, 0] == 1037


@pytest.mark.parametrize("cells", ["1.037;2,5", "1,037;2.5"])
def test_mixed_separators_are_ambiguous(load_file, cells):
    with pytest.raises(InputError, match=r"1.037 can be"):
        load_file(f"x;y\n{cells}\n7;8\n")


@pytest.mark.parametrize("cell", ["2.5", "2,5"])
def test_first_fraction_after_sample(load_file, cell):
    assert load_file("x\ty\n" + "7\t8\n" * 300 + f"{cell}\t3\n").X[-1].tolist() == [2.5, 3]


@pytest.mark.parametrize("total", ["9,9,Total\n", "5.25,102,All\n"])
@pytest.mark.parametrize(
    ("template", "settings", "message", "overrides"),
    [
        ("{header}\n{total}{body}", {}, r"skip=\[3\]", {"skip": 3}),
        ("{header}{body}{total}Source: us,,\n", {}, "footer=2", {"footer": 2}),
        ("{header}{body}{total}Source: us\n", {"footer": 1}, "footer=2", {"footer": 2}),
    ],
)
def test_totals_row_positions(load_file, total, template, settings, message, overrides):
    text = template.format(header="width,height,kind\n", total=total, body=DATA_LINES)
    with pytest.raises(InputError, match=message):
        load_file(text, dropna=True, **settings)
    assert load_file(text, **overrides).X.tolist() == POINTS


def test_footer_zero_keeps_totals_row(load_file):
    assert len(load_file(CLEAN_CSV + "9,9,Total\n", footer=0).X) == 5


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("a,kind\ncm,\n1.5,x\n2.5,y\n7,y\n", {}),
        ("a,b,c\n,kg,\n1.5,2,3\n2.5,7,1\n7,4,4\n", {}),
        ("a,b,c\ncm,1,kg\n1.5,2,3\n2.5,7,1\n7,4,4\n", {}),
        ("a,b\ncm,kg\n1.5,2\n2.5,7\n7,4\n", {"header": True}),
        ("a,b\ncm,kg\n1.5,2\n2.5,7\n7,4\n", {}),
    ],
)
def test_units_row_suggests_skip(load_file, text, settings):
    with pytest.raises(InputError, match=r"dataset\.skip=\[2\]") as error_info:
        load_file(text, **settings)
    assert "dropna" not in str(error_info.value)
    assert load_file(text, skip=2).X[:, 0].tolist() == [1.5, 2.5, 7]


def test_text_in_first_row_suggests_dropna(load_file):
    with pytest.raises(InputError, match=r"Row 0 .*dropna"):
        load_file("a,b,c\noops,2,3\n2.5,7,1\n7,4,4\n")


def test_negative_position_with_empty_last_column(load_file):
    text = "0.5,1.5,7,\n4.5,2.5,3,\n"
    with pytest.raises(InputError, match=r"dataset\.label=2"):
        load_file(text, label=-1)
    assert load_file(text, label=2).classes == ("3", "7")


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ("1,2", "Line 302 has 2 fields"),
        ("1,2,3,4", "Line 302 has 4 fields"),
        ("oops,2,3", "Row 300 .* column a: 'oops'"),
        ("NA,NA,NA", "Row 300 .* missing"),
    ],
)
def test_invalid_row_after_sample(load_file, last_line, message):
    with pytest.raises(InputError, match=message):
        load_file("a,b,c\n" + "1.5,2,3\n" * 300 + last_line, columns=["a", "b"])


def test_invalid_encoding_after_sample(load_file):
    with pytest.raises(InputError, match="encoding=cp1252"):
        load_file(("a,b\n" + "1.5,x\n" * 30_000 + "2,é\n").encode("cp1252"))


@pytest.mark.parametrize("line_index", range(1, 9))
def test_irregular_line_at_block_boundary(load_file, line_index, monkeypatch):
    monkeypatch.setattr(tokenizer, "_BLOCK_CHARACTER_COUNT", 1)
    lines = ["a,b,note\n"] + [f'{index}.5,2,"{"x" * 1000}\n,{"y" * 1000}"\n' for index in range(8)]

    def load_with_line(line):
        return load_file(
            "".join([*lines[:line_index], line, *lines[line_index:]]), columns=["a", "b"]
        )

    assert load_with_line(",,\n").X.tolist() == [[index + 0.5, 2] for index in range(8)]
    for line in ("1,2\n", "1,2,3,4\n"):
        with pytest.raises(InputError, match=f"Line {line_index + 1} has"):
            load_with_line(line)


@pytest.mark.slow
def test_text_in_late_block(load_file, monkeypatch):
    monkeypatch.setattr(tokenizer, "_BLOCK_CHARACTER_COUNT", 100_000)
    dataset = load_file("a,b\n" + "1.5,2\n" * 300_000 + "oops,3\n2.5,4\n", dropna=True)
    assert (dataset.dropped_row_count, dataset.X.sum(axis=0).tolist()) == (1, [450_002.5, 600_004])


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_compressed_file(load_file, suffix, module):
    compressed = module.compress(CLEAN_CSV.encode())
    assert load_file(compressed, f"data.csv.{suffix}").X.tolist() == POINTS
    with pytest.raises(InputError, match="Cannot read"):
        load_file(compressed[:-20], f"data.csv.{suffix}")


@pytest.mark.parametrize("suffix", ["zip", "tar", "tar.gz"])
def test_archive_with_one_file(load_file, tmp_path, suffix):
    path = tmp_path / f"saved.csv.{suffix}"
    pd.read_csv(io.StringIO(CLEAN_CSV)).to_csv(path, index=False)
    assert load_file(path.read_bytes(), f"data.csv.{suffix}").X.tolist() == POINTS


def test_archive_with_two_files(load_file):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("train.csv", CLEAN_CSV)
        archive.writestr("test.csv", CLEAN_CSV)
    with pytest.raises(InputError, match="exactly one file, but it holds 2"):
        load_file(stream.getvalue(), "data.zip")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\n", "No column of numbers"),
        ("a,b,c,d\n1,2\n3,4\n", "Line 1"),
    ],
)
def test_no_numeric_data(load_file, text, message):
    with pytest.raises(InputError, match=message):
        load_file(text)


def generate_notes(alphabet):
    return st.lists(st.text(alphabet, max_size=6), min_size=4, max_size=12)


@pytest.mark.slow
@given(
    seed=st.integers(0, 99),
    width=st.integers(1, 4),
    notes=generate_notes(PLAIN_CHARACTERS) | generate_notes(PLAIN_CHARACTERS + SYNTAX_CHARACTERS),
    separators=st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ",")]),
    has_index=st.booleans(),
    empty_line=st.sampled_from(["", "\n", "{0}{0}\n"]),
)
def test_pandas_csv_round_trip(load_file, seed, width, notes, separators, has_index, empty_line):
    X = np.random.default_rng(seed).normal(size=(len(notes), width))
    frame = pd.DataFrame(X).add_prefix("f").assign(note=["n" + note for note in notes])
    sep, decimal = separators
    options = {"sep": sep, "decimal": decimal, "index": has_index}
    empty_line = empty_line.format(sep)
    if width + has_index < 2:  # With two columns, an empty row has one separator.
        empty_line = empty_line[1:]
    text = frame[:2].to_csv(**options) + empty_line + frame[2:].to_csv(header=False, **options)
    np.testing.assert_allclose(load_file(text, sep=sep).X, X, rtol=1e-12)
    try:
        np.testing.assert_allclose(load_file(text).X, X, rtol=1e-12)
    except InputError as error:
        # Detection may fail only if a cell contains CSV syntax, and must then name the setting.
        has_syntax_character = any(character in SYNTAX_CHARACTERS for character in "".join(notes))
        if not has_syntax_character or "dataset.sep" not in str(error):
            raise


def test_unclosed_quote_error(load_file):
    with pytest.raises(InputError, match="not closed until 2 lines later"):
        load_file('x,y,name\n1.5,2,p\n3.5,4,"q\n5.5,1,r\n7.5,8,"s\n9.5,3,t\n')


@pytest.mark.parametrize(
    ("cells", "settings", "classes"),
    [
        ("1.1 1.10 01 1", {}, {"1.1", "1.10", "01", "1"}),
        ("1.000e+00 1.200e+01 1 12.0", {}, {"1", "12"}),
        ("1 2 -999 -999.0", {"missing": [-999.0], "dropna": True}, {"1", "2"}),
    ],
)
def test_numeric_class_names(load_file, cells, settings, classes):
    rows = "".join(f"{index * index}.5,{cell}\n" for index, cell in enumerate(cells.split()))
    assert set(load_file(f"x,kind\n{rows}", label="kind", **settings).classes) == classes


@pytest.mark.parametrize("header", ["x,tag,kind\n", "x,tag,kind,\n"])
def test_negative_positions_with_trailing_separator(load_file, header):
    rows = "0.5,007,1.1,\n4.5,010,1.10,\n2.5,012,1.1,\n9.5,020,1.10,\n"
    dataset = load_file(header + rows, label=-1, id=-2)
    assert set(dataset.classes) == {"1.1", "1.10"}
    assert [list(key) for key in dataset.key_columns.values()] == [["007", "010", "012", "020"]]


@pytest.mark.parametrize("delimiter", ["\t", " "])
@pytest.mark.parametrize("ambiguous_row_count", [0, 3000])
def test_savetxt_with_three_decimals(load_file, delimiter, ambiguous_row_count):
    expected = [[12.345, -1.5]] * (ambiguous_row_count + 2) + [[0.123, 7.25]]
    stream = io.StringIO()
    np.savetxt(stream, expected, fmt="%.3f", delimiter=delimiter)
    assert load_file(stream.getvalue(), "data.txt").X.tolist() == expected
