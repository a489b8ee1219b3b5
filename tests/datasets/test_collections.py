"""Globs, `best_known`, and the experiments over many datasets."""

import pytest

from kbench.config.loader import load_config
from kbench.errors import InputError


def select_datasets(*arguments):
    return {dataset.name: dataset for dataset in load_config(arguments).datasets}


def select_files(pattern, *arguments):
    return select_datasets("dataset=file", f"dataset.path={pattern}", *arguments)


@pytest.fixture
def data_directory(write_file):
    for name, labels in (("b", "xyy"), ("a", "xxy"), ("a2", "xyx")):
        write_file(f"data/{name}.data", "0.5 1.5\n2.5 0.5\n7.5 9.5\n")
        write_file(f"data/{name}.labels", "\n".join(labels).replace("x", "1").replace("y", "2"))


@pytest.mark.usefixtures("data_directory")
@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("data/*.data", "data/*.labels"),
        ("./**/*.data", "**/*.labels"),
        ("data/[ab]*.data", "data/[ab]*.labels"),
    ],
)
def test_pair_each_file_with_its_labels(path, label):
    datasets = select_files(path, f"dataset.label={label}")
    labels = {name: dataset.source.load().y.tolist() for name, dataset in datasets.items()}
    assert list(labels.items()) == [("a", [0, 0, 1]), ("a2", [0, 1, 0]), ("b", [0, 1, 1])]


@pytest.mark.usefixtures("data_directory")
@pytest.mark.parametrize(
    ("path", "label", "message"),
    [
        ("data/*.csv", "null", r"data/\*\.csv matches no file"),
        ("data/*.data", "data/a*.labels", r"a\.data has no labels file data/aa\.labels"),
        ("data/*.data", "*/*.labels", "needs the same wildcards"),
    ],
)
def test_reject_invalid_glob(path, label, message):
    with pytest.raises(InputError, match=message):
        select_files(path, f"dataset.label={label}")


def test_name_files_uniquely(write_file):
    for path in ("x/p.csv", "y/p.csv", "q[1].csv", "q1.csv"):
        write_file(path, "")
    assert list(select_files("*/p.csv")) == ["x/p.csv", "y/p.csv"]
    assert list(select_files("q[1].csv")) == ["q[1]"]
    names = list(select_files("x/*", "dataset.name=mine", "dataset.scale=false,true"))
    assert names == ["mine-p[scale=False]", "mine-p[scale=True]"]


def test_limit_matched_file_count(write_file):
    for index in range(201):
        write_file(f"{index}.csv", "")
    with pytest.raises(InputError, match="201 datasets"):
        select_files("*.csv")


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("dataset.path=copy.gz", {15: 8.9176156e12}),
        ("dataset.scale=false", {15: 8.9176156e12}),
        ("dataset.scale=true", {}),
        ("dataset.sample=100", {}),
        ("dataset.best_known={2: 1.5e3, 3: 7}", {2: 1500, 3: 7}),
    ],
)
def test_keep_best_known_only_for_same_points(override, expected):
    assert select_datasets("dataset=s1", override)["s1"].best_known == expected


@pytest.mark.parametrize("value", ["5", "{0:1}", "{2:-1}", "{2:nan}"])
def test_reject_invalid_best_known(value):
    with pytest.raises(InputError, match=r"dataset\.best_known="):
        select_datasets(f"dataset.best_known={value}")


def test_new_builtin_name_can_still_name_blobs():
    assert select_datasets("dataset.name=s1")["s1"].kind == "blobs"


def test_sipu_sets_have_checksums_and_best_known():
    datasets = select_datasets("+experiment=sipu")
    assert len({dataset.source.sha256 for dataset in datasets.values()}) == 10
    for name, dataset in datasets.items():
        assert dataset.source.path.endswith(f"/{name}.data.gz")
        assert dataset.source.label.endswith(f"/{name}.labels0.gz")
        assert list(dataset.best_known) == [dataset.k]


def test_standard_datasets_load_without_download():
    datasets = select_datasets("+experiment=standard").values()
    assert {dataset.kind for dataset in datasets} == {"bundled", "blobs", "uniform"}
    contents = {dataset.source.load().X.tobytes() for dataset in datasets}
    assert len(contents) >= 12
