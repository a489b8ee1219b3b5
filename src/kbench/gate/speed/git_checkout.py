"""Exports the files of a git ref to a temporary directory, without writing to the repository."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import kbench
from kbench.errors import MeasurementError

SHORT_COMMIT_LENGTH = 10

_INSTALL_DIRECTORIES = [
    Path(directory).resolve() for directory in (sys.prefix, sys.base_prefix, *kbench.__path__)
]
_MAX_BUILD_OUTPUT_LENGTH = 2000


@dataclass(frozen=True)
class Checkout:
    """A copy of a repository's files at `commit`, which the user named `ref`."""

    ref: str
    commit: str
    repository_root: Path
    copy_root: Path

    def is_in_working_tree(self, path: str | Path) -> bool:
        """Return whether `path` is in the repository, but not in an installation inside it."""
        path = Path(path).resolve()
        if not path.is_relative_to(self.repository_root):
            return False
        for directory in (*_INSTALL_DIRECTORIES, self.copy_root):
            if self.repository_root in directory.parents and path.is_relative_to(directory):
                return False
        return not is_installed_file(path.relative_to(self.repository_root))

    def map_to_copy(self, path: str | Path) -> Path:
        """Return the counterpart of `path` in the copy, or `path` if it is not in the tree."""
        if not self.is_in_working_tree(path):
            return Path(path)
        return self.copy_root / Path(path).resolve().relative_to(self.repository_root)


def is_installed_file(path: Path) -> bool:
    return "site-packages" in path.parts or "dist-packages" in path.parts


def check_out_ref(ref: str, copy_root: Path) -> Checkout:
    """Write the files of `ref`, from the repository of the current directory, to `copy_root`."""
    try:
        repository_root = Path(run_git(Path.cwd(), "rev-parse", "--show-toplevel")).resolve()
    except MeasurementError as error:
        raise MeasurementError(
            f"--against needs a git repository in the current directory. {error}"
        ) from None
    try:
        commit = run_git(
            repository_root, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"
        )
    except MeasurementError:
        raise MeasurementError(
            f"This repository has no commit named {ref}. A shallow clone is the usual cause: "
            "run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`. "
            "In CI a branch is often named origin/BRANCH."
        ) from None
    _export_commit(repository_root, commit, copy_root)
    checkout = Checkout(ref, commit, repository_root, copy_root.resolve())
    checkout.map_to_copy(".").mkdir(parents=True, exist_ok=True)  # git stores no empty directory
    return checkout


def run_build_command(checkout: Checkout, command: str) -> None:
    """Run the user's shell `command` in the copy's counterpart of the current directory."""
    process = subprocess.run(
        command,
        shell=True,
        cwd=checkout.map_to_copy("."),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if process.returncode:
        output = process.stdout[-_MAX_BUILD_OUTPUT_LENGTH:]
        message = (
            f"--build exited with status {process.returncode} at {checkout.ref}. It must succeed "
            f"in a clean copy of the repository.\n{output}"
        )
        raise MeasurementError(message.rstrip())


def run_git(directory: Path, *arguments: str, **environment: str) -> str:
    """Return the output of git, run in `directory` with the extra `environment` variables."""
    try:
        process = subprocess.run(
            ["git", *arguments], cwd=directory, env=os.environ | environment, capture_output=True
        )
    except FileNotFoundError:
        raise MeasurementError("git is not installed.") from None
    if process.returncode:
        raise MeasurementError(f"git failed: {os.fsdecode(process.stderr).strip()}")
    return os.fsdecode(process.stdout).removesuffix("\n")


def _export_commit(repository: Path, commit: str, destination: Path) -> None:
    """Check out through a temporary index, because `git archive` would obey export-ignore."""
    destination.mkdir(parents=True, exist_ok=True)
    index_path = destination.with_name(f"{destination.name}.kbench-index")
    options = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false"]
    commands = [["read-tree", commit], ["checkout-index", "--all", f"--prefix={destination}/"]]
    for command in commands:
        run_git(repository, *options, *command, GIT_INDEX_FILE=str(index_path))
    index_path.unlink()
    for entry in run_git(repository, "ls-tree", "-rz", commit).split("\0"):
        metadata, _, name = entry.partition("\t")
        is_submodule = " commit " in metadata
        if is_submodule and (repository / name / ".git").exists():
            submodule_commit = metadata.split()[2]
            _export_commit(repository / name, submodule_commit, destination / name)
