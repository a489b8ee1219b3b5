"""The MLflow experiment that a sweep, `track` and `check` log to."""

import shutil
from pathlib import Path

import pytest

from kbench.tracking.schema import create_sqlite_store

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_track_in_process", "_skip_figures")]


@pytest.fixture
def list_experiments(copy_empty_store, create_client, search_runs):
    """Return the sorted experiment names of the runs of one `kind`."""
    copy_empty_store()

    def list_experiments(kind="curve"):
        experiment_ids = [run.info.experiment_id for run in search_runs(kind)]
        return sorted(create_client().get_experiment(key).name for key in experiment_ids)

    return list_experiments


def test_new_name_moves_only_own_runs(run_cli, run_sweep, list_experiments, search_runs):
    environment = {"MLFLOW_EXPERIMENT_NAME": "/Users/a/b"}
    run_sweep("out")
    shutil.copytree("out", "copy/out")
    run_cli("track", "copy/out")
    assert len({run.info.run_name for run in search_runs("curve")}) == 2

    run_cli("track", "out", env=environment)
    assert list_experiments() == list_experiments("summary") == ["/Users/a/b", "default"]
    run_sweep("out", "experiment_name=mine")
    assert list_experiments() == ["default", "mine"]
    run_cli("track", "out", env=environment)
    assert list_experiments() == ["default", "mine"]
    run_cli("track", "copy/out", "--experiment-name", "other", env=environment)
    assert list_experiments() == list_experiments("summary") == ["mine", "other"]


def test_absolute_name_creates_no_directory(run_cli, list_experiments, search_runs, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Users/a/b")
    settings = ["backends=[numpy]", "seeds=2", "dataset=iris"]
    run_cli(*settings)
    run_cli("check", "--update", *settings)
    run_cli("check")
    assert list_experiments() == list_experiments("check") == ["/Users/a/b"]
    assert {path.name for path in Path("reports").iterdir()} == {"default", "baseline.json"}
    assert not list(Path().rglob("Users"))
    (check_run,) = search_runs("check")
    assert [item.dataset.name for item in check_run.inputs.dataset_inputs] == ["iris"]


def test_cached_store_has_no_path_of_another_project(create_client, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("first_project", "second_project"):
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        create_sqlite_store(Path("mlflow.db").resolve())
        monkeypatch.setattr("kbench.tracking.schema._create_tables", None)
    assert b"first_project" not in Path("mlflow.db").read_bytes()
    assert create_client().get_experiment("0").name == "Default"
