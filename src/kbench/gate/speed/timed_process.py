"""The parent's handle on a process in which the speed gate times fits."""

import os
from collections.abc import Sequence
from dataclasses import replace

from kbench.backends.spec import BackendSpec
from kbench.errors import InputError
from kbench.execution.job_calls import convert_process_error
from kbench.execution.jobs import JobSpec
from kbench.execution.messages import JobCompleted
from kbench.gate.speed.import_hooks import randomize_heap_layout
from kbench.gate.speed.problems import limit_iterations
from kbench.gate.speed.revisions import Revision
from kbench.gate.speed.variants import FitTiming, Problem, solve_variant
from kbench.process.supervisor import ProcessError


class FitError(Exception):
    """A fit failed. `revision_index` is BASE or CANDIDATE. If `is_fatal`, its process ended."""

    def __init__(self, revision_index: int, reason: str, is_fatal: bool) -> None:
        super().__init__(reason)
        self.revision_index = revision_index
        self.is_fatal = is_fatal


class TimedProcess:
    """A new process that runs one revision of one backend."""

    def __init__(
        self, revision_index: int, revision: Revision, backend_name: str, thread_count: int
    ) -> None:
        self.revision_index = revision_index
        self.backend = revision.backends[backend_name]
        self._worker = revision.add_setup_step(randomize_heap_layout).create_worker(thread_count)

    def start(self) -> None:
        """Start the process and import the backend, unless the process is running."""
        try:
            probe = self._worker.probe_backend(self.backend)
        except InputError as error:
            raise FitError(self.revision_index, str(error), is_fatal=True) from None
        self.backend = replace(self.backend, ignores=probe.ignores)

    def set_affinity(self, cores: Sequence[int]) -> None:
        with self._worker.acquire_process(self.backend) as process:
            process.call(os.sched_setaffinity, 0, cores)

    def time_fit(self, spec: JobSpec, problem: Problem) -> float:
        """Return the seconds of one fit, capped by `spec.iteration_reference_backend` if any."""
        reference_backend = spec.iteration_reference_backend
        if reference_backend and "tol" in self.backend.ignores:
            n_iter = self._solve_problem(problem, reference_backend, spec.timeout).n_iter
            problem = limit_iterations(problem, n_iter or problem.task.max_iter)
        return self._solve_problem(problem, self.backend, spec.timeout).seconds

    def close(self) -> None:
        self._worker.close()

    def _solve_problem(self, problem: Problem, backend: BackendSpec, timeout: float) -> FitTiming:
        result: FitTiming | JobCompleted
        is_fatal = False
        try:
            with self._worker.acquire_process(backend) as process:
                result = process.call(solve_variant, problem, backend.name, timeout=timeout)
        except ProcessError as error:
            result = convert_process_error(error)
            is_fatal = True
        if isinstance(result, JobCompleted):
            reason = f"seed {problem.seed}: {result.status}: {result.error}"
            raise FitError(self.revision_index, reason, is_fatal)
        return result
