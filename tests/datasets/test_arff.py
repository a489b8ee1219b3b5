"""ARFF files."""

import pytest

from kbench.errors import InputError

ARFF = """% note
@RELATION r
@ATTRIBUTE 'a' REAL
@attribute b integer
@ATTRIBUTE Class {1,2}
@DATA
1.5,2.5,2
?,3,1
4,5,1 % note, with a comma
"""


@pytest.mark.parametrize("separator", [",", ", ", "  ", "\t"])
def test_arff_separators(load_file, separator):
    text = ARFF.replace(",", separator)
    dataset = load_file(text, "data.arff", label="class", dropna=True)
    assert (dataset.X.tolist(), dataset.features) == ([[1.5, 2.5], [4, 5]], ("a", "b"))
    assert dataset.y.tolist() == [1, 0]
    assert load_file(text, "data.arff", dropna=True).excluded_columns == {"Class": "categories"}


@pytest.mark.parametrize("row", ["1,2", "1,5,2,1", "1,,1", "oops,2,1", "{0 1, 2 1}", "1,2,3"])
def test_invalid_row_error_has_line_number(load_file, row):
    with pytest.raises(InputError, match=r"data\.arff: line 10"):
        load_file(ARFF + row, "data.arff", dropna=True)


def test_quoted_names_strings_and_dates(load_file):
    text = r"""@relation 'a relation'
@attribute "a b" numeric
@attribute	note	string
@attribute day date "yyyy-MM-dd HH:mm"
@attribute 'tree\'s kind' {'é, 5%', red oak, "?"}
@data
1.5, 'it\'s, here', "2024-01-02 10:00", 'é, 5%'
2.5,?,?,red oak
4.5,plain,?,"?"
"""
    dataset = load_file(text, "data.arff", label="tree's kind")
    assert (dataset.features, dataset.X.tolist()) == (("a b",), [[1.5], [2.5], [4.5]])
    assert [dataset.classes[index] for index in dataset.y] == ["é, 5%", "red oak", "?"]
    assert set(dataset.excluded_columns) == {"note", "day"}


def test_declared_classes_may_differ_in_case(load_file):
    text = "@relation r\n@attribute a real\n@attribute c { hAd, had}\n@data\n1.5,had\n2.5,hAd\n"
    assert load_file(text, "data.arff", label="c").classes == ("hAd", "had")


def test_numeric_categories_require_columns(load_file):
    attributes = "@attribute u {0,1}\n@attribute v {0,3}\n@attribute age real\n@attribute c {1,2}"
    text = f"@relation r\n{attributes}\n@data\n0,3,55,1\n1,0,8,2\n"
    with pytest.raises(InputError, match=r"dataset\.columns=\[0,1,2\]"):
        load_file(text, "data.arff", label="c")
    assert load_file(text, "data.arff", columns=[0, 1, 2]).X.tolist() == [[0, 3, 55], [1, 0, 8]]
