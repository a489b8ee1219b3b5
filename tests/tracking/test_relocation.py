"""Output directories and projects that are moved or copied keep their runs and artifacts."""

import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_track_in_process", "_skip_figures")]


@pytest.fixture
def create_project(copy_empty_store, monkeypatch):
    def create_project(path):
        path.mkdir()
        monkeypatch.chdir(path)
        copy_empty_store()

    return create_project


def get_k_params(runs):
    return sorted(run.data.params["k"] for run in runs)


def remove_owner_tags():
    """Reduce the runs in ./mlflow.db to what the first release logged."""
    with sa.create_engine("sqlite:///mlflow.db", poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("DELETE FROM tags WHERE key IN ('directory', 'directory_id')")
    for identity_path in Path().rglob(".kbench.identity"):
        identity_path.unlink()


def test_copy_gets_new_runs_and_rename_keeps_runs(
    run_cli, run_sweep, search_runs, copy_empty_store
):
    copy_empty_store()
    run_sweep("a")
    shutil.copytree("a", "b")
    Path("a").rename("renamed")
    run_sweep("b", "k=4")
    assert get_k_params(search_runs("curve")) == ["3", "4"]
    original_tag, copy_tag = (run.data.tags["sweep"] for run in search_runs("summary"))
    assert original_tag != copy_tag

    run_sweep("renamed", "k=5")
    run_cli("track", "b")
    assert get_k_params(search_runs("curve")) == ["4", "5"]
    assert [run.data.tags["sweep"] for run in search_runs("summary")] == [original_tag, copy_tag]


def test_copy_keeps_first_release_runs(run_cli, run_sweep, search_runs, copy_empty_store):
    copy_empty_store()
    run_sweep("a")
    remove_owner_tags()
    shutil.copytree("a", "backup/a")
    run_cli("track", "backup/a")
    assert get_k_params(search_runs("curve")) == ["3", "3"]
    run_sweep("a", "k=4")
    assert get_k_params(search_runs("curve")) == ["3", "4"]


@pytest.mark.parametrize("is_first_release", [False, True])
def test_copied_project_leaves_original_unchanged(
    is_first_release, run_sweep, search_runs, create_project, tmp_path, monkeypatch
):
    original, copy = tmp_path / "50% é", tmp_path / "copy"
    create_project(original)
    run_sweep("a")
    if is_first_release:
        remove_owner_tags()
    shutil.copytree(original, copy)
    original_files = set(original.rglob("*"))
    monkeypatch.chdir(copy)
    run_sweep("a", "k=4")
    assert get_k_params(search_runs("curve")) == ["4"]
    assert search_runs("summary")[0].info.artifact_uri.startswith(copy.as_uri())
    assert set(original.rglob("*")) == original_files


def test_renamed_project_keeps_artifacts(
    run_sweep, search_runs, create_client, start_dashboard, create_project, tmp_path
):
    create_project(tmp_path / "old")
    run_sweep("a")
    (tmp_path / "old").rename(tmp_path / "new")
    download_artifact = start_dashboard()
    assert (
        download_artifact(search_runs("summary")[0], "results.csv")
        == Path("a/results.csv").read_bytes()
    )

    (tmp_path / "new").rename(tmp_path / "newer")
    run_sweep("b")
    client = create_client()
    for run, name in zip(search_runs("summary"), "ab", strict=True):
        path = client.download_artifacts(run.info.run_id, "results.csv")
        assert Path(path).read_bytes() == Path(name, "results.csv").read_bytes()
    assert [path.name for path in tmp_path.iterdir()] == ["newer"]


def test_shared_store_has_no_user_path(
    shared_store_uri, run_sweep, search_runs, start_dashboard, tmp_path, monkeypatch
):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir()
    monkeypatch.chdir(first)
    run_sweep("a")
    (first_run,) = search_runs("summary", shared_store_uri)
    assert first_run.info.artifact_uri.startswith("mlflow-artifacts:/")

    engine = sa.create_engine(shared_store_uri, poolclass=sa.NullPool)
    with engine.begin() as connection:  # Writes the URIs of the first release.
        root = {"root": (first / "mlartifacts").as_uri()}
        connection.execute(sa.text("UPDATE experiments SET artifact_location = :root"), root)
        statement = "UPDATE runs SET artifact_uri = :root || '/' || run_uuid || '/artifacts'"
        connection.execute(sa.text(statement), root)
    first_files = set(first.rglob("*"))
    shutil.copytree("a", second / "a")
    monkeypatch.chdir(second)
    monkeypatch.setenv("MLFLOW_ARTIFACTS_DESTINATION", str(tmp_path / "team"))
    run_sweep("a", "k=4")
    assert get_k_params(search_runs("curve", shared_store_uri)) == ["3", "4"]
    assert set(first.rglob("*")) == first_files
    assert not Path("mlartifacts").exists()

    download_artifact = start_dashboard()
    for run, project in zip(search_runs("summary", shared_store_uri), (first, second), strict=True):
        assert download_artifact(run, "results.csv") == (project / "a/results.csv").read_bytes()
