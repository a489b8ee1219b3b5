import json
from pathlib import Path

import pytest

from kbench.config.loader import load_config
from kbench.errors import InputError
from kbench.gate.quality.baseline import read_baseline, select_stored_overrides, write_baseline
from kbench.gate.trials import CaseId

# Written by the first release. Never edit it: a new format gets a file of its own.
FORMAT_1_PATH = Path(__file__).with_name("baseline-format-1.json")


def test_read_format_1():
    baseline = read_baseline(FORMAT_1_PATH)
    trial = baseline.group_trials_by_case()[CaseId("blobs", "numpy", 1, "random", 1, 1)][0]
    assert (trial.inertia, trial.ari) == (pytest.approx(78068.1), 0)
    assert baseline.tolerances.inertia == 0.005
    assert "k=[1,4]" in baseline.overrides


@pytest.mark.slow
def test_check_against_format_1(run_check):
    assert "Passed: 2 the same." in run_check("--baseline", FORMAT_1_PATH)


def test_write_keeps_format_1_keys_and_layout():
    baseline = read_baseline(FORMAT_1_PATH)
    path = Path("new", "baseline.json")
    write_baseline(baseline, path)
    assert read_baseline(path) == baseline
    assert path.read_text() == FORMAT_1_PATH.read_text()
    assert sum('"seed"' in line for line in path.read_text().splitlines()) == len(baseline.trials)


@pytest.mark.parametrize(
    ("changed_fields", "message"),
    [
        ({"format": 2}, "Upgrade kbench"),
        ({"format": "x"}, "corrupt"),
        ({"tolerances": {"inertai": 1}}, "tolerances.inertai"),
        ({"tolerances": {"inertia": float("nan")}}, "tolerances.inertia"),
        ({"trials": [{}]}, "trials.0"),
    ],
)
def test_invalid_file(write_file, changed_fields, message):
    path = write_file("b.json", json.dumps(json.loads(FORMAT_1_PATH.read_text()) | changed_fields))
    with pytest.raises(InputError, match=message):
        read_baseline(path)


@pytest.mark.parametrize(
    ("new_overrides", "expected"),
    [
        ("", "dataset=file dataset.path=a.csv backends=[a] backend.a.x=1"),
        ("backend.a.x=2", "dataset=file dataset.path=a.csv backends=[a] backend.a.x=2"),
        ("dataset=iris", "backends=[a] backend.a.x=1 dataset=iris"),
        ("backends=[b]", "dataset=file dataset.path=a.csv backends=[b]"),
        ("+experiment=custom", "+experiment=custom"),
    ],
)
def test_merge_overrides(new_overrides, expected):
    overrides = [
        "dataset=file",
        f"dataset.path={Path.cwd()}/a.csv",
        "backends=[a]",
        "backend.a.x=1",
    ]
    stored_overrides = select_stored_overrides([*overrides, "track=false", "workers=2"])
    baseline = read_baseline(FORMAT_1_PATH).model_copy(update={"overrides": stored_overrides})
    assert baseline.merge_overrides(new_overrides.split()) == expected.split()


def test_password_is_not_stored():
    override = "dataset.url=postgresql://me:s3cr3t-value@localhost/db"
    baseline = read_baseline(FORMAT_1_PATH).model_copy(
        update={"overrides": select_stored_overrides([override])}
    )
    assert "s3cr3t" not in baseline.model_dump_json()
    with pytest.raises(InputError, match=r"Give dataset\.url=\.\.\. again"):
        baseline.merge_overrides([])
    assert baseline.merge_overrides([override]) == [override]


def test_rename_backends_with_secrets():
    backends = load_config(["backends=[a.fit]", "backend.a.fit.token=z-token,b-token"]).backends
    baseline = read_baseline(FORMAT_1_PATH)
    old_names = ["a.fit[token=b-token]", "a.fit[token=z-token]", "numpy"]
    trials = [baseline.trials[0].model_copy(update={"backend": name}) for name in old_names]
    renamed = baseline.model_copy(update={"trials": trials}).rename_backends(backends)
    expected = ["a.fit[token=***]#2", "a.fit[token=***]#1", "numpy"]
    assert [record.backend for record in renamed.trials] == expected
