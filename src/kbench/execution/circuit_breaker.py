"""Skips the jobs of a backend that always times out, so that not every job costs a timeout."""

from collections import Counter
from dataclasses import dataclass, field

from kbench.execution.jobs import JobSpec
from kbench.storage.journal import JobRecord

_MAX_TIMEOUTS_PER_K_AND_INIT = 2
_MAX_K_VALUES_WITH_TIMEOUT = 3


@dataclass
class _TimeoutHistory:
    """The outcomes of one backend on one dataset with one `threads`, `max_iter` and `tol`."""

    timeout_counts: Counter[tuple[int, str]] = field(default_factory=Counter)
    keys_with_finished_start: set[tuple[int, str]] = field(default_factory=set)


class TimeoutCircuitBreaker:
    """Counts the timeouts of jobs that finished no start. Several threads can share it.

    A backend is skipped for one k and init after two timeouts, unless it has finished a start for
    them. It is skipped for a dataset after timeouts at three values of k, unless it has finished
    a start on that dataset.
    """

    def __init__(self) -> None:
        self._histories: dict[tuple[object, ...], _TimeoutHistory] = {}

    def record_job(self, record: JobRecord) -> None:
        history = self._get_history(record.backend, record)
        key = (record.k, record.init)
        if record.inertia:
            history.keys_with_finished_start.add(key)
        elif record.status == "timeout":
            history.timeout_counts[key] += 1

    def should_skip_job(self, spec: JobSpec, backend_name: str) -> bool:
        history = self._get_history(backend_name, spec)
        key = (spec.k, spec.init)
        if key in history.keys_with_finished_start:
            return False
        timeout_counts = history.timeout_counts.copy()  # Another thread may add a key.
        if timeout_counts[key] >= _MAX_TIMEOUTS_PER_K_AND_INIT:
            return True
        if history.keys_with_finished_start:
            return False
        k_values_with_timeout = {k for k, _ in timeout_counts}
        return len(k_values_with_timeout) >= _MAX_K_VALUES_WITH_TIMEOUT

    def _get_history(self, backend_name: str, job: JobSpec | JobRecord) -> _TimeoutHistory:
        key = (backend_name, job.dataset, job.threads, job.max_iter, job.tol)
        return self._histories.setdefault(key, _TimeoutHistory())
