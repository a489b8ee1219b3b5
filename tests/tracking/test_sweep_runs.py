"""The curves of a sweep, and their steps. No store is involved."""

from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.storage.results import read_sweep
from kbench.tracking.steps import build_step_axis
from kbench.tracking.sweep_runs import build_curve_runs

BACKEND_SOURCE = """
    import kbench

    def fit(X, task, size=1, mode="a"):
        return kbench.Fit(task.centers, extra={"double_size": 2 * size})
"""


@pytest.fixture
def build_runs(run_sweep, write_file, _skip_figures):
    write_file("sized.py", BACKEND_SOURCE)
    write_file("conf/backend/sized.yaml", "target: sized.fit\noptions: {size: 1, mode: a}")

    def build_runs(*overrides):
        run_sweep("out", "track=false", *overrides)
        return {run.name: run for run in build_curve_runs(read_sweep(Path("out")))}

    return build_runs


def get_steps(run, metric_name="inertia"):
    return [step for step, _ in run.metrics[metric_name]]


@pytest.mark.parametrize(
    ("column", "values", "expected_label", "expected_steps"),
    [
        ("max_iter", [5, 0], "max_iter", {0: 0, 5: 5}),
        ("max_iter", [-1, 0, 5], "max_iter index", {0: 0, 5: 1, -1: 2}),
        ("tol", [0.1, 0.0, 0.001], "tol index", {0.0: 0, 0.001: 1, 0.1: 2}),
        ("time_budget", [0.07, 2.0], "time_budget in ms", {0.07: 70, 2.0: 2000}),
        ("time_budget", [0.0001, 2.0], "time_budget index", {0.0001: 0, 2.0: 1}),
    ],
)
def test_step_axis(column, values, expected_label, expected_steps):
    axis = build_step_axis(pd.DataFrame({column: values}), column)
    assert (axis.label, axis.steps) == (expected_label, expected_steps)


@given(st.sets(st.floats(0, 1e300), min_size=1), st.sampled_from(["tol", "time_budget"]))
def test_steps_are_distinct_ascending_integers(values, column):
    axis = build_step_axis(pd.DataFrame({column: list(values)}), column)
    steps = [axis.steps[value] for value in sorted(values)]
    assert steps == sorted(set(steps))
    assert all(isinstance(step, int) and 0 <= step < 2**63 for step in steps)


@pytest.mark.slow
def test_swept_option_is_one_curve(build_runs):
    options = ["backend.sized.size=4,16", "backend.sized.mode=a,b"]
    runs = build_runs("backends=[sized,numpy]", *options)
    assert list(runs) == [
        "sized[mode=a] · blobs · step=backend.size · out",
        "sized[mode=b] · blobs · step=backend.size · out",
        "numpy · blobs · step=k · out",
    ]
    _, run, _ = runs.values()
    assert run.metrics["extra.double_size"] == [(4, 8.0), (16, 32.0)]
    assert (run.params["backend.size"], run.params["backend.mode"]) == ("4,16", "b")


@pytest.mark.slow
def test_swept_dataset_key_is_one_curve(build_runs):
    metric = "metrics=[sklearn.metrics.davies_bouldin_score]"
    (run,) = build_runs("dataset.n_samples=50,100", metric).values()
    assert get_steps(run) == get_steps(run, "davies_bouldin_score") == [50, 100]
    assert (run.params["dataset"], run.tags["step"]) == ("blobs", "dataset.n_samples")
    assert [dataset.n_samples for dataset in run.datasets] == [50, 100]


@pytest.mark.slow
def test_other_swept_settings_are_separate_curves(build_runs, read_results):
    runs = build_runs("max_iter=0,1,-1", "tol=0,0.5")
    run = runs["numpy · tol=0.5 · blobs · step=max_iter index · out"]
    inertia = read_results("out").query("tol == 0.5").set_index("max_iter")["inertia"]
    assert len(runs) == 2
    assert dict(run.metrics["inertia"]) == pytest.approx(dict(enumerate(inertia[[0, 1, -1]])))
    assert run.metrics["max_iter"] == [(0, 0), (1, 1), (2, -1)]
