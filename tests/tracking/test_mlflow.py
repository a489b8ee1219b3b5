"""Tracking to real stores and a real server."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest

pytestmark = pytest.mark.slow

SMALL_SWEEP = ("backends=[numpy]", "seeds=2")
BACKENDS_SOURCE = """
    import os, time, kbench

    def raise_with_rows(X, task):
        raise ValueError(X.tolist())

    def wait_for_file(X, task):
        while not os.path.exists("proceed"):
            open("waiting", "w").close()
            time.sleep(0.01)
        return kbench.Fit(task.centers)
"""


@pytest.fixture
def start_server(start_process, copy_empty_store, wait_until, fetch_url):
    """Start an MLflow server that stores its artifacts in ./uploads."""
    copy_empty_store("server.db")

    def start_server(port):
        arguments = ["--host", "127.0.0.1", "--port", port, "--workers", 1]
        arguments += ["--backend-store-uri", "sqlite:///server.db"]
        arguments += ["--artifacts-destination", "uploads"]
        environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        server = start_process("mlflow", "server", *arguments, env=environment)
        wait_until(lambda: fetch_url(f"http://127.0.0.1:{port}/health"), timeout=120)
        return server

    return start_server


def list_uploads():
    return [path for path in Path("uploads").rglob("*") if path.is_file()]


def list_upload_names():
    return {path.name for path in list_uploads()}


@pytest.mark.usefixtures("_track_in_process")
def test_log_curves_without_duplicates(
    run_cli, read_results, copy_empty_store, create_client, search_runs
):
    copy_empty_store()
    overrides = ["+experiment=n_init_sweep", "n_init=1..6", "k=3,4", "output_dir=out", *SMALL_SWEEP]
    run_cli(*overrides)
    run_cli(*overrides, "seeds=3")
    client = create_client()
    results = read_results("out")
    curve_runs = search_runs("curve")
    assert len(curve_runs) == 4
    for run in curve_runs:
        params = run.data.params
        assert run.info.run_name.startswith(
            f"numpy · {params['init']} · k={params['k']} · blobs · step=n_init · out #"
        )
        assert (params["n_init"], params["seeds"], params["dataset.std"]) == ("1..6", "3", "0.5")
        assert {"cpu", "threads", "scikit-learn", "kbench"} <= set(run.data.tags)
        trials = results[(results.init == params["init"]) & (results.k == int(params["k"]))]
        means = trials.groupby("n_init")[["ari", "inertia", "n_iter", "time_s"]].mean()
        for name in means.columns:
            history = client.get_metric_history(run.info.run_id, name)
            points = sorted((metric.step, metric.value) for metric in history)
            np.testing.assert_allclose(points, list(means[name].items()))
        assert run.data.metrics["best_ari_at"] == means.ari.idxmax()
        assert run.data.metrics["n_failed"] == 0
    (summary,) = search_runs("summary")
    names = {artifact.path for artifact in client.list_artifacts(summary.info.run_id)}
    assert {"results.csv", "report.html", "config.yaml", "figures", "journal.jsonl"} <= names

    client.delete_experiment(summary.info.experiment_id)
    run_cli("track", "out")
    assert len(search_runs("curve")) == 4
    assert len(search_runs("summary")) == 1


def test_concurrent_sweeps_in_path_with_url_characters(run_cli, start_process, monkeypatch):
    Path("50% é?#").mkdir()
    monkeypatch.chdir("50% é?#")
    processes = [start_process("kbench", *SMALL_SWEEP).leader for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
    assert run_cli("list").stdout.count("reports/default/") == 2
    assert len(list(Path("mlartifacts").rglob("results.csv"))) == 2
    with closing(sqlite3.connect("mlflow.db")) as connection:
        assert connection.execute("SELECT count(*) FROM runs").fetchone() == (4,)


@pytest.mark.usefixtures("_track_in_process", "_skip_figures")
def test_older_store_is_not_migrated(run_cli):
    with closing(sqlite3.connect("mlflow.db")) as connection:
        connection.executescript("CREATE TABLE experiments (experiment_id INTEGER)")
    expected_bytes = Path("mlflow.db").read_bytes()
    stderr = run_cli(*SMALL_SWEEP, "output_dir=out").stderr
    assert "mlflow db upgrade" in stderr
    assert "kbench track out" in stderr
    assert "mlflow db upgrade" in run_cli("ui", status=2).stderr
    assert Path("mlflow.db").read_bytes() == expected_bytes
    assert Path("out/results.csv").exists()


@pytest.mark.usefixtures("_track_in_process")
def test_server_outage_and_private_data(
    run_cli,
    start_process,
    start_server,
    search_runs,
    write_file,
    find_free_port,
    wait_until,
    create_client,
    fetch_url,
):
    port = find_free_port()
    uri = f"http://127.0.0.1:{port}"
    env = {"MLFLOW_TRACKING_URI": uri, "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
    server = start_server(port)
    rows = [f"{7654321 + index % 7},{index**2}\n" for index in range(30)]
    write_file("points.csv", "a,b\n" + "".join(rows))
    write_file("custom.py", BACKENDS_SOURCE)
    settings = ["dataset=file", "dataset.path=points.csv", "k=2"]

    # The server stops during the sweep, which has kbench's own limit on retries.
    arguments = [*settings, "backends=[custom.wait_for_file]", "output_dir=out"]
    with Path("stderr.txt").open("w") as stderr:
        sweep = start_process("kbench", *arguments, env={"MLFLOW_TRACKING_URI": uri}, stderr=stderr)
    wait_until(Path("waiting").exists)
    server.close()
    Path("proceed").touch()
    assert sweep.leader.wait(120) == 0
    assert "kbench track out" in Path("stderr.txt").read_text()
    run_cli("track", "out", env=env, status=1)

    start_server(port)
    assert "kbench track out" in run_cli("ui", "out", env=env, status=2).stderr
    track_stdout = run_cli("track", "out", "--experiment-name", "/Users/a/b", env=env).stdout
    (summary,) = search_runs("summary", uri)
    (curve,) = search_runs("curve", uri)
    client = create_client(uri)
    assert client.get_experiment(summary.info.experiment_id).name == "/Users/a/b"
    assert [item.dataset.name for item in curve.inputs.dataset_inputs] == ["points"]
    # Every relative link of the uploaded report resolves on the server.
    artifact_url = f"{uri}/get-artifact?run_uuid={summary.info.run_id}&path="
    page = fetch_url(f"{artifact_url}report.html").decode()
    assert '<body class="detached">' in page
    links = re.findall(r'href="([\w./-]+)"', page)
    assert [link for link in links if not fetch_url(artifact_url + link)] == []
    assert fetch_url(f"{artifact_url}results.csv") == Path("out/results.csv").read_bytes()
    scatter_names = {path.name for path in Path("out/figures").glob("clusters*")}
    assert scatter_names
    assert {"results.csv", "report.html"} <= list_upload_names()
    assert not scatter_names & list_upload_names()

    # Neither error messages nor the files of earlier commands in a directory are uploaded.
    run_cli("fit", "points.csv", "k=2", "backends=[numpy]", "output_dir=reused")
    backends = "backends=[custom.raise_with_rows,numpy]"
    run_cli(*settings, backends, "output_dir=reused", env=env, status=1)
    assert "765432" in Path("reused/results.csv").read_text()
    assert not scatter_names & list_upload_names()
    run_cli("dataset=iris", *SMALL_SWEEP, "output_dir=reused", env=env)
    assert len(search_runs("summary", uri)) == 2
    url = run_cli("ui", "out", env=env).stdout.strip()
    assert url.startswith(f"{uri}/#/experiments/{summary.info.experiment_id}/runs?")
    assert url in track_stdout
    search_filter = unquote(url.partition("searchFilter=")[2])
    linked_runs = client.search_runs([summary.info.experiment_id], search_filter)
    assert {run.info.run_id for run in linked_runs} == {summary.info.run_id, curve.info.run_id}
    assert run_cli("ui", env=env).stdout.strip() != url
    assert not any(b"7654321" in path.read_bytes() for path in list_uploads())

    shutil.rmtree("uploads")
    run_cli("track", "out", "--share-points", env=env)
    assert scatter_names <= list_upload_names()
    assert not Path("mlflow.db").exists()
