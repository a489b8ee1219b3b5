"""The same command with the same output_dir runs only the jobs that are missing or failed."""

import json
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import kbench
from kbench.errors import InputError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_skip_report")]

# At seed 2, this backend raises if the file `fail` exists, and blocks while `block` exists.
BACKEND_SOURCE = """
    import os, time
    import helper
    from kbench.core.restarts import derive_task_seed
    from kbench.implementations import lloyd

    def fit(X, task, option=0):
        if task.seed == derive_task_seed(2, 0):
            if os.path.exists("fail"):
                raise RuntimeError
            while os.path.exists("block"):
                open("blocked", "w").close()
                time.sleep(0.01)
        return lloyd.fit(X, task)
"""
SETTINGS = ("backends=[custom.fit]", "n_init=1..3", "seeds=4", "track=false")
ARGUMENTS = (*SETTINGS, "output_dir=o ut")
JOURNAL_PATH = Path("o ut/journal.jsonl")
MAX_FILE_BYTES = 60_000


@pytest.fixture(autouse=True)
def _write_backend(write_file, _isolate_test):
    write_file("custom.py", BACKEND_SOURCE)
    write_file("helper.py", "")


def resume_sweep(*overrides):
    """Return the backend and seed of each job that the sweep appended, and the sweep's results."""
    old_journal = JOURNAL_PATH.read_bytes() if JOURNAL_PATH.exists() else b""
    results = kbench.run(*ARGUMENTS, *overrides)
    new_journal = JOURNAL_PATH.read_bytes()
    assert new_journal.startswith(old_journal)
    new_lines = new_journal.removeprefix(old_journal).splitlines()
    records = [json.loads(line) for line in new_lines if line]
    return [(record["backend"], record["seed"]) for record in records], results


def count_new_jobs(*overrides):
    new_jobs, _ = resume_sweep("seeds=1", *overrides)
    return len(new_jobs)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_resume_after_signal(run_cli, start_process, wait_until, read_results, signal_number):
    Path("block").touch()
    process = start_process("kbench", *ARGUMENTS, stderr=subprocess.PIPE).leader
    wait_until(lambda: Path("blocked").exists() and JOURNAL_PATH.read_bytes().count(b"\n") == 2)
    with pytest.raises(InputError, match="Another kbench is writing"):
        kbench.run(*ARGUMENTS)
    process.send_signal(signal_number)
    _, stderr = process.communicate()
    if signal_number == signal.SIGINT:
        assert process.returncode == 130
        resume_command = stderr.decode().splitlines()[-1]
        assert shlex.split(resume_command) == ["kbench", *ARGUMENTS]
    Path("block").unlink()
    with JOURNAL_PATH.open("ab") as journal:
        journal.write(b'{"format":1,"dataset":"bl')

    run_cli("report", "o ut")
    assert set(read_results("o ut").seed) == {0, 1}
    new_jobs, _ = resume_sweep()
    assert new_jobs == [("custom.fit", 2), ("custom.fit", 3)]
    kbench.run(*SETTINGS, "output_dir=uninterrupted")
    expected = read_results("uninterrupted", with_times=False)
    pd.testing.assert_frame_equal(read_results("o ut", with_times=False), expected)


def test_resume_after_full_disk():
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_FILE_BYTES, MAX_FILE_BYTES))

    command = [sys.executable, "-m", "kbench", *ARGUMENTS, "seeds=150"]
    process = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert process.returncode == 2
    assert "Traceback" not in process.stderr
    assert "To run the rest" in process.stderr
    lines = JOURNAL_PATH.read_bytes().split(b"\n")
    record_count = sum(line.endswith(b"}") and b"output" in line for line in lines)
    new_jobs, results = resume_sweep("seeds=150")
    assert 0 < len(new_jobs) == 150 - record_count < 150
    assert len(results) == 450


def test_run_only_new_and_failed_jobs():
    Path("fail").touch()
    _, results = resume_sweep()
    assert set(results.status) == {"ok", "error"}

    Path("fail").unlink()
    new_jobs, results = resume_sweep()
    assert new_jobs == [("custom.fit", 2)]
    assert set(results.status) == {"ok"}

    new_jobs, _ = resume_sweep("backends=[bbox,custom.fit]", "seeds=5")
    bbox_jobs = [("bbox", seed) for seed in range(5)]
    assert sorted(new_jobs) == [*bbox_jobs, ("custom.fit", 4)]

    new_jobs, results = resume_sweep("backends=[bbox]", "seeds=2", "timeout=99")
    assert new_jobs == []
    assert results.backend.tolist() == ["bbox"] * 6


def test_rerun_after_setting_or_source_change(write_file):
    assert count_new_jobs() == 1
    for override in ("dataset.std=0.6", "tol=0", "max_iter=5", "backend.custom.fit.option=1"):
        assert count_new_jobs(override) == 1, override
    assert count_new_jobs() == 0
    write_file("helper.py", "changed = True")
    assert count_new_jobs() == 1


def test_rerun_after_environment_change(write_file):
    write_file(
        "helper.py",
        """
        import importlib.metadata, pathlib, platform
        from kbench.execution import backend_import

        change = pathlib.Path("change.txt").read_text()
        if change == "python":
            platform.python_version = lambda: "9.9"
        elif change == "cpu":
            backend_import.get_cpu_model = lambda: "another"
        elif change == "library":
            importlib.metadata.Distribution.version = "0"
        elif change == "execution_version":
            backend_import.EXECUTION_VERSION = 1
        """,
    )
    for change in ("none", "python", "cpu", "library", "execution_version"):
        write_file("change.txt", change)
        assert count_new_jobs() == 1, change
    assert count_new_jobs() == 0


def test_rerun_after_reference_backend_change(write_file):
    overrides = ("backends=[scipy]", "match_iterations=reference.fit", "seeds=1")
    for reference_n_iter, expected_n_iters in ((1, {1}), (20, {20}), (None, set())):
        source = (
            f"import kbench\nfit = lambda X, task: kbench.Fit(task.centers, {reference_n_iter})"
        )
        write_file("reference.py", source)
        _, results = resume_sweep(*overrides)
        assert set(results.n_iter.dropna()) == expected_n_iters
    assert "no n_iter" in results.error[0]
