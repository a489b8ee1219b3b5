"""A tracking error loses no file and changes no verdict, and a report error loses no results."""

from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("_track_in_process", "_skip_figures")]


@pytest.fixture(autouse=True)
def _create_store(copy_empty_store, _isolate_test):
    copy_empty_store()


def raise_error(*arguments, **keywords):
    raise KeyError("injected")


@pytest.mark.parametrize(
    "target",
    [
        "kbench.tracking.tracker.SupervisedProcess",
        "kbench.sweep.uploading.build_curve_runs",
        "kbench.sweep.uploading._select_uploads",
    ],
)
def test_tracking_error_keeps_report(target, run_cli, run_sweep, monkeypatch):
    monkeypatch.setattr(target, raise_error)
    stderr = run_sweep("out").stderr
    assert "KeyError: 'injected'" in stderr
    assert "kbench track out" in stderr
    Path("out/report.html").unlink()
    run_cli("track", "out", status=1)
    assert Path("out/report.html").exists()


def test_failed_upload_keeps_earlier_runs(run_cli, run_sweep, search_runs, monkeypatch):
    run_sweep("out")
    (earlier_run,) = search_runs("summary")
    with monkeypatch.context() as patch:
        patch.setattr("kbench.sweep.uploading._select_uploads", lambda *_: {"a": Path("missing")})
        assert "FileNotFoundError" in run_cli("track", "out", status=1).stderr
    assert search_runs("summary")[0].info.run_id == earlier_run.info.run_id
    run_cli("track", "out")
    assert len(search_runs("summary")) == len(search_runs("curve")) == 1


def test_tracking_error_keeps_verdict(run_cli, monkeypatch):
    settings = ["backends=[numpy]", "seeds=2", "dataset=iris"]
    run_cli("check", "--update", *settings)
    monkeypatch.setattr("kbench.tracking.tracker.Tracker.log_runs", raise_error)
    assert "KeyError: 'injected'" in run_cli("check", *settings, status=0).stderr


def test_report_error_keeps_results(run_sweep, read_results, monkeypatch):
    monkeypatch.setattr("kbench.sweep.publishing.build_report", raise_error)
    with pytest.raises(KeyError, match="injected"):
        run_sweep("out")
    assert read_results("out")["status"].tolist() == ["ok"]
