"""Whole sweeps, as users run them."""

import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kbench
from kbench.errors import InputError

pytestmark = pytest.mark.slow
without_report = pytest.mark.usefixtures("_skip_report")

SPY_BACKEND_SOURCE = """
    import json, os
    from kbench import Fit

    def fit(X, task, log="calls"):
        is_warm_up = task.max_iter != 300
        if not is_warm_up:
            call = {
                "seed": task.seed,
                "centers": None if task.centers is None else task.centers.tolist(),
                "is_writable": X.flags.writeable,
                "pid": os.getpid(),
            }
            with open(log, "a") as file:
                print(json.dumps(call), file=file)
        if task.centers is None:
            return Fit(X[: task.k])
        centers = task.centers.copy()
        task.centers[:] = 0
        return Fit(centers)
"""


def read_calls(log_name):
    return [json.loads(line) for line in Path(log_name).read_text().splitlines()]


def test_k_sweep_reference_values(run_cli, read_results):
    run_cli("+experiment=k_sweep", "k=1,2,3,4,5,8", "seeds=10", "output_dir=out", "track=false")
    results = read_results("out").set_index("backend")
    expected_aris = [0, 0.333, 0.535, 0.637, 0.566, 0.356]
    expected_inertias = [78068.1, 788.8, 496.1, 376.8, 330.3, 225.9]
    for backend in ("numpy", "sklearn"):
        means = results.loc[backend].groupby("k")[["ari", "inertia"]].mean()
        np.testing.assert_allclose(means.ari, expected_aris, atol=0.03)
        np.testing.assert_allclose(means.inertia, expected_inertias, rtol=0.02)
    np.testing.assert_allclose(results.inertia["numpy"], results.inertia["sklearn"], rtol=1e-9)
    assert (results.status == "ok").all()
    assert (results.relative_inertia >= 1).all()
    for name in ("ari", "inertia", "n_iter", "time_s"):
        assert Path(f"out/figures/{name}.png").read_bytes().startswith(b"\x89PNG")


@without_report
def test_trial_is_independent_of_other_trials():
    common = ("k=8", "track=false", "metrics=[nmi,centroid_index]")
    full_grid = ("n_init=1..9", "init=[maxmin,random]", "seeds=3", "backends=[numpy,bbox]")
    full_results = kbench.run(*common, *full_grid, "workers=2")
    subset_results = kbench.run(*common, "n_init=6", "init=random", "seeds=2", "backends=[bbox]")
    rows = full_results.query("n_init == 6 and init == 'random' and seed < 2 and backend == 'bbox'")
    columns = ["ari", "nmi", "centroid_index", "inertia", "n_iter", "total_iter"]
    pd.testing.assert_frame_equal(rows[columns].reset_index(drop=True), subset_results[columns])
    for _, curve in full_results.groupby(["backend", "init", "seed"]):
        assert curve.inertia.is_monotonic_decreasing
        assert (np.diff(curve.time_s) > 0).all()
        assert (np.diff(curve.init_time_s) > 0).all()
    stored_results = pd.read_csv(Path(full_results.attrs["output_dir"], "results.csv"))
    assert stored_results.inertia.tolist() == full_results.inertia.tolist()


@without_report
def test_backends_get_same_starts_in_separate_processes(run_cli, write_file):
    write_file("spy.py", SPY_BACKEND_SOURCE)
    overrides = ["backends=[spy.fit]", "backend.spy.fit.log=first,second", "n_init=1..7", "seeds=2"]
    run_cli(*overrides, "init=[random,native]", "track=false")
    calls = read_calls("first")
    other_calls = read_calls("second")
    (pid,) = {call.pop("pid") for call in calls}
    (other_pid,) = {call.pop("pid") for call in other_calls}
    assert pid != other_pid
    assert calls == other_calls
    calls_per_init = 2 * 7
    assert len(calls) == 2 * calls_per_init
    assert len({call["seed"] for call in calls}) == calls_per_init
    assert sum(call["centers"] is None for call in calls) == calls_per_init
    assert not any(call["is_writable"] for call in calls)
    assert not Path("__pycache__").exists()


@without_report
def test_score_returned_centers(write_file):
    source = "import kbench\ndef fit(X, task): return kbench.Fit([[0.], [10.]], 1, [0] * 4)"
    write_file("fixed.py", source)
    write_file("points.csv", "x,class\n0.5,a\n2,a\n9,b\n13,b\n")
    overrides = ["dataset=file", "dataset.path=points.csv", "dataset.label=class", "track=false"]
    results = kbench.run(*overrides, "backends=[fixed.fit]", "seeds=1")
    assert results[["inertia", "ari"]].to_numpy().tolist() == [[0.25 + 4 + 1 + 9, 1]]


@without_report
def test_report_hit_max_iter(run_cli, read_results):
    overrides = ["max_iter=2", "k=8", "seeds=2", "backends=[numpy,bbox]"]
    assert "max_iter" in run_cli(*overrides, "output_dir=out", "track=false").stdout
    assert read_results("out").hit_max_iter.all()


