"""Fixtures for all tests. Each test runs in an empty directory of its own."""

import contextlib
import io
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path
from unittest import mock

import pandas as pd
import psutil
import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, settings

from kbench.process.group import ProcessGroup
from kbench.utils import redaction

POSTGRES_PASSWORD = "t0p:s3cr@t/pw"
# A test that uses one of these starts a server or a browser, so it is marked slow.
SLOW_FIXTURES = {"browser", "postgres_url", "start_process"}

settings.register_profile(
    "kbench",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("kbench")

# A developer's own store, and a CI job's own summary, must stay untouched.
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("MLFLOW_EXPERIMENT_NAME", None)
os.environ.pop("GITHUB_STEP_SUMMARY", None)
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _isolate_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(redaction, "_registered_secrets", set())


def _run_in_process(arguments, cwd, env):
    from kbench.cli.main import run_command

    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(cwd or "."),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        mock.patch.dict(os.environ, env),
        # As in a new process, the command does not know the secrets of earlier commands.
        mock.patch.object(redaction, "_registered_secrets", set()),
    ):
        try:
            status = run_command(arguments)
        except SystemExit as exit_request:
            status = exit_request.code
    return subprocess.CompletedProcess(arguments, status, stdout.getvalue(), stderr.getvalue())


def _run_in_subprocess(arguments, cwd, env):
    return subprocess.run(
        [sys.executable, "-m", "kbench", *arguments],
        capture_output=True,
        text=True,
        cwd=cwd,
        env=os.environ | env,
        timeout=600,
    )


@pytest.fixture(scope="session")
def run_cli():
    """Run a kbench command, assert its exit status, and return a `CompletedProcess`.

    The command runs in this process, which saves its imports. Pass `in_subprocess=True` where
    the interpreter's start-up matters, as for PYTHONPATH, the locale or resource limits.
    """

    def run_cli(*arguments, status=0, cwd=None, env=None, in_subprocess=False):
        run = _run_in_subprocess if in_subprocess else _run_in_process
        result = run([str(argument) for argument in arguments], cwd, env or {})
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run_cli


@pytest.fixture(scope="session")
def write_file():
    """Write a file from an indented text, and create its directories."""

    def write_file(path, text):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture(scope="session")
def skip_missing_program():
    """Skip a test whose program is not installed. Under CI, where every test must run, fail it."""

    def skip_missing_program(program_name):
        message = f"{program_name} is not installed"
        if os.environ.get("CI"):
            pytest.fail(message)
        pytest.skip(message)

    return skip_missing_program


@pytest.fixture(scope="session")
def read_results():
    """Read results.csv. `with_times=False` drops the columns that vary between runs."""

    def read_results(output_directory, with_times=True):
        results = pd.read_csv(Path(output_directory, "results.csv"))
        if with_times:
            return results
        return results.drop(columns=["time_s", "init_time_s", "peak_memory_mb"])

    return read_results


@pytest.fixture(scope="session")
def wait_until():
    """Poll `condition` until it returns a true value, and return that value."""

    def wait_until(condition, timeout=60):
        deadline = time.monotonic() + timeout
        while True:
            value = condition()
            if value:
                return value
            assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
            time.sleep(0.02)

    return wait_until


@pytest.fixture
def start_process():
    """Start `python -m ...` in the background. It and its children are killed after the test."""
    process_groups = []

    def start_process(*arguments, env=None, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        command = [sys.executable, "-m", *map(str, arguments)]
        environment = os.environ | (env or {})
        process_group = ProcessGroup(command, env=environment, stdout=stdout, stderr=stderr)
        process_groups.append(process_group)
        return process_group

    yield start_process
    for process_group in process_groups:
        process_group.close()


@pytest.fixture(scope="session")
def find_free_port():
    def find_free_port():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find_free_port


@pytest.fixture(scope="session")
def filter_running_processes():
    """Return the psutil processes that have not exited."""

    def is_running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return lambda processes: list(filter(is_running, processes))


@pytest.fixture(scope="session")
def browser(skip_missing_program):
    from playwright.sync_api import sync_playwright

    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        skip_missing_program("Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture(scope="session")
def postgres_url(skip_missing_program, find_free_port):
    """The URL of a PostgreSQL server on the loopback interface that requires a password."""
    search_path = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    initdb = shutil.which("initdb", path=os.pathsep.join(search_path))
    if initdb is None:
        skip_missing_program("PostgreSQL")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    port = find_free_port()
    with tempfile.TemporaryDirectory() as directory:

        def run_program(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=directory, user=user, check=True, timeout=120)

        Path(directory, "password").write_text(POSTGRES_PASSWORD)
        if user:
            shutil.chown(directory, user)
            shutil.chown(Path(directory, "password"), user)
        authentication = ("-U", "ann", "-A", "scram-sha-256", "--pwfile=password")
        run_program("initdb", *authentication, "-N", "-E", "UTF8")
        run_program("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield sa.URL.create(
                "postgresql", "ann", POSTGRES_PASSWORD, "127.0.0.1", port, "postgres"
            )
        finally:
            run_program("pg_ctl", "stop", "-m", "immediate")
