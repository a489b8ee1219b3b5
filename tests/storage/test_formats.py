"""Output directories of released versions open whole. Never edit one: add one for a new format."""

import io
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from kbench.errors import InputError
from kbench.storage.journal import append_record, read_records
from kbench.storage.manifest import read_manifest
from kbench.storage.results import read_sweep
from kbench.storage.samples import read_samples, serialize_samples
from kbench.storage.stored_model import FORMAT_VERSION


def copy_released_directory(version=FORMAT_VERSION):
    return Path(shutil.copytree(Path(__file__).with_name(f"format{version}"), "sweep"))


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_rebuild_released_results(run_cli, read_results, version):
    directory = copy_released_directory(version)
    expected = read_results(directory)
    (directory / "results.csv").unlink()
    run_cli("track", directory)
    pd.testing.assert_frame_equal(read_results(directory)[expected.columns], expected)
    assert (directory / "figures/clusters.png").exists()


def assert_contains(written, released):
    """Assert that `written` equals the JSON value `released`, except for additional keys."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_contains(written[key], value)
    elif isinstance(released, list):
        for written_item, released_item in zip(written, released, strict=True):
            assert_contains(written_item, released_item)
    else:
        assert repr(written) == repr(released)


def test_write_released_keys():
    directory = copy_released_directory()
    journal_path = directory / "journal.jsonl"
    released_lines = journal_path.read_bytes().splitlines()
    for record, line in zip(read_records(journal_path), released_lines, strict=True):
        journal = io.BytesIO()
        append_record(journal, record)
        assert_contains(json.loads(journal.getvalue()), json.loads(line))
    manifest = json.loads(read_manifest(directory).model_dump_json())
    assert_contains(manifest, json.loads((directory / "sweep.json").read_text()))
    assert serialize_samples(read_samples(directory)) == (directory / "samples.json").read_text()


@pytest.mark.parametrize(
    "fields",
    [
        {"error": "No such file: caf\udce9.csv"},
        {"inertia": [float("inf"), 5e-324, 0.1 + 0.2]},
    ],
)
def test_record_round_trip(fields):
    path = copy_released_directory() / "journal.jsonl"
    record = next(read_records(path)).model_copy(update=fields)
    with path.open("wb") as journal:
        append_record(journal, record)
    assert list(read_records(path)) == [record]


def test_missing_journal_keeps_results(run_cli):
    directory = copy_released_directory()
    expected = (directory / "results.csv").read_bytes()
    (directory / "journal.jsonl").unlink()
    assert "no finished job" in run_cli("report", directory, status=2).stderr
    assert (directory / "results.csv").read_bytes() == expected


@pytest.mark.parametrize("file_name", ["sweep.json", "journal.jsonl"])
@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ('"format": ?1', '"format":99', "has format 99.*Upgrade kbench"),
        ('"conditions"', '"unknown_key"', "is damaged"),
    ],
)
def test_reject_unreadable_file(file_name, pattern, replacement, message):
    path = copy_released_directory() / file_name
    path.write_text(re.sub(pattern, replacement, path.read_text()))
    with pytest.raises(InputError, match=f"{file_name} {message}"):
        read_sweep(path.parent)
