"""`kbench check` against a baseline, in a user's directory."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from kbench.core.restarts import derive_task_seed
from kbench.initializers.builtin import select_initial_indices

pytestmark = pytest.mark.slow

BASELINE_PATH = Path("reports/baseline.json")
LIMIT_TO_THREE_ITERATIONS = "task = kbench.Task(task.k, task.centers, task.seed, 3, task.tol)"


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory, run_check, write_backend):
    directory = tmp_path_factory.mktemp("template")
    write_backend(directory / "mykm.py")
    run_check("--update", "backends=[mykm.fit]", "dataset=blobs", "k=8", cwd=directory)
    return directory


@pytest.fixture
def project(template_directory):
    """Copy a backend and its baseline to the current directory."""
    shutil.copytree(template_directory, ".", dirs_exist_ok=True)


def edit_baseline(**changes):
    BASELINE_PATH.write_text(json.dumps(json.loads(BASELINE_PATH.read_text()) | changes))


def test_stored_settings_and_other_blas_kernel(project, run_check):
    output = run_check("threads=2", env={"OPENBLAS_CORETYPE": "Nehalem"}, in_subprocess=True)
    assert "backends=[mykm.fit]" in output
    assert "Passed: 1 the same." in output


def test_baseline_is_machine_independent(project, template_directory):
    fields = json.loads(BASELINE_PATH.read_text())
    assert len(fields["trials"]) == 20
    assert str(template_directory) not in BASELINE_PATH.read_text()
    assert not {"host", "time_s"} & {*fields, *fields["trials"][0]}


def test_early_stop_is_reported_in_every_format(project, write_backend, run_check, monkeypatch):
    write_backend(before_fit=LIMIT_TO_THREE_ITERATIONS)
    summary = Path("summary.md")
    summary.write_text("An earlier step\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    assert "WORSE" in run_check("--junit", "out/gate.xml", "output_dir=files", status=1)
    assert summary.read_text().startswith("An earlier step\n## kbench: Regression: 1 worse.")
    assert ElementTree.parse("out/gate.xml").getroot().get("failures") == "1"
    assert Path("files/junit.xml").read_text() == Path("out/gate.xml").read_text()


def test_single_outlier_seed(project, write_backend, run_check):
    task_seed = derive_task_seed(7, 0)
    write_backend(after_fit=f"result = kbench.Fit(result.centers * (task.seed != {task_seed}))")
    assert "1 of 20 trials changed by more than a tie can explain (seed 7" in run_check(status=1)


def test_numpy_against_sklearn_with_ties(run_check):
    run_check("--update", "backends=[numpy]", "dataset=[iris,wine,digits]")
    BASELINE_PATH.write_text(BASELINE_PATH.read_text().replace("numpy", "sklearn"))
    assert "the means omit 1 at each end" in run_check()


def test_update_keeps_tolerances_and_improvement_passes(project, write_backend, run_check):
    edit_baseline(tolerances={"inertia": 0.002})
    write_backend(before_fit=LIMIT_TO_THREE_ITERATIONS)
    run_check("--update")
    assert json.loads(BASELINE_PATH.read_text())["tolerances"]["inertia"] == 0.002
    write_backend()
    assert "lower inertia" in run_check()


def test_failed_trial_is_regression_and_not_recorded(project, write_backend, run_check):
    original_content = BASELINE_PATH.read_bytes()
    write_backend(before_fit="assert task.seed % 4, 'injected'")
    assert "AssertionError: injected" in run_check(status=1)
    assert "was not written" in run_check("--update", status=3)
    assert BASELINE_PATH.read_bytes() == original_content


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--baseline", "other.json"], "no baseline at other.json"),
        (["seeds=19"], "was not run: 1 trial"),
        (["k=7"], "No trial is in common"),
        (["dataset.std=0.5001"], "The data of blobs have changed"),
        (["tol=0.1"], "This run has tol=0.1"),
    ],
)
def test_mismatched_baseline_is_unmeasured(project, run_check, arguments, cause):
    assert cause in run_check(*arguments, "--junit", "gate.xml", status=3)
    assert cause in ElementTree.parse("gate.xml").find(".//error").get("message")


def test_changed_starts_are_detected(project, run_check, monkeypatch):
    def select_reversed_indices(*arguments):
        return select_initial_indices(*arguments)[:, ::-1]

    monkeypatch.setattr("kbench.gate.starts.select_initial_indices", select_reversed_indices)
    assert "starts on blobs have changed" in run_check(status=3)
    edit_baseline(seeding=0)
    assert "draws other starts" in run_check(status=3)


def test_regression_takes_precedence_over_missing_ref(
    project, write_backend, run_check, commit_all
):
    commit_all()
    write_backend(before_fit=LIMIT_TO_THREE_ITERATIONS)
    assert "shallow clone" in run_check("--against", "HEAD~1", status=1)


def test_update_does_not_overwrite_other_file(write_file, run_check):
    notes = write_file("notes.json", '{"unrelated": 1}')
    assert "not a baseline" in run_check("--update", "--baseline", notes, status=2)
    assert notes.read_text() == '{"unrelated": 1}'


@pytest.mark.parametrize(
    "arguments",
    [
        ["--update", "--against", "HEAD"],
        ["--budget", "5"],
        ["--against", ""],
        ["--against", "HEAD", "--budget", "0"],
        ["--against", "HEAD", "--baseline", "b.json", "--no-baseline"],
    ],
)
def test_conflicting_arguments(run_check, arguments):
    assert "kbench: --" in run_check(*arguments, status=2)


def test_mlflow_run_per_commit(project, write_backend, run_check, commit_all):
    from mlflow import MlflowClient

    commits = []
    for status, statement in enumerate(["", LIMIT_TO_THREE_ITERATIONS]):
        write_backend(before_fit=statement)
        Path(".gitignore").write_text("ml*\n")
        commits.append(commit_all())
        run_check("track=true", status=status)
    client = MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db")
    experiment_id = client.get_experiment_by_name("regression").experiment_id
    passed_run, failed_run = (run.data for run in reversed(client.search_runs([experiment_id])))
    assert [run.tags["mlflow.source.git.commit"] for run in (passed_run, failed_run)] == commits
    assert [run.tags["verdict"] for run in (passed_run, failed_run)] == ["passed", "regression"]
    metric = "inertia mykm.fit blobs k8 random"
    assert failed_run.metrics[metric] > passed_run.metrics[metric] > 200


def test_tracking_failure_keeps_exit_status(project, run_check):
    Path("mlflow.db").write_text("not a database" * 100)
    assert "failed, which changes no verdict" in run_check("track=true")
