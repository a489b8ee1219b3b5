"""Rejects a dataset that is larger than the available memory, before it is read."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from kbench.errors import InputError

FLOAT64_BYTES = 8

_PROC_DIRECTORY = Path("/proc")
_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")
# For cgroup v2 and v1: the controller in /proc/self/cgroup, the limit's file, and the entries of
# memory.stat that the kernel cannot reclaim.
_CGROUP_LAYOUTS = (
    ("", "memory.max", "anon|shmem"),
    ("memory", "memory.limit_in_bytes", "total_rss|total_shmem"),
)


def get_available_bytes() -> int:
    """Return the memory that can be used without swapping, within any cgroup's limit."""
    try:
        memory_info = (_PROC_DIRECTORY / "meminfo").read_text()
    except OSError:  # not Linux
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([_sum_entries(memory_info, "MemAvailable:") * 1024, *_iter_cgroup_available_bytes()])


def check_memory(description: str, byte_count: int, available_bytes: int | None = None) -> None:
    """Raise `InputError` if `byte_count` exceeds `available_bytes`, by default the current."""
    if available_bytes is None:
        available_bytes = get_available_bytes()
    if byte_count > available_bytes:
        raise InputError(
            f"{description} needs at least {byte_count / 1e9:,.2f} GB of memory, above the limit "
            f"of {available_bytes / 1e9:,.2f} GB that is available. Use fewer rows or columns. "
            "dataset.sample=N reads only N rows of a .npy, .fvecs, .bvecs, HDF5 or Parquet file."
        )


def check_table_size(
    row_count: int,
    column_count: int,
    value_bytes: int = FLOAT64_BYTES,
    available_bytes: int | None = None,
) -> None:
    """Raise `InputError` if a matrix of this shape does not fit in memory."""
    description = f"Data with {row_count:,} rows of {column_count:,} columns"
    check_memory(description, row_count * column_count * value_bytes, available_bytes)


def _iter_cgroup_available_bytes() -> Iterator[int]:
    """Yield the unused part of the limit of this process's cgroup, and of each ancestor."""
    for controller, limit_name, usage_names in _CGROUP_LAYOUTS:
        for directory in _list_cgroup_directories(controller):
            with contextlib.suppress(OSError, ValueError):  # The file is absent, or holds "max".
                limit = int((directory / limit_name).read_text())
                usage = _sum_entries((directory / "memory.stat").read_text(), usage_names)
                yield max(limit - usage, 0)


def _list_cgroup_directories(controller: str) -> list[Path]:
    try:
        membership = (_PROC_DIRECTORY / "self/cgroup").read_text()
    except OSError:
        return []
    match = re.search(rf"^\d+:{controller}:/(.*)$", membership, re.MULTILINE)
    group = Path(match[1] if match else "")
    return [_CGROUP_DIRECTORY / controller / path for path in (group, *group.parents)]


def _sum_entries(text: str, name_pattern: str) -> int:
    return sum(map(int, re.findall(rf"^(?:{name_pattern}) +(\d+)", text, re.MULTILINE)))
