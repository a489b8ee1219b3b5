"""Runs jobs. A backend's exception, crash or timeout becomes a status and an error message."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kbench.backends.spec import BackendSpec
from kbench.execution.job_execution import JobExecution, JobProgress
from kbench.execution.jobs import (
    BackendProbe,
    JobResult,
    JobSpec,
    ProgressCallback,
    ignore_progress,
)
from kbench.execution.messages import JobCompleted
from kbench.execution.plugin_processes import PluginProcesses
from kbench.execution.process_registry import ProcessRegistry
from kbench.process.shared_memory import SharedArrayStore
from kbench.process.supervisor import ProcessError, SupervisedProcess
from kbench.storage.journal import JobRecord
from kbench.utils.plugins import PluginSpec
from kbench.utils.redaction import redact


class Worker:
    """Runs fits under one thread limit, with a separate process for each backend.

    Only one of its processes computes at a time. A backend's process is suspended while it is
    not in use, so that threads or subprocesses that it leaves running slow nothing else. It is
    replaced after a crash or a timeout.

    Args:
        array_store: Contains the arrays of all jobs that this worker runs.
        thread_count: The thread limit of each backend's process.
        import_directory: The directory of users' modules; by default the current directory.
        setup: A picklable function that each new process calls before it imports its backend.
    """

    def __init__(
        self,
        array_store: SharedArrayStore,
        thread_count: int,
        import_directory: str | None = None,
        setup: Callable[[], object] | None = None,
    ) -> None:
        import_directory = import_directory or os.getcwd()
        self.processes = ProcessRegistry(array_store, thread_count, import_directory, setup)
        self.plugins = PluginProcesses(self.processes)

    def probe_backend(self, backend: PluginSpec) -> BackendProbe:
        """Import a backend, an initializer or a metric in its process, or raise `InputError`."""
        if not isinstance(backend, BackendSpec):
            return self.plugins.probe_plugin(backend)
        return self.processes.get_backend_process(backend).probe

    @contextmanager
    def acquire_process(self, backend: BackendSpec | None = None) -> Iterator[SupervisedProcess]:
        """Yield the process of `backend`, or else a temporary process that imports none."""
        if backend is None:
            child = self.processes.start_user_process()
        else:
            child = self.processes.get_backend_process(backend).child
        try:
            yield child
        except ProcessError:
            self.processes.close_child(child)
            raise
        finally:
            child.suspend()
            if backend is None:
                self.processes.close_child(child)

    def run_job(
        self,
        spec: JobSpec,
        backend: BackendSpec,
        report_progress: ProgressCallback = ignore_progress,
    ) -> JobResult:
        execution = JobExecution(self.processes, self.plugins, spec, backend, report_progress)
        completion = execution.run()
        probe = execution.calls.process.probe
        return build_job_result(spec, backend, probe, execution.progress, completion)

    def kill(self) -> None:
        """Kill the processes permanently, from any thread."""
        self.processes.kill()

    def close(self) -> None:
        self.processes.close()


def build_job_result(
    spec: JobSpec,
    backend: BackendSpec,
    probe: BackendProbe,
    progress: JobProgress,
    completion: JobCompleted,
) -> JobResult:
    starts = progress.starts
    extras = [start.extra for start in starts]
    metric_errors = [redact(start.metric_error) for start in starts]
    record = JobRecord(
        dataset=spec.dataset,
        backend=backend.name,
        k=spec.k,
        init=spec.init,
        seed=spec.seed,
        threads=spec.threads,
        max_iter=spec.max_iter,
        tol=spec.tol,
        backend_hash=probe.backend_hash,
        host=socket.gethostname(),
        status=completion.status,
        error=redact(completion.error),
        inertia=[start.score.inertia for start in starts],
        n_iter=[start.n_iter for start in starts],
        time_s=[start.time_s for start in starts],
        init_time_s=[start.init_time_s for start in starts],
        scores=[start.score.scores for start in starts],
        extras=extras if any(extras) else [],
        metric_errors=metric_errors if any(metric_errors) else [],
        anytime_budgets=progress.anytime_budgets,
        peak_memory_mb=progress.peak_memory_mb,
        is_process_timed=progress.is_process_timed,
        output=redact(progress.output),
    )
    return JobResult(record, progress.best_centers)
