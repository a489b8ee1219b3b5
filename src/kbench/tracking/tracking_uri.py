"""The location of the MLflow tracking store, and the URLs of its dashboard."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from kbench.utils.redaction import redact

_SQLITE_PREFIX = "sqlite:///"
_SQL_URI_PATTERN = re.compile(r"(sqlite|postgresql|mysql|mssql)[+:]")
# Relative to the `--artifacts-destination` of whichever MLflow server shows the store.
PROXIED_ROOT = "mlflow-artifacts:/"


@dataclass(frozen=True)
class TrackingStore:
    """A SQLite `file`, or the `uri` of any other store."""

    file: Path | None
    uri: str | None

    @classmethod
    def from_environment(cls) -> "TrackingStore":
        """Return the store at `MLFLOW_TRACKING_URI`, by default ./mlflow.db."""
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE_PREFIX}mlflow.db"
        if uri.startswith(_SQLITE_PREFIX):
            path = unquote(uri.removeprefix(_SQLITE_PREFIX).partition("?")[0])
            return cls(Path(os.path.realpath(path)), None)
        return cls(None, uri)

    @property
    def server_url(self) -> str | None:
        """The URL of its dashboard, if the store is an MLflow server."""
        is_server = self.uri and self.uri.startswith(("http://", "https://"))
        return redact(str(self.uri)).rstrip("/") if is_server else None

    @property
    def is_sql(self) -> bool:
        """Whether kbench connects to the store's database, with no server in between."""
        return bool(self.file or _SQL_URI_PATTERN.match(str(self.uri)))

    @property
    def artifact_directory(self) -> Path:
        parent = self.file.parent if self.file else Path.cwd()
        return parent / "mlartifacts"

    @property
    def artifact_root(self) -> str | None:
        """The artifact location of a new experiment, or None if the store chooses it."""
        if self.file:
            return self.artifact_directory.as_uri()
        return PROXIED_ROOT if self.is_sql else None

    @property
    def artifact_destination(self) -> str:
        """The location that `PROXIED_ROOT` stands for in a SQL store."""
        return os.environ.get("MLFLOW_ARTIFACTS_DESTINATION") or self.artifact_directory.as_uri()

    def __str__(self) -> str:
        return redact(str(self.file or self.uri))


@dataclass(frozen=True)
class RunSelection:
    """The runs of an experiment that have `sweep_tag`, or all its runs if that is None."""

    experiment_id: str
    sweep_tag: str | None


def build_mlflow_environment() -> dict[str, str]:
    """Return the environment for any process that imports MLflow."""
    # MLflow's own defaults retry an unreachable server for several minutes.
    timeouts = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}
    return timeouts | dict(os.environ) | {"MLFLOW_DISABLE_TELEMETRY": "true"}


def build_dashboard_url(server_url: str, selection: RunSelection | None) -> str:
    """Return the URL of the charts of `selection`, or of the home page if that is None."""
    if selection is None:
        return server_url
    query = "workflowType=machine_learning&compareRunsMode=CHART"
    if selection.sweep_tag:
        query += "&searchFilter=" + quote(f"tags.sweep='{selection.sweep_tag}'")
    return f"{server_url}/#/experiments/{selection.experiment_id}/runs?{query}"
