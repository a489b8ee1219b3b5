"""Sweeps under `time_budget`. No assertion needs a start to be fast."""

from pathlib import Path

import pandas as pd
import pytest

import kbench
from kbench.errors import InputError

pytestmark = pytest.mark.usefixtures("_skip_report")

SETTINGS = ("dataset.n_samples=200", "k=8", "init=random", "seeds=1", "track=false")
BACKEND_SOURCE = """
    import time
    from kbench import Fit
    from kbench.core.restarts import derive_task_seed

    def fit_slowly(X, task):
        assert task.time_budget is None
        time.sleep(0.02)
        return Fit(task.centers)

    def hang_at_start_0(X, task):
        if task.seed == derive_task_seed(0, 0):
            time.sleep(600)
        return Fit(task.centers)

    def fit_anytime(X, task):
        if task.time_budget < 0.2:
            time.sleep(0.3)
        return Fit(task.centers, extra={"budget": task.time_budget})
"""


@pytest.fixture(autouse=True)
def _write_backends(write_file, _isolate_test):
    write_file("custom.py", BACKEND_SOURCE)
    write_file("conf/backend/anytime.yaml", "target: custom.fit_anytime\nanytime: true\n")


@pytest.mark.slow
def test_budget_rows_equal_n_init_rows():
    arguments = (*SETTINGS, "backends=[custom.fit_slowly]")
    results = kbench.run(*arguments, "time_budget=0.01,0.2,0.5,1", "output_dir=out")
    assert results.loc[0, ["status", "n_init"]].tolist() == ["over_budget", 0]
    finished = results[results["status"] == "ok"]
    assert len(finished) > 0
    assert (finished["time_s"] + finished["init_time_s"] <= finished["time_budget"]).all()

    expected = kbench.run(*arguments, "n_init=1..50").set_index("n_init").loc[finished["n_init"]]
    assert finished["inertia"].tolist() == expected["inertia"].tolist()
    assert finished["ari"].tolist() == expected["ari"].tolist()

    resumed = kbench.run(*arguments, "time_budget=0.01,0.2,0.5,1", "output_dir=out")
    pd.testing.assert_frame_equal(resumed, results)


@pytest.mark.slow
def test_anytime_backend_gets_remaining_time():
    results = kbench.run(*SETTINGS, "backends=[anytime]", "time_budget=0.1,100,1000")
    assert results["status"].tolist() == ["over_budget", "ok", "ok"]
    assert results["n_init"].tolist() == [0, 1, 1]
    finished = results[1:]
    remaining_seconds = finished["time_budget"] - finished["init_time_s"]
    assert finished["extra.budget"].tolist() == remaining_seconds.tolist()
    assert finished["ari"].notna().all()


@pytest.mark.slow
def test_far_overrun_is_killed_and_is_no_failure(run_cli, read_results, monkeypatch):
    monkeypatch.setattr("kbench.execution.job_calls._OVERRUN_GRACE_SECONDS", 0.1)
    run_cli(*SETTINGS, "backends=[custom.hang_at_start_0]", "time_budget=0.1", "output_dir=out")
    assert read_results("out")["status"].tolist() == ["over_budget"]


@pytest.mark.slow
def test_start_count_limit(monkeypatch):
    monkeypatch.setattr("kbench.execution.start_schedule.MAX_BUDGET_STARTS", 70)
    results = kbench.run(*SETTINGS, "backends=[numpy]", "time_budget=1000")
    assert results["n_init"].tolist() == [70]
    assert results["ari"].notna().all()


@pytest.mark.slow
def test_fit_without_finished_start_writes_no_labels(run_cli):
    arguments = ("backends=[custom.fit_slowly]", "time_budget=0.01", "output_dir=out")
    assert "over_budget" in run_cli("fit", *arguments, status=1).stderr
    assert not Path("out/labels.csv").exists()


@pytest.mark.parametrize(
    "overrides", [("time_budget=1", "n_init=10"), ("time_budget=0",), ("time_budget=[]",)]
)
def test_invalid_settings(overrides):
    with pytest.raises(InputError, match="time_budget"):
        kbench.run(*overrides)


def test_check_rejects_time_budget(run_cli):
    assert "time_budget" in run_cli("check", "--update", "time_budget=1", status=2).stderr
