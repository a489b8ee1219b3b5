"""Runs the commands with secrets, and scans every file and all output for them."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.slow

# Each secret starts and ends with a marker, so that part of one is found too.
MARKERS = (b"Zq9-", b"-9qZ")
SMALL_SWEEP = ("dataset=iris", "k=3", "seeds=1", "n_init=1", "backends=[user.fit]")


@pytest.fixture
def project_directory(write_file, tmp_path, monkeypatch):
    """Change to an empty directory. The inputs, which contain secrets, are outside it."""
    write_file(
        "inputs/user.py",
        """
        from kbench.contract import Fit

        def fit(X, task, password, fail=False, **options):
            assert password[::-1].startswith("Zq9-"), "the backend did not get the password"
            print("connecting with", password, options)
            if fail:
                raise RuntimeError("x" * 480 + password)
            return Fit(task.centers, 1)
        """,
    )
    with closing(sqlite3.connect("inputs/points.db")) as database, database:
        database.execute("CREATE TABLE points (x REAL, y REAL)")
        database.executemany("INSERT INTO points VALUES (?, ?)", [(n / 2, n % 3) for n in range(9)])
    monkeypatch.syspath_prepend(tmp_path / "inputs")
    Path("project").mkdir()
    monkeypatch.chdir("project")


@pytest.fixture
def run_and_scan(run_cli, project_directory):
    def run_and_scan(*arguments, **keywords):
        process = run_cli(*arguments, **keywords)
        output = process.stdout + process.stderr
        contents = {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}
        contents[output] = output.encode()
        leaks = [name for name, data in contents.items() if any(mark in data for mark in MARKERS)]
        assert leaks == []
        return output

    return run_and_scan


def build_sql_arguments():
    parameters = "token=Zq9-a-9qZ&access_token=Zq9-b-9qZ&client_secret=Zq9-c-9qZ"
    url = f"sqlite:///../inputs/points.db?{parameters}"
    return "dataset=sql", f"dataset.url={url}", "dataset.table=points"


def test_tracked_sweep_and_resume(run_and_scan, read_results):
    arguments = (
        *SMALL_SWEEP,
        *build_sql_arguments(),
        "output_dir=out",
        "figure_formats=[svg]",
        "backend.user.fit.password=Zq9-first-9qZ,Zq9-second-9qZ",
        "backend.user.fit.fail=false,true",
        "backend.user.fit.api_key=${oc.env:CHOSEN}",
        "backend.user.fit.url=postgresql://ann:Zq9-url-9qZ@db/x",
        "backend.user.fit.servers=[{host: a, secret: Zq9-nested-9qZ}]",
        "backend.user.fit.max_tokens=5",
    )
    environment = {"CHOSEN": "Zq9-environment-9qZ"}
    run_and_scan(*arguments, env=environment, status=1)
    assert Path("mlflow.db").exists()
    assert read_results("out").set_index("backend")["status"].to_dict() == {
        f"user.fit[password=***,fail={fail}]#{number}": "error" if fail else "ok"
        for fail in (False, True)
        for number in (1, 2)
    }
    config = yaml.safe_load(Path("out/config.yaml").read_text())
    assert config["backend"]["user.fit[password=***,fail=False]#1"] == {
        "password": "***",
        "fail": False,
        "api_key": "***",
        "url": "postgresql://ann:***@db/x",
        "servers": [{"host": "a", "secret": "***"}],
        "max_tokens": 5,
    }
    output = run_and_scan(*arguments, "track=false", env=environment, status=1)
    assert "2 of 4 jobs already done" in output


def test_check_with_a_baseline(run_and_scan):
    secret = "backend.user.fit.password=Zq9-first-9qZ,Zq9-second-9qZ"
    sql_arguments = build_sql_arguments()
    run_and_scan("check", "--update", *SMALL_SWEEP, *sql_arguments, secret)
    assert "backend.user.fit.password=..." in run_and_scan("check", sql_arguments[1], status=2)
    options = ("--junit", "junit.xml", "--markdown", "summary.md", "track=false")
    assert "2 the same" in run_and_scan("check", sql_arguments[1], secret, *options)


def test_tracking_uri_in_an_error_from_the_server(run_and_scan):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403, explain=f"{self.path}: Zq9-token-9qZ has expired")

        def log_message(self, *arguments):
            """Keep the server's own log out of the command's stderr, which it shares."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        uri = f"http://ann:Zq9-a-9qZ@127.0.0.1:{server.server_port}/?access_token=Zq9-token-9qZ"
        output = run_and_scan(*SMALL_SWEEP, "backends=[numpy]", env={"MLFLOW_TRACKING_URI": uri})
        server.shutdown()
    assert "access_token=***" in output
    assert "*** has expired" in output


def test_output_directory_with_secrets_is_redacted(run_cli, run_and_scan, read_results):
    # Renaming an option that is not a secret gives the files of a release that did not redact.
    Path("../inputs/user.py").write_text(
        "from kbench.contract import Fit\n"
        "def fit(X, task, phrase):\n"
        "    print(phrase)\n"
        "    return Fit(task.centers, 1)\n"
    )
    option = "backend.user.fit.phrase=Zq9-first-9qZ,Zq9-second-9qZ"
    run_cli(*SMALL_SWEEP, option, "output_dir=out", "track=false")
    expected_inertia = read_results("out")["inertia"].tolist()
    for name in ("sweep.json", "journal.jsonl", "config.yaml"):
        path = Path("out", name)
        path.write_text(path.read_text().replace("phrase", "password"))
    assert "Zq9-" not in run_cli("compare", "out", "out").stdout

    run_and_scan("report", "out")
    assert read_results("out")["inertia"].tolist() == expected_inertia
    manifest = json.loads(Path("out/sweep.json").read_text())
    assert "backend.user.fit.password=***" in manifest["command"]
    assert read_results("out")["backend"].tolist() == [
        f"user.fit[password=***]#{n}" for n in (1, 2)
    ]


@pytest.mark.parametrize(
    ("argument", "expected_message"),
    [
        ("backend.user.fit.password=***", "backend.user.fit.password contains ***"),
        ("backend.user.fit.url=x://ann:Zq9-a,b-9qZ@db", "%2C"),
        ("api_key=Zq9-a-9qZ", "api_key is not a setting"),
        ("dataset.url=x://h?token=Zq9-a-9qZ", "dataset.url needs dataset=sql"),
        ("--token=Zq9-a-9qZ", "--token=*** is not an option"),
    ],
)
def test_error_message(run_and_scan, argument, expected_message):
    assert expected_message in run_and_scan(*SMALL_SWEEP, argument, status=2)
