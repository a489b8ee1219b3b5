"""An MLflow store that the first release wrote opens whole, and its runs keep their owners."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_track_in_process", "_skip_figures")]

STORE_DUMP_PATH = Path(__file__).with_name("format1_store.sql")
OUTPUT_DIRECTORY_PATH = Path(__file__).parents[1] / "storage" / "format1"
PLACEHOLDER_PROJECT_URI = "file:///project"


def load_released_rows(is_moved):
    """Insert the dump into ./mlflow.db. Unless `is_moved`, its runs were logged here, just now."""
    script = STORE_DUMP_PATH.read_text("utf-8")
    if not is_moved:
        script = script.replace(PLACEHOLDER_PROJECT_URI, Path.cwd().as_uri())
        script += f"UPDATE runs SET start_time = {int(time.time() * 1000) + 1};"
    with closing(sqlite3.connect("mlflow.db")) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("is_moved", [False, True])
def test_track_replaces_only_its_released_runs(
    is_moved, run_cli, copy_empty_store, create_client, search_runs, write_file
):
    def read_runs(directory_name):
        runs = [*search_runs("summary"), *search_runs("curve")]
        runs = [run for run in runs if run.data.tags["folder"] == directory_name]
        return {run.data.params.get("backend", "summary"): run for run in runs}

    def read_metric_histories(run):
        histories = {}
        for name in run.data.metrics:
            history = client.get_metric_history(run.info.run_id, name)
            histories[name] = sorted((metric.step, metric.value) for metric in history)
        return histories

    shutil.copytree(OUTPUT_DIRECTORY_PATH, "sweep")
    copy_empty_store()
    load_released_rows(is_moved)
    client = create_client()
    old_runs = read_runs("sweep")
    other_runs = read_runs("other")
    assert (len(old_runs), len(other_runs)) == (3, 2)
    other_summary_id = other_runs["summary"].info.run_id
    write_file(f"mlartifacts/{other_summary_id}/artifacts/results.csv", "other results")

    run_cli("track", "sweep")

    assert len(search_runs("summary")) + len(search_runs("curve")) == 5
    new_runs = read_runs("sweep")
    assert new_runs.keys() == old_runs.keys()
    for name, old_run in old_runs.items():
        new_run = new_runs[name]
        assert new_run.info.run_id != old_run.info.run_id
        assert new_run.info.status == old_run.info.status
        assert new_run.data.params == old_run.data.params
        assert read_metric_histories(new_run) == read_metric_histories(old_run)
        old_run.data.tags.pop("mlflow.note.content", None)  # It contains the summary run's id.
        old_run.data.tags.pop("mlflow.runName")
        assert new_run.data.tags.items() >= old_run.data.tags.items()
    for other_run in other_runs.values():
        current_run = client.get_run(other_run.info.run_id)
        assert current_run.info.lifecycle_stage == "active"
        assert current_run.data.params == other_run.data.params
        assert current_run.data.metrics == other_run.data.metrics
        assert current_run.data.tags.items() >= other_run.data.tags.items()
    downloaded_path = client.download_artifacts(other_summary_id, "results.csv")
    assert Path(downloaded_path).read_text() == "other results"
