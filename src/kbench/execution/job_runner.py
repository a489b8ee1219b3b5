"""Runs job groups serially, one fit at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from kbench.execution.circuit_breaker import TimeoutCircuitBreaker
from kbench.execution.job_execution import JobProgress
from kbench.execution.jobs import (
    MAX_BACKEND_PROCESSES,
    BackendProbe,
    JobGroup,
    JobResult,
    ProgressCallback,
    ignore_progress,
)
from kbench.execution.messages import JobCompleted
from kbench.execution.worker import Worker, build_job_result
from kbench.utils.diagnostics import get_logger
from kbench.utils.plugins import PluginSpec

logger = get_logger(__name__)

_SKIPPED = JobCompleted("timeout", "not run, because its earlier jobs all timed out")


class JobRunner:
    """Owns one `Worker` for each thread limit, and uses one of them at a time.

    Args:
        create_worker: Returns a new worker for a thread limit. It is called on first use.
        circuit_breaker: Decides which jobs are skipped. Concurrent runners share one.
    """

    def __init__(
        self, create_worker: Callable[[int], Worker], circuit_breaker: TimeoutCircuitBreaker
    ) -> None:
        self._create_worker = create_worker
        self._circuit_breaker = circuit_breaker
        self._workers: dict[int, Worker] = {}
        self._is_killed = False

    def probe_backends(
        self, backends: Sequence[PluginSpec], thread_count: int, concurrency: int = 1
    ) -> dict[str, BackendProbe]:
        """Import the backends and start the evaluator, `concurrency` processes at a time."""
        worker = self._get_worker(thread_count)
        # Backends of one module are imported serially, because the import may build a shared
        # library. The order is reversed, so that the first backends' processes stay alive.
        backends_by_module: dict[str, list[PluginSpec]] = {}
        for backend in reversed(backends):
            module_name = backend.target.rpartition(".")[0]
            backends_by_module.setdefault(module_name, []).append(backend)

        def probe_serially(module_backends: list[PluginSpec]) -> dict[str, BackendProbe]:
            return {backend.key: worker.probe_backend(backend) for backend in module_backends}

        probes: dict[str, BackendProbe] = {}
        with ThreadPoolExecutor(concurrency) as thread_pool:
            probes_by_module = thread_pool.map(probe_serially, backends_by_module.values())
            thread_pool.submit(worker.processes.get_evaluator)
            for module_probes in probes_by_module:
                probes |= module_probes
        return {backend.key: probes[backend.key] for backend in backends}

    def run_job_group(
        self, job_group: JobGroup, report_progress: ProgressCallback = ignore_progress
    ) -> Iterator[JobResult]:
        """Yield the result of each job as it finishes."""
        spec = job_group.spec
        worker = self._get_worker(spec.threads)
        worker.processes.max_backend_count = max(MAX_BACKEND_PROCESSES, len(job_group.backends))
        for backend in job_group.backends:
            if self._circuit_breaker.should_skip_job(spec, backend.name):
                probe = worker.probe_backend(backend)
                result = build_job_result(spec, backend, probe, JobProgress(), _SKIPPED)
            else:
                result = worker.run_job(spec, backend, report_progress)
                if self._is_killed:
                    return  # `kill` ended the job, which must not be recorded as a crash.
                self._circuit_breaker.record_job(result.record)
            logger.debug("Job %s ended with status %s.", result.record.key, result.record.status)
            yield result

    def kill(self) -> None:
        """Stop the running fit and all later ones, from any thread."""
        self._is_killed = True
        for worker in list(self._workers.values()):
            worker.kill()

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def _get_worker(self, thread_count: int) -> Worker:
        if thread_count not in self._workers:
            self._workers[thread_count] = self._create_worker(thread_count)
            if self._is_killed:
                self._workers[thread_count].kill()
        return self._workers[thread_count]
