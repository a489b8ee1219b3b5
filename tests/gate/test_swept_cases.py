"""`check` and `compare` with several values of `max_iter`."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SETTINGS = ("dataset=blobs", "k=8", "backends=[mykm.fit]", "seeds=8")
BUG_AT_MAX_ITER_2 = "if task.max_iter == 2: result = kbench.Fit(result.centers + 1, result.n_iter)"


def test_check_reports_a_verdict_for_each_value(run_check, write_backend):
    write_backend()
    run_check("--update", *SETTINGS, "max_iter=0,2,300")
    write_backend(after_fit=BUG_AT_MAX_ITER_2)
    output = run_check(status=1)
    (failed_line,) = [
        line for line in output.splitlines() if "worse" in line.lower() and "mykm" in line
    ]
    assert "max_iter=2" in failed_line


def test_single_value_baseline_matches_swept_run(run_check, write_backend):
    write_backend()
    run_check("--update", *SETTINGS)
    baseline = json.loads(Path("reports/baseline.json").read_text())
    assert baseline["stopping"]["max_iter"] == 300
    assert "max_iter" not in baseline["trials"][0]
    assert "not compared: 8 trials" in run_check("max_iter=2,300")


def test_compare(run_cli, write_backend, monkeypatch):
    monkeypatch.setattr("kbench.sweep.publishing.build_report", lambda sweep: {})
    arguments = (*SETTINGS, "track=false")
    write_backend()
    run_cli(*arguments, "max_iter=0,2", "n_init=1", "output_dir=old")
    write_backend(after_fit=BUG_AT_MAX_ITER_2)
    run_cli(*arguments, "max_iter=2", "n_init=1", "output_dir=new")
    assert "max_iter=2" in run_cli("compare", "old", "new", status=1).stdout
    run_cli(*arguments, "time_budget=0.001", "max_iter=0", "output_dir=budget")
    assert "time_budget" in run_cli("compare", "old", "budget", status=2).stderr