@without_report
def test_report_too_few_distinct_points(run_cli, read_results):
    process = run_cli("dataset.std=0", "k=6", "max_iter=-1", "output_dir=out", "track=false")
    assert "only 4 distinct points" in process.stdout
    assert (read_results("out").inertia < 1e-20).all()


@without_report
def test_match_iterations_caps_backends_without_tol():
    overrides = ["backends=[numpy,scipy]", "n_init=1", "k=8", "tol=0", "track=false"]
    results = kbench.run(*overrides, "match_iterations=sklearn").set_index("backend")
    assert results.n_iter["scipy"].tolist() == results.n_iter["numpy"].tolist()
    np.testing.assert_allclose(results.inertia["scipy"], results.inertia["numpy"])
    assert set(results.ignores["scipy"]) == {"tol"}


@without_report
def test_estimator_class_backends():
    kmeans = "sklearn.cluster.KMeans"
    bisecting = "sklearn.cluster.BisectingKMeans"
    overrides = [f"backends=[{kmeans},{bisecting},sklearn]", "init=[random,native]", "n_init=2"]
    results = kbench.run(*overrides, "track=false").set_index(["backend", "init"]).sort_index()
    assert results.inertia[kmeans].tolist() == results.inertia["sklearn"].tolist()
    assert set(results.status[bisecting, "random"]) == {"unsupported"}
    assert set(results.status[bisecting, "native"]) == {"ok"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("k=2000", "k=2000 is more than the 1,000 rows of blobs"),
        ("k=1..900 n_init=1..900", "more than the limit"),
        ("dataset=uniform", "no true labels"),
        ("init_rows=[0,1000]", "no row 1000"),
        ("init_centers=[[1,2,3]]", "needs 2 numbers"),
        ("backends=[nowhere.fit]", "No module named 'nowhere'"),
        ("backends=[sklearn.cluster.KMean]", "Did you mean KMeans?"),
        ("backends=[math.sqrt]", "fit(X, task"),
        ("backends=[bbox] backend.bbox.min_ofset=1", "Did you mean min_offset?"),
        ("backends=[bbox] backend.bbox.min_offset=far", "not a number"),
        ("backends=[sklearn] backend.sklearn.algorithm=elkn", "Did you mean elkan?"),
        ("--dryrun", "Did you mean --dry-run?"),
        ("chek", "Did you mean check?"),
    ],
)
def test_invalid_input_writes_no_file(run_cli, arguments, message):
    assert message in run_cli(*arguments.split(), status=2).stderr
    assert os.listdir() == []


@pytest.mark.parametrize("name", ["results.csv", "config.yaml", "report.html", "figures/ari.png"])
def test_keep_user_file(write_file, name):
    path = write_file(f"out/{name}", "user content")
    with pytest.raises(InputError, match="not written by kbench"):
        kbench.run("backends=[numpy]", "seeds=1", "track=false", "output_dir=out")
    assert path.read_text() == "user content"


def test_missing_backend_names_extra(run_cli, write_file):
    write_file("stubs/faiss.py", "raise ModuleNotFoundError('No faiss', name='faiss')")
    options = {"env": {"PYTHONPATH": str(Path("stubs").resolve())}, "in_subprocess": True}
    assert 'pip install "kbench[peers]"' in run_cli("backends=[faiss]", status=2, **options).stderr
    lines = run_cli("list", **options).stdout.splitlines()
    status_lines = {line.split()[0]: line for line in lines if "installed" in line}
    assert "not installed" in status_lines["faiss"]
    assert "not installed" not in status_lines["numpy"]


def test_escape_name_on_ascii_terminal(run_cli):
    arguments = ["dataset.name=Größe", "backends=[numpy]", "--dry-run"]
    process = run_cli(*arguments, env={"PYTHONIOENCODING": "ascii"}, in_subprocess=True)
    assert r"Gr\xf6\xdfe" in process.stdout


def test_dry_run(run_cli):
    assert "1,470 trials" in run_cli("+experiment=n_init_sweep", "--dry-run").stdout
    assert os.listdir() == []


def test_progress_bar_on_terminal():
    controller_fd, terminal_fd = pty.openpty()
    command = [sys.executable, "-m", "kbench", "backends=[numpy]", "seeds=1", "track=false"]
    subprocess.run(command, stderr=terminal_fd, check=True, env=os.environ | {"TERM": "xterm"})
    output = os.read(controller_fd, 1 << 16).decode()
    assert "ETA" in output
    assert "━" in output


def test_script_without_main_guard_and_lazy_imports(write_file):
    script = """
        import sys, kbench, kbench.sweep
        from kbench.cli import main, sweep, check, fit
        assert not {"numpy", "mlflow", "matplotlib"} & set(sys.modules)
        print("rows", len(kbench.run("backends=[numpy]", "seeds=2", "workers=2")))
        assert "mlflow" not in sys.modules
    """
    process = subprocess.run([sys.executable, write_file("script.py", script)], capture_output=True)
    assert process.returncode == 0, process.stderr
    assert process.stdout.count(b"rows 2") == 1


def test_run_raises_input_error():
    with pytest.raises(InputError):
        kbench.run("k=0")
