"""Runs the check step of the GitHub workflow in docs/gate.md, in new clones."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from kbench.gate.speed.git_checkout import check_out_ref

pytestmark = pytest.mark.slow

DOCS_PATH = Path(__file__).parents[2] / "docs/gate.md"


@pytest.fixture
def run_step(write_file, run_git, tmp_path):
    """Return a function that runs the step in a new clone, and returns the base commit."""
    yaml_block = re.search(r"```yaml.*?\n(.*?)```", DOCS_PATH.read_text("utf-8"), re.S)[1]
    workflow = yaml.safe_load(yaml_block)
    step = next(step for step in workflow["jobs"]["check"]["steps"] if "env" in step)
    write_file("bin/kbench", '#!/bin/sh\necho "$@"').chmod(0o755)

    def run_step(base):
        run_git("clone", "-q", "--no-local", "origin", "clone")
        os.chdir("clone")
        environment = os.environ | {"BASE": base, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        output = subprocess.check_output(["bash", "-ec", step["run"]], env=environment, text=True)
        ref = re.search(r"^check --against (\S+) --junit gate.xml$", output, re.M)[1]
        return check_out_ref(ref, tmp_path / "ref").commit

    return run_step


@pytest.fixture
def create_commits(write_file, commit_all):
    def create_commits(count):
        hashes = []
        for index in range(count):
            write_file("origin/version.txt", str(index))
            hashes.append(commit_all("origin"))
        return hashes

    return create_commits


def test_push_uses_previous_tip(create_commits, run_step):
    hashes = create_commits(3)
    assert run_step(hashes[0]) == hashes[0]


@pytest.mark.parametrize("base", ["HEAD^", "0" * 40, "1" * 40], ids=["merge", "first", "deleted"])
def test_missing_previous_tip_uses_parent(create_commits, run_step, base):
    hashes = create_commits(3)
    assert run_step(base) == hashes[1]


def test_root_commit_uses_itself(create_commits, run_step):
    hashes = create_commits(1)
    assert run_step("0" * 40) == hashes[0]


def test_force_push_fetches_replaced_tip(create_commits, run_step, run_git):
    hashes = create_commits(3)
    run_git("commit", "--amend", "-qm", "Rewritten", cwd="origin")
    assert run_step(hashes[2]) == hashes[2]
