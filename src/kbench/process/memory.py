"""The peak memory of a process and its subprocesses, native allocations included. Linux only."""

import contextlib
import ctypes
import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

_SAMPLE_INTERVAL_SECONDS = 0.001


@dataclass(frozen=True)
class _AnonymousUsage:
    proportional_kilobytes: int
    resident_kilobytes: int


class _MallocStatistics(ctypes.Structure):
    """`struct mallinfo2`: see mallinfo(3)."""

    _fields_ = [
        (name, ctypes.c_size_t)
        for name in (
            *("arena", "ordblks", "smblks", "hblks", "hblkhd"),
            *("usmblks", "fsmblks", "uordblks", "fordblks", "keepcost"),
        )
    ]


def count_allocated_mb() -> float | None:
    """Return the size of this process's live `malloc` blocks, or None without glibc 2.33."""
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if mallinfo is None:
        return None
    mallinfo.restype = _MallocStatistics
    statistics = mallinfo()
    return int(statistics.uordblks + statistics.hblkhd) / 1e6


def release_free_memory() -> None:
    """Return to the system what glibc's malloc keeps for reuse."""
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if malloc_trim:
        malloc_trim(0)


class PeakMemoryRecorder:
    """Resets the kernel's record of the peak memory of process `pid`, a session leader."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._child_fault_counts = _read_child_fault_counts(pid)
        self._initial_status: dict[str, int] = {}
        with contextlib.suppress(OSError):
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets VmHWM: see proc(5)
            self._initial_status = _read_kilobytes(pid, "status")

    def read_peak_increase_mb(self, tree_peak_kilobytes: int = 0) -> float | None:
        """Return the peak increase since the reset, or None where that cannot be measured.

        `tree_peak_kilobytes` includes the subprocesses. Its baseline is the process alone, so a
        persistent pool counts in full, like one that a call starts.
        """
        initial_status = self._initial_status
        status = _read_kilobytes(self._pid, "status")
        if "VmRSS" not in initial_status or "VmHWM" not in status:
            return None
        process_increase = status["VmHWM"] - initial_status["VmRSS"]
        tree_baseline = initial_status.get("RssAnon", 0) + initial_status.get("RssShmem", 0)
        return max(process_increase, tree_peak_kilobytes - tree_baseline, 0) * 1024 / 1e6

    def has_used_subprocesses(self) -> bool:
        """Return whether the process has a subprocess, or has waited for one since the reset."""
        if _read_child_fault_counts(self._pid) != self._child_fault_counts:
            return True
        return len(_ProcessTree(self._pid).list_parent_pids()) > 1


class _ProcessTree:
    """The descendants of `root_pid`, and the other members of its session."""

    def __init__(self, root_pid: int) -> None:
        self._root_pid = root_pid
        self._parent_pids = {root_pid: 0}
        self._inspected_pids = {root_pid}

    def list_parent_pids(self) -> dict[int, int]:
        """Return the parent of each current member, by the member's PID."""
        current_pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        for pid in self._parent_pids.keys() - current_pids:
            del self._parent_pids[pid]
        for pid in sorted(current_pids - self._inspected_pids):
            with contextlib.suppress(ValueError):  # The process has exited.
                parent_pid, _, session_id = map(int, _read_stat_fields(pid)[1:4])
                if parent_pid in self._parent_pids or session_id == self._root_pid:
                    self._parent_pids[pid] = parent_pid
        self._inspected_pids = current_pids
        return self._parent_pids


def measure_peak_memory_mb(pid: int, call: Callable[[], object]) -> float | None:
    """Return the peak increase in memory use during `call`, with the subprocesses of `pid`.

    A thread samples their total, so `call` must not be timed.
    """
    recorder = PeakMemoryRecorder(pid)
    if recorder.read_peak_increase_mb() is None:
        return None
    call_finished = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        sampled_peak = executor.submit(_sample_peak_kilobytes, pid, call_finished)
        try:
            call()
        finally:
            call_finished.set()
    return recorder.read_peak_increase_mb(sampled_peak.result())


def _sample_peak_kilobytes(root_pid: int, call_finished: threading.Event) -> int:
    tree = _ProcessTree(root_pid)
    peak_kilobytes = 0
    is_last_sample = False
    while not is_last_sample:
        is_last_sample = call_finished.wait(_SAMPLE_INTERVAL_SECONDS)
        parent_pids = tree.list_parent_pids()
        if len(parent_pids) > 1:
            peak_kilobytes = max(peak_kilobytes, _sum_tree_kilobytes(parent_pids))
    return peak_kilobytes


def _read_child_fault_counts(pid: int) -> list[bytes]:
    """Return `cminflt` and `cmajflt`, the page faults of the children that `pid` has waited for."""
    return _read_stat_fields(pid)[8:11:2]


def _read_stat_fields(pid: int) -> list[bytes]:
    """Return the fields of /proc/PID/stat after the command, or none if the process has exited."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []


def _sum_tree_kilobytes(parent_pids: dict[int, int]) -> int:
    """Return the anonymous and shared memory of the processes, with each page counted once.

    `Pss_Anon` divides a page among the processes that map it. Shared memory is taken from the
    process that maps the most, because it can include X, which other processes map too.
    """
    usage_by_pid: dict[int, _AnonymousUsage] = {}
    anonymous_kilobytes = 0
    shared_kilobytes = 0
    for pid, parent_pid in parent_pids.items():
        rollup = _read_kilobytes(pid, "smaps_rollup")
        usage = _AnonymousUsage(rollup.get("Pss_Anon", 0), rollup.get("Anonymous", 0))
        usage_by_pid[pid] = usage
        # Between vfork and exec, a child reports its parent's address space as its own.
        if usage != usage_by_pid.get(parent_pid):
            anonymous_kilobytes += usage.proportional_kilobytes
        status = _read_kilobytes(pid, "status")
        shared_kilobytes = max(shared_kilobytes, status.get("RssShmem", 0))
    return anonymous_kilobytes + shared_kilobytes


def _read_kilobytes(pid: int, file_name: str) -> dict[str, int]:
    """Return the sizes in a file of /proc/PID, or none if the process has exited."""
    try:
        text = Path(f"/proc/{pid}/{file_name}").read_text(errors="replace")
    except OSError:
        return {}
    return {name: int(size) for name, size in re.findall(r"(\w+):\s*(\d+) kB", text)}
