"""Runs MLflow's server for the current tracking store, until Ctrl-C."""

import http.client
import socket
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from kbench.errors import InputError
from kbench.process.group import ProcessGroup
from kbench.process.supervisor import ProcessExitedError, SupervisedProcess
from kbench.storage.manifest import read_manifest
from kbench.tracking import mlflow_client
from kbench.tracking.ownership import get_config_ctime, identify_directory
from kbench.tracking.tracking_uri import (
    RunSelection,
    TrackingStore,
    build_dashboard_url,
    build_mlflow_environment,
)
from kbench.utils.console import print_message
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_command

logger = get_logger(__name__)

_HOST = "127.0.0.1"
_DEFAULT_PORT = 5000
_ANY_FREE_PORT = 0
_POLL_INTERVAL_SECONDS = 0.05
_HEALTH_TIMEOUT_SECONDS = 5
_MAX_LOG_LENGTH = 2000


def serve_dashboard(port: int | None, output_directory: Path | None = None) -> int:
    """Print the URL of a sweep's charts, serve them on `port`, and return the exit status.

    The sweep is that of `output_directory`, or else the latest one. If the store is already an
    MLflow server, only the URL is printed.
    """
    store = TrackingStore.from_environment()
    sweep_id = read_manifest(output_directory).sweep_id if output_directory else ""
    if store.file and not store.file.exists():
        raise InputError(
            f"There is no {store.file}. Run a sweep here first, or change to the store's directory."
        )
    # Opening the store before the server does rejects one that the server would migrate, and
    # updates the artifact URIs of one that was moved.
    with closing(SupervisedProcess(build_mlflow_environment())) as process:
        try:
            process.call(mlflow_client.import_mlflow, store)
            if output_directory:
                selection = _find_directory_runs(process, store, output_directory, sweep_id)
            else:
                selection = process.call(mlflow_client.find_latest_runs, store)
            store_uri = process.call(mlflow_client.get_store_uri, store)
        except (RuntimeError, ProcessExitedError) as error:
            raise InputError(f"{store} cannot be opened: {error}") from None
    if store.server_url:
        print_message(build_dashboard_url(store.server_url, selection))
        return 0
    return _run_server(store_uri, store.artifact_destination, _select_port(port), selection)


def _find_directory_runs(
    process: SupervisedProcess, store: TrackingStore, output_directory: Path, sweep_id: str
) -> RunSelection | None:
    owner = identify_directory(output_directory, store, get_config_ctime(output_directory))
    selection, is_owned = process.call(mlflow_client.find_sweep_runs, store, sweep_id, owner)
    hint = f"Log it with: {format_command('track', output_directory)}"
    if selection is None:
        raise InputError(f"{store} has no runs of {output_directory}. {hint}")
    if not is_owned:
        logger.warning(
            "%s is a copy without runs of its own, so the link shows the original's. %s",
            output_directory,
            hint,
        )
    return selection


def _run_server(
    store_uri: str, artifact_destination: str, port: int, selection: RunSelection | None
) -> int:
    # With one worker and no job runner, the server starts in a fraction of the time and memory.
    environment = build_mlflow_environment() | {
        "MLFLOW_BACKEND_STORE_URI": store_uri,
        "MLFLOW_ARTIFACTS_DESTINATION": artifact_destination,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", _HOST, "--port", str(port)]
    logger.debug("Starting MLflow's server on port %d", port)
    with (
        tempfile.TemporaryFile("w+") as log_file,
        closing(ProcessGroup(command, env=environment, stdout=log_file, stderr=log_file)) as server,
    ):
        while server.leader.poll() is None and not _is_server_healthy(port):
            time.sleep(_POLL_INTERVAL_SECONDS)
        if server.leader.poll() is None:
            url = build_dashboard_url(f"http://{_HOST}:{port}", selection)
            try:
                print_message(f"{url}\nCtrl-C stops it.")
                server.leader.wait()
            except KeyboardInterrupt:
                return 0
        log_file.seek(0)
        logger.warning("MLflow's server stopped:\n%s", log_file.read()[-_MAX_LOG_LENGTH:])
        return 1


def _select_port(requested_port: int | None) -> int:
    candidate_ports = [_DEFAULT_PORT, _ANY_FREE_PORT]
    if requested_port is not None:
        candidate_ports = [requested_port]
    for port in candidate_ports:
        with suppress(OSError, OverflowError), socket.create_server((_HOST, port)) as listener:
            return int(listener.getsockname()[1])
    raise InputError(
        f"--port {requested_port} is in use or not allowed. Omit it to use a free port."
    )


def _is_server_healthy(port: int) -> bool:
    connection = http.client.HTTPConnection(_HOST, port, timeout=_HEALTH_TIMEOUT_SECONDS)
    with suppress(OSError), closing(connection):
        connection.request("GET", "/health")
        return connection.getresponse().status == http.client.OK
    return False
