import json
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SWEEP_OVERRIDES = ["backends=[numpy]", "k=8", "n_init=1", "init=random", "tol=0", "track=false"]


@pytest.fixture(scope="module")
def sweeps_directory(tmp_path_factory, run_cli):
    directory = tmp_path_factory.mktemp("sweeps")
    overrides_by_name = {"base": [], "early_stop": ["max_iter=2"], "other_data": ["dataset.seed=1"]}
    for name, overrides in overrides_by_name.items():
        run_cli(*SWEEP_OVERRIDES, *overrides, f"output_dir={name}", cwd=directory)
    return directory


@pytest.fixture
def run_compare(sweeps_directory, run_cli):
    shutil.copytree(sweeps_directory, ".", dirs_exist_ok=True)

    def run_compare(*arguments, status=0):
        process = run_cli("compare", *arguments, status=status)
        return process.stdout + process.stderr

    return run_compare


def test_regression_and_improvement(run_compare):
    output = run_compare("base", "early_stop", "--markdown", "summary.md", status=1)
    assert "time (indicative)" in output
    assert "max_iter differs: 300 in OLD, 2 in NEW" in output
    assert "| WORSE | numpy |" in Path("summary.md").read_text()
    assert "Passed: 1 better." in run_compare("early_stop", "base")


def test_single_outlier_seed(run_compare):
    shutil.copytree("base", "outlier")
    journal = Path("outlier/journal.jsonl")
    jobs = [json.loads(line) for line in journal.read_text().splitlines()]
    jobs[2]["inertia"] = [300 * jobs[2]["inertia"][0]]
    journal.write_text("".join(json.dumps(job) + "\n" for job in jobs))
    assert "1 of 5 trials changed by more than a tie" in run_compare("base", "outlier", status=1)


def test_times_and_environment_are_only_reported(run_compare):
    shutil.copytree("base", "slow")
    journal, manifest = Path("slow/journal.jsonl"), Path("slow/sweep.json")
    jobs = map(json.loads, journal.read_text().splitlines())
    slowed_jobs = (job | {"time_s": [10 * seconds for seconds in job["time_s"]]} for job in jobs)
    journal.write_text("".join(json.dumps(job) + "\n" for job in slowed_jobs))
    fields = json.loads(manifest.read_text())
    fields["environment"]["numpy"] = "0.1"
    manifest.write_text(json.dumps(fields))
    output = run_compare("base", "slow")
    assert "10.00x" in output
    assert "numpy differs" in output


def test_different_data_or_incomplete_sweep(run_compare):
    assert "The data of blobs differ" in run_compare("base", "other_data", status=3)
    shutil.copytree("base", "partial")
    journal = Path("partial/journal.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    assert "partial lacks 1 job" in run_compare("partial", "base", status=3)


def test_missing_output_directory(run_compare):
    assert "missing is not" in run_compare("base", "missing", status=2)
