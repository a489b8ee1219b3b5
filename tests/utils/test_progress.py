"""Progress moves within a step, and estimates the remaining time."""

from kbench.utils import console


def test_remaining_time_within_first_step(monkeypatch):
    times = [0]
    monkeypatch.setattr(console.time, "monotonic", lambda: times[-1])
    progress = console.Progress(2, "jobs")
    assert progress.describe_state() == "0/2 jobs in 0 s, ETA unknown"
    times.append(10)
    progress.set_step_fraction(0.5)
    assert progress.describe_state() == "0/2 jobs (25%) in 10 s, ETA 30 s"
    times.append(14)
    progress.set_step_fraction(0)
    assert progress.describe_state() == "0/2 jobs (25%) in 14 s, ETA 26 s"
    progress.complete_step()
    assert progress.describe_state() == "1/2 jobs (50%) in 14 s, ETA 14 s"


def test_lines_are_printed_during_step(monkeypatch, capsys, wait_until):
    monkeypatch.setattr(console, "_PROGRESS_LINE_INTERVAL_SECONDS", 0.01)
    with console.show_progress(1, "jobs") as progress:
        progress.set_step_fraction(0.5)
        wait_until(lambda: "0/1 jobs (50%)" in capsys.readouterr().err)
