"""`kbench predict`, and `init_centers` from a file."""

from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

from kbench.config.loader import load_config
from kbench.process.shared_memory import SharedArrayStore
from kbench.sweep.planning import build_plan

pytestmark = pytest.mark.slow

FEATURES = ["size", "income", "=age"]
X = np.random.default_rng(0).normal(size=(60, 3)) * [1, 1000, 10] + [0, 5000, 40]
FRAME = pd.DataFrame(X, columns=FEATURES).assign(key=np.arange(60) + 700, kind=list("ab") * 30)
TABLE_SETTINGS = ["dataset.id=key", "dataset.label=kind", "dataset.scale=true"]


@pytest.fixture(scope="module")
def fit_directory(run_cli, tmp_path_factory):
    directory = tmp_path_factory.mktemp("fit")
    FRAME.to_csv(directory / "train.csv", index=False)
    settings = [*TABLE_SETTINGS, "dataset.missing=[-999]", "k=4", "output_dir=fit"]
    run_cli("fit", "train.csv", *settings, cwd=directory)
    return directory / "fit"


def read_labels(directory):
    return pd.read_csv(Path(directory, "labels.csv"))


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["train"] = X[:9]


SHUFFLED = FRAME[:9][["=age", "key", "size", "income"]].assign(other=1.5)
WRITERS = {
    "new.csv": lambda path: SHUFFLED.rename(columns=str.upper).to_csv(path, index=False, sep=";"),
    "new.parquet": SHUFFLED.to_parquet,
    "new.npy": lambda path: np.save(path, X[:9]),
    "new.txt": lambda path: np.savetxt(path, X[:9]),
    "new.h5": write_hdf5,
    "new.npz": lambda path: sparse.save_npz(path, sparse.csr_array(X[:9])),
    "new.mtx": lambda path: io.mmwrite(path, sparse.coo_array(X[:9])),
    "new.svm": lambda path: dump_svmlight_file(X[:9], np.zeros(9), path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_predict_applies_columns_and_scaling(run_cli, fit_directory, name):
    WRITERS[name](name)
    run_cli("predict", fit_directory, name, "output_dir=out")
    labels = read_labels("out")
    assert list(labels.cluster) == list(read_labels(fit_directory).cluster[:9])
    if name in ("new.csv", "new.parquet"):
        assert list(labels.iloc[:, 2]) == list(FRAME.key[:9])


def test_predict_one_row(run_cli, fit_directory):
    FRAME[7:8].to_csv("new.csv", index=False)
    run_cli("predict", fit_directory, "new.csv")
    (directory,) = Path("reports/predict").iterdir()
    assert read_labels(directory).values.tolist() == [[0, *read_labels(fit_directory).iloc[7, 1:]]]


@pytest.mark.parametrize(
    ("frame", "header", "message"),
    [
        (FRAME.drop(columns="income"), True, "Missing 1 feature column: income"),
        (FRAME[FEATURES[:2]], False, "Expected 3 features"),
        (FRAME.assign(income=FRAME.income.mask(FRAME.index == 5)), True, "Row 5"),
        (FRAME.assign(income=FRAME.income.mask(FRAME.index == 6, -999)), True, "Row 6"),
    ],
)
def test_predict_invalid_rows(run_cli, fit_directory, frame, header, message):
    frame.to_csv("new.csv", index=False, header=header)
    assert message in run_cli("predict", fit_directory, "new.csv", status=2).stderr


def test_predict_keeps_fit_labels(run_cli, fit_directory):
    SHUFFLED.to_csv("new.csv", index=False)
    result = run_cli("predict", fit_directory, "new.csv", f"output_dir={fit_directory}", status=2)
    assert "output_dir" in result.stderr
    assert len(read_labels(fit_directory)) == len(FRAME)


def test_fit_without_model_is_refused_and_restored(run_cli, fit_directory):
    Path("old").mkdir()
    Path("old/centers.csv").write_bytes((fit_directory / "centers.csv").read_bytes())
    FRAME.to_csv("train.csv", index=False)
    hint = "init_centers=old/centers.csv max_iter=0"
    assert hint in run_cli("predict", "old", "train.csv", status=2).stderr
    run_cli("fit", "train.csv", *TABLE_SETTINGS, *hint.split(), "output_dir=restored")
    run_cli("predict", "restored", "train.csv", "output_dir=out")
    assert read_labels("out").equals(read_labels(fit_directory))


def test_predict_cosine_with_svmlight_subset(run_cli):
    rows = np.array([[9.0, 0, 0, 1], [8, 0, 0, 0], [0, 1, 0, 0], [0, 70, 1, 0], [0, 0, 2, 0]])
    dump_svmlight_file(rows, np.zeros(5), "train.svm")
    dump_svmlight_file(rows[2:], np.zeros(3), "new.svm")  # It lacks the first and the last index.
    run_cli("fit", "train.svm", "distance=cosine", "init_rows=[0,2,4]", "output_dir=fit")
    run_cli("predict", "fit", "new.svm", "output_dir=out")
    assert list(read_labels("out").cluster) == [1, 1, 2]


def test_predict_without_header_or_label(run_cli):
    FRAME[["kind", "key", *FEATURES]].to_csv("train.csv", index=False, header=False)
    FRAME[["key", *FEATURES]].to_csv("new.csv", index=False, header=False)
    run_cli("fit", "train.csv", "dataset.label=0", "dataset.id=1", "output_dir=fit")
    run_cli("predict", "fit", "new.csv", "output_dir=out")
    assert read_labels("out").equals(read_labels("fit"))


@pytest.mark.parametrize(("columns", "header"), [(FEATURES[::-1], True), (FEATURES, False)])
def test_init_centers_plain_table(columns, header):
    FRAME.to_csv("train.csv", index=False)
    FRAME[columns][:4].to_csv("my centers.csv", index=False, header=header)
    overrides = ["dataset=file", "dataset.path=train.csv", *TABLE_SETTINGS]
    config = load_config([*overrides, "init_centers=my centers.csv"])
    with closing(SharedArrayStore()) as array_store:
        (dataset,) = build_plan(config, array_store).datasets
        assert dataset.info.k_values == (4,)
        assert np.array_equal(dataset.centers, dataset.data.X[:4])


def test_init_centers_content_is_cache_key(run_cli, read_results, monkeypatch):
    monkeypatch.setattr("kbench.sweep.publishing.build_report", lambda *_, **__: {})
    settings = ["backends=[numpy]", "seeds=1", "max_iter=0", "track=false", "output_dir=out"]
    inertia_values = []
    for content in ("x0,x1\n1,1\n10,20\n", "x0,x1\n1,1\n50,20\n"):
        Path("centers.csv").write_text(content)
        run_cli("init_centers=centers.csv", *settings)
        inertia_values.append(read_results("out").inertia[0])
    assert inertia_values[0] < inertia_values[1]
    assert yaml.safe_load(Path("out/config.yaml").read_text())["init_centers"]["sha256"]


def test_init_centers_in_gate(run_cli):
    Path("centers.csv").write_text("x0,x1\n1,1\n10,20\n")
    settings = ["dataset=blobs", "init=given", "init_centers=centers.csv", "backends=[numpy]"]
    run_cli("check", "--update", *settings, "seeds=5", "track=false")
    run_cli("check", *settings, "seeds=5", "track=false")


@pytest.mark.parametrize(
    ("content", "message"),
    [("x0,x1\n", "no rows"), ("1.5,2,3\n4,5,7\n", "Expected 2"), ("x0,x1\n1,\n2,3\n", "Row 0")],
)
def test_init_centers_invalid_file(run_cli, content, message):
    Path("centers.csv").write_text(content)
    error = run_cli("fit", "init_centers=centers.csv", status=2).stderr
    assert "init_centers=centers.csv" in error
    assert message in error
