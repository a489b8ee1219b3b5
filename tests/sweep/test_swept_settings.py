"""Sweeps of `max_iter`, `tol`, dataset keys and backend options."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

import kbench
from kbench.config.loader import load_config
from kbench.storage.manifest import read_manifest

pytestmark = pytest.mark.usefixtures("_skip_report")

SETTINGS = ("backends=[numpy]", "k=8", "n_init=1", "seeds=1", "track=false", "output_dir=out")
JOURNAL_PATH = Path("out/journal.jsonl")


def read_journal():
    return [json.loads(line) for line in JOURNAL_PATH.read_text().splitlines()]


@pytest.mark.slow
def test_new_value_resumes_other_values():
    first_results = kbench.run(*SETTINGS, "max_iter=2")
    # The released format has no max_iter or tol in the journal, and no lists in the manifest.
    (record,) = read_journal()
    del record["max_iter"], record["tol"]
    JOURNAL_PATH.write_text(json.dumps(record) + "\n")

    results = kbench.run(*SETTINGS, "max_iter=-1,0..2", "tol=0,1e-4")
    assert len(read_journal()) == len(results) == 8
    results = results[results["tol"] == 1e-4].set_index("max_iter")
    assert results.index.tolist() == [0, 1, 2, -1]
    assert results["n_iter"].tolist()[:3] == [0, 1, 2]
    assert (results["inertia"].diff().dropna() < 0).all()
    assert results.loc[2, "time_s"] == first_results.loc[0, "time_s"]


@pytest.mark.slow
def test_max_iter_0_scores_initial_centers(write_file):
    write_file("custom.py", "def fit(X, task):\n    raise RuntimeError\n")
    write_file("points.csv", "x,y\n0,0\n3,4\n100,0\n")
    arguments = (*SETTINGS, "backends=[custom.fit]", "max_iter=0", "k=2")
    results = kbench.run(*arguments, "dataset=file", "dataset.path=points.csv", "init_rows=[0,2]")
    assert results.loc[0, ["status", "inertia", "n_iter", "time_s"]].tolist() == ["ok", 25, 0, 0]
    (dataset,) = read_manifest(Path("out")).datasets
    assert dataset.dominant_feature == "x"
    assert dataset.dominant_variance_share == pytest.approx(0.99835, abs=1e-5)
    assert kbench.run(*arguments, "init=native")["status"].tolist() == ["unsupported"]


@pytest.mark.slow
def test_swept_columns(read_results):
    overrides = ("dataset.n_samples=50,100", "backend.bbox.min_offset=0.1,1")
    kbench.run(*SETTINGS, "backends=[numpy,bbox]", "dataset.best_known={8:2}", *overrides)
    results = read_results("out")
    assert list(results.columns[-2:]) == ["dataset.n_samples", "backend.min_offset"]
    assert results["dataset.n_samples"].tolist() == [50] * 3 + [100] * 3
    assert results["n_samples"].tolist() == results["dataset.n_samples"].tolist()
    assert results["backend.min_offset"].fillna(-1).tolist() == [-1, 0.1, 1] * 2
    expected_gap = results["inertia"] / 2 - 1
    pd.testing.assert_series_equal(results["best_known_gap"], expected_gap, check_names=False)
    manifest = read_manifest(Path("out"))
    assert [dataset.base_name for dataset in manifest.datasets] == ["blobs", "blobs"]
    assert [backend.base_name for backend in manifest.backends] == ["numpy", "bbox", "bbox"]


def test_experiment_file_sweeps_dataset_key():
    config = load_config(["+experiment=scaling"])
    row_counts = [dataset.source.n_samples for dataset in config.datasets]
    assert row_counts == [3000, 10_000, 30_000, 100_000, 300_000]


def test_cfg_job_prints_loadable_config(run_cli, write_file):
    arguments = ("+experiment=convergence", "time_budget=2,1")
    text = run_cli("-m", *arguments, "--cfg", "job").stdout
    assert yaml.safe_load(text)["time_budget"] == [1, 2]
    write_file("conf/experiment/copy.yaml", text)
    assert load_config(["+experiment=copy"]).settings == load_config(arguments).settings


@pytest.mark.parametrize("key", ["hydra.run.dir", "hydra.sweep.dir"])
def test_hydra_directory_error(run_cli, key):
    assert "output_dir" in run_cli("--multirun", f"{key}=out", status=2).stderr


def test_experiment_name_precedence(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "from environment")
    assert load_config([]).settings.experiment_name == "from environment"
    name = "/Users/a@example.invalid/k, n"
    assert load_config([f"experiment_name={name}"]).settings.experiment_name == name
