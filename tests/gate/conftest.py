"""Fixtures that create a user's repository, with a small backend that can be given a bug."""

import subprocess

import pytest

from kbench.gate.speed import sequential_test

BACKEND_TEMPLATE = """
    import time

    import kbench
    from kbench.implementations import lloyd

    DELAY_SECONDS = {delay_seconds}


    def fit(X, task, extra_delay_seconds=0.0):
        time.sleep(DELAY_SECONDS + extra_delay_seconds)
        {before_fit}
        result = lloyd.fit(X, task)
        {after_fit}
        return result
"""


@pytest.fixture(scope="session")
def write_backend(write_file):
    """Write a backend. `before_fit` and `after_fit` are Python statements."""

    def write_backend(path="mykm.py", delay_seconds=0.0, before_fit="", after_fit=""):
        source = BACKEND_TEMPLATE.format(
            delay_seconds=delay_seconds, before_fit=before_fit, after_fit=after_fit
        )
        return write_file(path, source)

    return write_backend


@pytest.fixture(scope="session")
def run_git():
    def run_git(*arguments, cwd=None):
        author = ["-c", "user.name=kbench", "-c", "user.email=kbench@example.invalid"]
        command = ["git", *author, "-c", "commit.gpgsign=false", *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout

    return run_git


@pytest.fixture(scope="session")
def commit_all(run_git):
    """Commit all files of a directory, which becomes a repository. Return the commit's hash."""

    def commit_all(directory=None):
        run_git("init", "-q", cwd=directory)
        run_git("add", "-A", cwd=directory)
        run_git("commit", "-qm", "Update the files", "--allow-empty", cwd=directory)
        return run_git("rev-parse", "HEAD", cwd=directory).strip()

    return commit_all


@pytest.fixture(scope="session")
def run_check(run_cli):
    """Run `kbench check`, by default without tracking. Return its stdout and stderr."""

    def run_check(*arguments, **options):
        process = run_cli("check", "track=false", *arguments, **options)
        return process.stdout + process.stderr

    return run_check


@pytest.fixture
def early_interim_analysis(monkeypatch):
    """Allow a verdict after 3 process pairs instead of 6, which suffices for a large slowdown."""
    monkeypatch.setattr(sequential_test, "FIRST_INTERIM_SAMPLE_COUNT", 3)
