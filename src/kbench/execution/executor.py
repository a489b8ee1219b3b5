"""The `Executor` protocol, and its implementation for the local machine."""

import resource
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from kbench.errors import InputError
from kbench.execution.circuit_breaker import TimeoutCircuitBreaker
from kbench.execution.job_runner import JobRunner
from kbench.execution.jobs import (
    BackendProbe,
    JobGroup,
    JobResult,
    ProgressCallback,
    ignore_progress,
)
from kbench.execution.worker import Worker
from kbench.process.shared_memory import SharedArrayStore
from kbench.utils.plugins import PluginSpec
from kbench.utils.system_info import count_usable_cores

_MAX_OPEN_FILES = 10_240  # the maximum on macOS


class Executor(Protocol):
    """Runs job groups. All jobs of a group run on one worker, one after another."""

    def get_probes(self) -> list[dict[str, BackendProbe]]:
        """Wait for the imports. Return each worker's probes by name, or raise `InputError`."""

    def run_job_groups(
        self, job_groups: Iterable[JobGroup], report_progress: ProgressCallback = ignore_progress
    ) -> Iterator[JobResult]:
        """Yield each job's result as it finishes. Only local jobs call `report_progress`."""

    def close(self) -> None:
        """Stop all running jobs and their processes."""


def create_executor(
    array_store: SharedArrayStore,
    backends: Sequence[PluginSpec],
    *,
    thread_count: int,
    worker_count: int,
    scheduler_address: str | None,
) -> Executor:
    """Return an executor. Local workers import the backends while the caller loads the data.

    Args:
        array_store: Will contain the arrays of the jobs.
        backends: All backends, initializers and metrics that the jobs need to import.
        thread_count: The thread limit under which the backends are first imported.
        worker_count: The number of job groups that run at a time on the local machine.
        scheduler_address: The address of a Dask scheduler, or None for the local machine.
    """
    if not scheduler_address:
        return LocalExecutor(partial(Worker, array_store), backends, thread_count, worker_count)
    try:
        from kbench.execution.dask_executor import DaskExecutor
    except ModuleNotFoundError:
        raise InputError('scheduler needs Dask: pip install "kbench[dask]"') from None
    return DaskExecutor(scheduler_address, backends, thread_count)


@dataclass(frozen=True)
class _QueuedResult:
    runner: JobRunner
    result: JobResult


class LocalExecutor:
    """Runs `worker_count` job groups at a time, each supervised by a thread of this process."""

    def __init__(
        self,
        create_worker: Callable[[int], Worker],
        backends: Sequence[PluginSpec],
        thread_count: int,
        worker_count: int = 1,
    ) -> None:
        if worker_count > 1:
            _increase_open_file_limit()
        circuit_breaker = TimeoutCircuitBreaker()
        self._runners = [JobRunner(create_worker, circuit_breaker) for _ in range(worker_count)]
        self._thread_pool = ThreadPoolExecutor(worker_count)
        concurrency = max(count_usable_cores() // worker_count, 1)
        self._probe_futures = [
            self._thread_pool.submit(runner.probe_backends, backends, thread_count, concurrency)
            for runner in self._runners
        ]
        self._result_handled = {runner: threading.Semaphore(0) for runner in self._runners}
        self._is_closed = False

    def get_probes(self) -> list[dict[str, BackendProbe]]:
        return [future.result() for future in self._probe_futures]

    def run_job_groups(
        self, job_groups: Iterable[JobGroup], report_progress: ProgressCallback = ignore_progress
    ) -> Iterator[JobResult]:
        pending_groups = iter(job_groups)
        pending_groups_lock = threading.Lock()
        # A runner's future follows its last result.
        events: SimpleQueue[_QueuedResult | Future[None]] = SimpleQueue()

        def run_pending_groups(runner: JobRunner) -> None:
            while not self._is_closed:
                with pending_groups_lock:
                    job_group = next(pending_groups, None)
                if job_group is None:
                    return
                for result in runner.run_job_group(job_group, report_progress):
                    events.put(_QueuedResult(runner, result))
                    # The caller's work on a result must not overlap this runner's next timed fit.
                    self._result_handled[runner].acquire()
                    if self._is_closed:
                        return

        for runner in self._runners:
            future = self._thread_pool.submit(run_pending_groups, runner)
            future.add_done_callback(events.put)
        active_runner_count = len(self._runners)
        while active_runner_count > 0:
            event = events.get()
            if isinstance(event, _QueuedResult):
                yield event.result
                self._result_handled[event.runner].release()
            else:
                event.result()  # Raises the runner's exception, if any.
                active_runner_count -= 1

    def close(self) -> None:
        self._is_closed = True
        for runner in self._runners:
            runner.kill()
            self._result_handled[runner].release()
        self._thread_pool.shutdown()
        for runner in self._runners:
            runner.close()


def _increase_open_file_limit() -> None:
    """Each child process takes three descriptors, and the soft limit is often 256 or 1024."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    new_limit = _MAX_OPEN_FILES
    if hard_limit != resource.RLIM_INFINITY:
        new_limit = min(new_limit, hard_limit)
    if 0 < soft_limit < new_limit:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
