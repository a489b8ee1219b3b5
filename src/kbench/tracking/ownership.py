"""Decides which MLflow runs belong to an output directory, which may have been moved or copied.

A copy has the sweep id of its original, so that id alone does not identify a directory's runs.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kbench.storage.file_names import CONFIG_NAME
from kbench.tracking.tracking_uri import TrackingStore
from kbench.utils.hashing import compute_hash

# Marks a run whose files were found beside a store that had been moved or copied.
RELOCATED_TAG = "relocated"

_IDENTITY_FILE_NAME = ".kbench.identity"


@dataclass(frozen=True)
class RunOwner:
    """An output directory, as MLflow's runs refer to it.

    Attributes:
        name: The last component of its path.
        tags: `directory_id`, which a rename preserves and a copy does not; and with a local
            store `directory`, the path from that store, which a copy of the project preserves.
        config_ctime: When its config.yaml was written or copied, before the current command.
    """

    name: str
    tags: dict[str, str]
    config_ctime: float

    def owns_sweep(self, summary_tags: Mapping[str, str], start_time: float) -> bool:
        """Return whether this directory logged the summary run that began at `start_time`."""
        if "directory_id" in summary_tags:
            return any(summary_tags.get(key) == value for key, value in self.tags.items())
        # The first release recorded only the name. A copy is newer than its original's runs.
        is_original = self.config_ctime <= start_time or RELOCATED_TAG in summary_tags
        return is_original and summary_tags.get("folder") == self.name


def get_config_ctime(output_directory: Path) -> float:
    """Return `RunOwner.config_ctime`. Call it before a sweep rewrites config.yaml."""
    path = output_directory / CONFIG_NAME
    return path.stat().st_ctime if path.exists() else float("inf")


def create_identity_file(output_directory: Path) -> None:
    """Give `output_directory`, whose lock the caller holds, a `directory_id` if it has none."""
    identity_path = output_directory / _IDENTITY_FILE_NAME
    if not os.path.lexists(identity_path):
        identity_path.touch()


def identify_directory(
    output_directory: Path, store: TrackingStore, config_ctime: float
) -> RunOwner:
    """Return the owner of the runs of `output_directory`, and write nothing."""
    directory = output_directory.resolve()
    identity_path = directory / _IDENTITY_FILE_NAME
    tags = {}
    if os.path.lexists(identity_path):
        # No copy can set a file's ctime, and renaming its directory does not change it.
        identity_stat = identity_path.lstat()
        tags["directory_id"] = compute_hash(identity_stat.st_ino, identity_stat.st_ctime_ns)
    if store.file:
        tags["directory"] = os.path.relpath(directory, store.file.parent)
    return RunOwner(directory.name, tags, config_ctime)
