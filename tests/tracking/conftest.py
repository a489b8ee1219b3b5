"""Fixtures that run commands against real MLflow stores."""

import shutil
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
import sqlalchemy as sa
from mlflow import MlflowClient

from kbench.tracking import mlflow_client
from kbench.tracking.schema import create_sqlite_store


class InlineProcess:
    """Replaces the tracker's child process, and calls the real MLflow client in this process."""

    def __init__(self, environment):
        mlflow_client._get_client.cache_clear()  # Each command opens the store again.

    def call(self, function, *arguments):
        return function(*arguments)

    def kill(self):
        pass

    def close(self):
        pass


@pytest.fixture
def _track_in_process(monkeypatch):
    """Save the import of MLflow, which takes two seconds in each tracked command."""
    # MLflow would import it in the tracker's thread, and Matplotlib fails on a partial import.
    with suppress(ImportError):
        import IPython  # noqa: F401
    monkeypatch.setattr("kbench.tracking.tracker.SupervisedProcess", InlineProcess)
    monkeypatch.setattr("kbench.tracking.dashboard.SupervisedProcess", InlineProcess)
    monkeypatch.setattr(mlflow_client, "import_mlflow", lambda store: None)


@pytest.fixture
def _skip_figures(monkeypatch):
    monkeypatch.setattr("kbench.sweep.publishing.build_report", lambda sweep: {"report.html": b""})


@pytest.fixture(scope="session")
def copy_empty_store(tmp_path_factory):
    """Copy a new store to a path, which is faster than running MLflow's migrations again."""
    template_path = tmp_path_factory.mktemp("template") / "mlflow.db"
    create_sqlite_store(template_path)
    return lambda path="mlflow.db": shutil.copy(template_path, path)


@pytest.fixture
def run_sweep(run_cli):
    def run_sweep(output_directory, *overrides):
        defaults = ["backends=[numpy]", "seeds=1", "n_init=1", "k=3"]
        return run_cli(*defaults, f"output_dir={output_directory}", *overrides)

    return run_sweep


@pytest.fixture
def create_client():
    """Return a client for `uri`, by default for ./mlflow.db."""
    return lambda uri=None: MlflowClient(uri or f"sqlite:///{Path('mlflow.db').resolve()}")


@pytest.fixture
def search_runs(create_client):
    """Return the active runs of one `kind`, the oldest first."""

    def search_runs(kind, uri=None):
        client = create_client(uri)
        experiment_ids = [experiment.experiment_id for experiment in client.search_experiments()]
        return client.search_runs(experiment_ids, f"tags.kind = '{kind}'", order_by=["start_time"])

    return search_runs


@pytest.fixture
def shared_store_uri(postgres_url, monkeypatch, tmp_path):
    """Make a new PostgreSQL database the tracking store."""
    url = postgres_url.set(drivername="postgresql+psycopg")
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f'CREATE DATABASE "{tmp_path.name}"')
    uri = url.set(database=tmp_path.name).render_as_string(hide_password=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    return uri


@pytest.fixture
def fetch_url():
    """Return the body of a GET request, or None if it fails."""

    def fetch_url(url):
        with suppress(OSError), urllib.request.urlopen(url, timeout=60) as response:
            return response.read()

    return fetch_url


@pytest.fixture
def start_dashboard(start_process, find_free_port, wait_until, fetch_url):
    """Start `kbench ui`, and return a function that downloads a run's artifact through it."""

    def start_dashboard():
        port = find_free_port()
        url = f"http://127.0.0.1:{port}"
        start_process("kbench", "ui", "--port", port)
        wait_until(lambda: fetch_url(f"{url}/health"), timeout=180)

        def download_artifact(run, name):
            return fetch_url(f"{url}/get-artifact?run_uuid={run.info.run_id}&path={name}")

        return download_artifact

    return start_dashboard
