"""The client's side of a sweep on a Dask cluster. `dask_session` is the worker's side."""

import logging
import os
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from distributed import Client, Future

from kbench.errors import InputError
from kbench.execution.dask_session import add_program_files, build_backend_bundle
from kbench.execution.dask_tasks import add_dataset, open_session, run_job_group
from kbench.execution.jobs import (
    BackendProbe,
    JobGroup,
    JobResult,
    JobSpec,
    ProgressCallback,
    ignore_progress,
)
from kbench.utils.diagnostics import get_logger
from kbench.utils.plugins import PluginSpec

logger = get_logger(__name__)

_MAX_ATTEMPTS = 5
_NETWORK_TIMEOUT_SECONDS = 5
_POLL_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class _Attempt:
    job_group: JobGroup
    failure_count: int = 0


@dataclass(frozen=True)
class _Submission:
    attempt: _Attempt
    future: Future[list[JobResult]]


@dataclass
class _WorkerState:
    """The client's view of a Dask worker: its session, its datasets and its current job group."""

    address: str
    session_id: str
    probe_future: Future[dict[str, BackendProbe]]
    dataset_futures: dict[str, Future[None]] = field(default_factory=dict)
    submission: _Submission | None = None


class DaskExecutor:
    """Gives each Dask worker one job group at a time. Workers may join and leave.

    Every task is restricted to one worker, because it needs that worker's session. Dask's own
    placement would give a multithreaded worker several groups while another worker is idle, and
    would cancel every queued group if the only worker that has their dataset died.
    """

    def __init__(self, address: str, backends: Sequence[PluginSpec], thread_count: int) -> None:
        bundle = build_backend_bundle(backends, thread_count, [os.getcwd(), *sys.path])
        self._bundle = add_program_files(bundle, Path.cwd())
        logging.getLogger("distributed").setLevel(logging.ERROR)
        try:
            self._client: Any = Client(  # type: ignore[no-untyped-call]
                address, timeout=_NETWORK_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"scheduler={address} cannot be reached: {error}") from None
        self._task_done_event = threading.Event()
        self._workers: dict[str, _WorkerState] = {}
        self._probes_by_session: dict[str, dict[str, BackendProbe]] = {}

    def get_probes(self) -> list[dict[str, BackendProbe]]:
        while not self._probes_by_session:
            self._refresh_workers()
            while any(worker.probe_future.status == "pending" for worker in self._workers.values()):
                self._wait_for_task()
                self._refresh_workers()
            for worker in self._workers.values():
                self._probes_by_session[worker.session_id] = worker.probe_future.result()
        return list(self._probes_by_session.values())

    def run_job_groups(
        self, job_groups: Iterable[JobGroup], report_progress: ProgressCallback = ignore_progress
    ) -> Iterator[JobResult]:
        first_attempts = map(_Attempt, job_groups)
        retries: deque[_Attempt] = deque()
        while True:
            for failed in self._refresh_workers():
                retries.append(_Attempt(failed.job_group, failed.failure_count + 1))
            for worker in self._workers.values():
                if worker.submission is None:
                    attempt = retries.popleft() if retries else next(first_attempts, None)
                    if attempt is not None:
                        worker.submission = self._submit_attempt(worker, attempt)
            if all(worker.submission is None for worker in self._workers.values()):
                return
            self._wait_for_task()
            for worker in self._workers.values():
                yield from self._collect_results(worker)

    def close(self) -> None:
        self._client.close()

    def _collect_results(self, worker: _WorkerState) -> list[JobResult]:
        """Return the results of the worker's job group if it has finished, or else none."""
        if worker.submission is None or worker.submission.future.status != "finished":
            return []
        try:
            probes = worker.probe_future.result(timeout=_NETWORK_TIMEOUT_SECONDS)
            self._probes_by_session[worker.session_id] = probes
            results = worker.submission.future.result(timeout=_NETWORK_TIMEOUT_SECONDS)
        except (TimeoutError, CancelledError):
            return []  # If the worker has died, `_refresh_workers` returns the attempt.
        worker.submission = None
        return results

    def _refresh_workers(self) -> list[_Attempt]:
        """Open a session on each new worker, waiting if there is none. Return the failed attempts.

        A worker whose task has failed gets a new session.
        """
        addresses = self._get_worker_addresses() or self._wait_for_workers()
        failed_attempts = []
        for address, worker in list(self._workers.items()):
            submission = worker.submission
            if address not in addresses or (submission and _has_failed(submission.future)):
                logger.debug("Lost the session on Dask worker %s.", address)
                del self._workers[address]
                if submission is not None:
                    failed_attempts.append(submission.attempt)
        for address in addresses - self._workers.keys():
            logger.debug("Opening a session on Dask worker %s.", address)
            self._check_kbench_version(address)
            session_id = f"kbench-{uuid.uuid4().hex}"
            future = self._submit(address, open_session, session_id, self._bundle, key=session_id)
            self._workers[address] = _WorkerState(address, session_id, future)
        return failed_attempts

    def _wait_for_workers(self) -> set[str]:
        """Keep a task pending meanwhile, since only that makes an adaptive cluster scale up."""
        logger.warning("Waiting for a worker to join the cluster.")
        addresses: set[str] = set()
        pending_task = None
        while not addresses:
            if pending_task is None or pending_task.done():
                pending_task = self._client.submit(os.getpid, pure=False)
                pending_task.add_done_callback(lambda _: self._task_done_event.set())
            self._wait_for_task()
            addresses = self._get_worker_addresses()
        return addresses

    def _get_worker_addresses(self) -> set[str]:
        if self._client.status != "running":
            raise ConnectionError("The connection to the Dask scheduler was lost.")
        return set(self._client.nthreads())

    def _check_kbench_version(self, address: str) -> None:
        expected_version = metadata.version("kbench")
        replies = self._client.run(metadata.version, "kbench", workers=[address], on_error="return")
        reply = replies[address]
        is_other_version = isinstance(reply, str) and reply != expected_version
        if is_other_version or isinstance(reply, ImportError):
            raise InputError(
                f"The worker {address} lacks kbench {expected_version}. Install it there."
            )

    def _submit_attempt(self, worker: _WorkerState, attempt: _Attempt) -> _Submission:
        spec = attempt.job_group.spec
        if attempt.failure_count >= _MAX_ATTEMPTS:
            raise ConnectionError(
                f"The cluster lost one job group of {spec.dataset} {attempt.failure_count} times."
            )
        if spec.dataset not in worker.dataset_futures:
            self._send_dataset(worker, spec)
        dataset_future = worker.dataset_futures.get(spec.dataset)
        future = self._submit(
            worker.address, run_job_group, worker.session_id, attempt.job_group, dataset_future
        )
        return _Submission(attempt, future)

    def _send_dataset(self, worker: _WorkerState, spec: JobSpec) -> None:
        arrays = tuple(handle.open() if handle else None for handle in spec.array_handles)
        with suppress(OSError, KeyError):  # If the worker has died, `_refresh_workers` detects it.
            (arrays_future,) = self._client.scatter(
                [arrays], workers=[worker.address], hash=False, timeout=_NETWORK_TIMEOUT_SECONDS
            )
            arguments = (worker.session_id, spec.dataset, arrays_future, worker.probe_future)
            future = self._submit(worker.address, add_dataset, *arguments)
            worker.dataset_futures[spec.dataset] = future

    def _submit(
        self, address: str, function: Callable[..., Any], *arguments: Any, key: str | None = None
    ) -> Any:
        future = self._client.submit(function, *arguments, key=key, workers=[address], pure=False)
        future.add_done_callback(lambda _: self._task_done_event.set())
        return future

    def _wait_for_task(self) -> None:
        """Wait for a task to finish, with a timeout, because a dead worker's task never does."""
        self._task_done_event.wait(_POLL_INTERVAL_SECONDS)
        self._task_done_event.clear()


def _has_failed(future: Future[Any]) -> bool:
    """Return whether a task should be retried. Its `InputError` is raised instead."""
    if future.status == "error":
        error = future.exception()  # type: ignore[no-untyped-call]
        if isinstance(error, InputError):
            raise error
    return future.status in ("error", "cancelled", "lost")
