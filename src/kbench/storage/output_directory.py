"""An output directory that has one writer, and in which kbench replaces only its own files."""

import os
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Self

from filelock import FileLock, Timeout

from kbench.errors import InputError
from kbench.storage.file_names import FILE_INDEX_NAME

_LOCK_FILE_NAME = ".kbench.lock"


def resolve_output_directory(output_dir: str | None, experiment: str) -> Path:
    """Return the path that the setting `output_dir` names, or else a new directory."""
    if output_dir:
        return Path(output_dir).expanduser()
    return create_output_directory(experiment)


def create_output_directory(experiment: str) -> Path:
    """Create a directory in reports/<experiment>/ that no other command uses."""
    timestamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    path = Path("reports", experiment, timestamp)
    attempt = 1
    while True:
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            if not path.exists():  # The conflict is in a parent, so no other name would help.
                raise
        else:
            return path
        attempt += 1
        path = path.with_name(f"{timestamp}_{attempt}")


class OutputDirectory:
    """Holds the directory's lock, and maintains the index of the files that kbench wrote.

    Args:
        path: The directory, which is created if it is missing.
        file_names: Files that will be written. A conflict with a user's file is raised now,
            before any job has run.
    """

    def __init__(self, path: Path, file_names: Iterable[str] = ()) -> None:
        self.path = path
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file. Set output_dir to a directory.")
        self._indexed_names = self._read_file_index()
        for name in file_names:
            self._check_file_ownership(name)
        path.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(path / _LOCK_FILE_NAME)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another kbench is writing to {path}. Wait for it, or choose another output_dir."
            ) from None
        # The previous holder of the lock may have added files since the first read.
        self._indexed_names = self._read_file_index()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def write_file(self, name: str, content: bytes | str) -> Path:
        """Create or replace the file `name` atomically, and return its path."""
        path = self._register_file(name)
        partial_path = path.with_name(f".{path.name}.kbench-partial")
        try:
            partial_path.write_bytes(content.encode() if isinstance(content, str) else content)
            os.replace(partial_path, path)
        finally:
            partial_path.unlink(missing_ok=True)
        return path

    def open_for_append(self, name: str) -> BinaryIO:
        return self._register_file(name).open("a+b")

    def list_files(self) -> list[str]:
        """Return the names of the existing files that kbench wrote."""
        return sorted(name for name in self._indexed_names if (self.path / name).is_file())

    def remove_files(self, names: Iterable[str]) -> None:
        """Delete those of `names` that kbench wrote, such as the figures of an earlier plan."""
        removed_names = self._indexed_names.intersection(names)
        if not removed_names:
            return
        for name in removed_names:
            (self.path / name).unlink(missing_ok=True)
        self._indexed_names -= removed_names
        lines = [f"{name}\n" for name in sorted(self._indexed_names)]
        self.write_file(FILE_INDEX_NAME, "".join(lines))

    def _read_file_index(self) -> set[str]:
        index_path = self.path / FILE_INDEX_NAME
        lines = index_path.read_text("utf-8").splitlines() if index_path.exists() else []
        root = self.path.resolve()
        names = {FILE_INDEX_NAME}
        for name in lines:
            # The directory may come from another user, so paths outside it are ignored.
            if name and (root / name).resolve().is_relative_to(root):
                names.add(name)
        return names

    def _check_file_ownership(self, name: str) -> None:
        if name not in self._indexed_names and os.path.lexists(self.path / name):
            raise InputError(
                f"{self.path / name} was not written by kbench, and will not be overwritten. "
                "Move it, or choose another output_dir."
            )

    def _register_file(self, name: str) -> Path:
        """Add `name` to the file index, create its parent directory, and return its path."""
        self._check_file_ownership(name)
        if name not in self._indexed_names:
            with (self.path / FILE_INDEX_NAME).open("a", encoding="utf-8") as file_index:
                file_index.write(f"\n{name}")  # The leading newline terminates a partial line.
            self._indexed_names.add(name)
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        return path
