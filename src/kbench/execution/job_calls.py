"""The calls of one job into its backend's process and into the evaluator."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from kbench.backends.invocation import InvalidFitResultError, TimedFit, validate_fit_result
from kbench.backends.spec import BackendSpec
from kbench.contract import Array, Task
from kbench.core.restarts import ANYTIME_OVERRUN_FRACTION
from kbench.execution.backend_calls import preload_array, run_fit
from kbench.execution.evaluation import create_untimed_task, initialize_starts
from kbench.execution.jobs import JobSpec
from kbench.execution.messages import FitRequest, InitializedStart, JobCompleted
from kbench.execution.plugin_processes import PluginProcesses
from kbench.execution.process_registry import ProcessRegistry
from kbench.execution.warm_up import WarmUp
from kbench.process.memory import measure_peak_memory_mb, release_free_memory
from kbench.process.supervisor import ProcessError, ProcessTimeoutError, SupervisedProcess
from kbench.utils.hashing import compute_hash

T = TypeVar("T")

_MAX_WARM_UP_BUDGET_SECONDS = 0.1
# A start is killed this long after it can no longer count. A shorter overrun costs less than a
# new process and its warm-up.
_OVERRUN_GRACE_SECONDS = 5


class JobFailedError(Exception):
    """Ends a job with the status of `completion`."""

    def __init__(self, completion: JobCompleted) -> None:
        self.completion = completion


class BudgetOverrunError(Exception):
    """A start was killed long after its budget had ended. This is no failure."""


class JobCalls:
    """Calls a job's processes, of which only one runs at a time. Raises `JobFailedError`."""

    def __init__(
        self,
        processes: ProcessRegistry,
        plugins: PluginProcesses,
        spec: JobSpec,
        backend: BackendSpec,
    ) -> None:
        self._processes = processes
        self._plugins = plugins
        self._spec = spec
        self._evaluator_spec = replace(
            spec, init=spec.evaluator_init, initializer=None, plugin_metrics=()
        )
        self._backend = backend
        self._output = ""
        self._is_prepared = False
        self.is_anytime = backend.anytime and bool(spec.time_budgets)
        self.process = processes.get_backend_process(backend)
        self._warm_up = WarmUp(spec, self._call_backend_process, self._run_warm_up_fit)

    def iter_starts(self, start_indices: range) -> Iterator[InitializedStart]:
        """Initialize all starts, then yield them. A failure is raised after the earlier starts."""
        initializer = self._spec.initializer
        if initializer is None or initializer.strategy:
            yield from self.call_evaluator(initialize_starts, start_indices)
            return
        self.process.child.suspend()
        starts: list[InitializedStart] = []
        for index in start_indices:
            drawn = self._plugins.draw_centers(self._spec, initializer, index)
            if isinstance(drawn, JobCompleted):
                yield from starts
                raise JobFailedError(drawn)
            spec = replace(self._evaluator_spec, centers=drawn.centers)
            if index == 0:  # The untimed tasks resemble this start.
                self._evaluator_spec = spec
            evaluator = self._processes.get_evaluator()
            (start,) = self._call_process(evaluator, initialize_starts, spec, [index])
            evaluator.suspend()
            starts.append(replace(start, init_time_s=drawn.seconds))
        yield from starts

    def compute_plugin_scores(self, centers: Array) -> tuple[dict[str, float | None], str]:
        """Return the value of each plug-in metric, and the messages of those that failed."""
        scores: dict[str, float | None] = {}
        errors = []
        for metric in self._spec.plugin_metrics:
            score = self._plugins.compute_score(self._spec, metric, centers)
            if isinstance(score, JobCompleted):
                errors.append(score.error)
                score = None
            scores[metric.name] = score
        return scores, "; ".join(errors)

    def time_fit(self, task: Task, remaining_seconds: float | None) -> TimedFit:
        """Fit, and return the time that the process took when it first solved this problem.

        Initial centers can repeat, as under `maxmin` or at k=1. A repeat with the same result may
        have come from a cache. One with another result was computed, from the task's seed.

        Raises:
            BudgetOverrunError: The fit ran far longer than `remaining_seconds`.
        """
        self._prepare_process()
        task = self._match_iterations(task)
        fit = self._fit_within_budget(task, remaining_seconds)
        self._warm_up.record_peak_memory(self.process.warm_up_history, fit.seconds)
        initial_state = task.seed if task.centers is None else task.centers
        X = self._spec.X
        ignores = self.process.probe.ignores
        limits = [getattr(task, name) for name in ("max_iter", "tol") if name not in ignores]
        settings = [X.shape, X.dtype, task.k, limits, task.time_budget]
        solution_hash = compute_hash(settings, initial_state, fit.result.centers)
        seconds = self.process.first_solve_seconds.setdefault(solution_hash, fit.seconds)
        return replace(fit, seconds=seconds)

    def measure_memory(self) -> float | None:
        """Return the peak memory in MB: as recorded during a timed fit, or of a separate fit."""
        self._prepare_process()
        peaks = self.process.warm_up_history.peak_memory_mb
        if self._warm_up.memory_key not in peaks:
            peaks[self._warm_up.memory_key] = self._measure_separate_fit()
        return peaks[self._warm_up.memory_key]

    def _measure_separate_fit(self) -> float | None:
        task = self._create_untimed_task()
        if self.is_anytime:
            task = replace(task, time_budget=self._spec.time_budgets[0])
        child = self.process.child
        # Otherwise the fit would reuse memory that is already resident, and so not be measured.
        self._call_process(child, release_free_memory)

        def run_untimed_fit() -> None:
            _require_success(self._request_fit(child, self._backend, task))

        return measure_peak_memory_mb(child.pid, run_untimed_fit)

    def call_evaluator(self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(spec, *arguments)`, computed while the backend is suspended."""
        self.process.child.suspend()
        evaluator = self._processes.get_evaluator()
        result = self._call_process(evaluator, partial(function, self._evaluator_spec), *arguments)
        evaluator.suspend()  # Its idle BLAS threads would busy-wait during the next timed fit.
        return result

    def release(self) -> str:
        """Suspend the backend's process, and return the end of what the job printed."""
        self._release_process(self.process.child)
        return self._output

    def _prepare_process(self) -> None:
        """Map X and warm up, before the job's first fit and after a killed one."""
        if self._is_prepared:
            return
        self._is_prepared = True
        spec = self._spec
        warmed_up_keys = self.process.warm_up_history.warmed_up_keys
        # Every seed repeats the given centers, so only a new process has not seen them.
        if spec.init == "given" and self._warm_up.shape_key in warmed_up_keys:
            self._processes.close_child(self.process.child)
        self.process = self._processes.get_backend_process(self._backend)
        self._call_process(self.process.child, preload_array, spec.X)
        self._warm_up.prepare_process(self.process.child.pid, self.process.warm_up_history)

    def _call_backend_process(self, function: Callable[[], T]) -> T:
        return self._call_process(self.process.child, function)

    def _create_untimed_task(self) -> Task:
        history = self.process.warm_up_history
        history.fit_count += 1
        # The start index is negative, so no timed call has its seed.
        return self.call_evaluator(create_untimed_task, -history.fit_count)

    def _run_warm_up_fit(self, iteration_count: int) -> float:
        task = replace(self._create_untimed_task(), max_iter=iteration_count)
        if self.is_anytime:
            budget = min(self._spec.time_budgets[0], _MAX_WARM_UP_BUDGET_SECONDS)
            task = replace(task, time_budget=budget)
        # An exception is left for the timed call to raise, from the start that it belongs to.
        reply = self._request_fit(self.process.child, self._backend, task)
        return reply.seconds if isinstance(reply, TimedFit) else 0.0

    def _match_iterations(self, task: Task) -> Task:
        """Cap `max_iter` at the reference backend's `n_iter`, if this backend ignores `tol`."""
        reference = self._spec.iteration_reference_backend
        if reference is None or "tol" not in self.process.probe.ignores:
            return task
        # Under another name it gets a process of its own, so its timed fits stay unseen.
        renamed_reference = replace(reference, name=f"{reference.name} (match_iterations)")
        self.process.child.suspend()
        child = self._processes.get_backend_process(renamed_reference).child
        try:
            n_iter = self._fit_and_validate(child, renamed_reference, task).result.n_iter
        finally:
            self._release_process(child)
        if not n_iter:
            message = f"match_iterations={reference.name} returned no n_iter to match"
            raise JobFailedError(JobCompleted("error", message))
        return replace(task, max_iter=n_iter)

    def _fit_within_budget(self, task: Task, remaining_seconds: float | None) -> TimedFit:
        child = self.process.child
        if remaining_seconds is None:
            return self._fit_and_validate(child, self._backend, task)
        max_overrun_seconds = ANYTIME_OVERRUN_FRACTION * self._spec.time_budgets[-1]
        kill_timeout = remaining_seconds + max_overrun_seconds + _OVERRUN_GRACE_SECONDS
        if self._get_timeout(task) < kill_timeout:
            return self._fit_and_validate(child, self._backend, task)
        try:
            return self._fit_and_validate(child, self._backend, task, kill_timeout)
        except JobFailedError as error:
            if error.completion.status != "timeout":
                raise
        self._is_prepared = False
        raise BudgetOverrunError

    def _get_timeout(self, task: Task) -> float:
        """Return the setting `timeout`, plus any time that the backend is told to use."""
        return self._spec.timeout + (task.time_budget or 0)

    def _fit_and_validate(
        self,
        child: SupervisedProcess,
        backend: BackendSpec,
        task: Task,
        timeout: float | None = None,
    ) -> TimedFit:
        fit = _require_success(self._request_fit(child, backend, task, timeout))
        try:
            result = validate_fit_result(fit.result, (task.k, self._spec.X.shape[1]))
        except InvalidFitResultError as error:
            raise JobFailedError(JobCompleted("error", str(error))) from None
        return replace(fit, result=result)

    def _request_fit(
        self,
        child: SupervisedProcess,
        backend: BackendSpec,
        task: Task,
        timeout: float | None = None,
    ) -> TimedFit | JobCompleted:
        spec = self._spec
        request = FitRequest(backend.name, spec.X, task, wait_for_idle_threads=spec.threads > 1)
        timeout = timeout or self._get_timeout(task)
        return self._call_process(child, run_fit, request, timeout=timeout)

    def _call_process(
        self,
        child: SupervisedProcess,
        function: Callable[..., T],
        *arguments: object,
        timeout: float | None = None,
    ) -> T:
        try:
            return child.call(function, *arguments, timeout=timeout)
        except ProcessError as error:
            self._release_process(child)
            self._processes.close_child(child)
            raise JobFailedError(convert_process_error(error)) from None
        except RuntimeError as error:
            raise JobFailedError(JobCompleted("error", str(error))) from None

    def _release_process(self, child: SupervisedProcess) -> None:
        """Suspend a process, and keep the end of what it printed."""
        child.suspend()
        self._output = child.take_output() or self._output


def convert_process_error(error: ProcessError) -> JobCompleted:
    """Return the status and the error message for a process that exited or timed out."""
    status = "timeout" if isinstance(error, ProcessTimeoutError) else "crash"
    return JobCompleted(status, str(error))


def _require_success(reply: TimedFit | JobCompleted) -> TimedFit:
    if isinstance(reply, JobCompleted):
        raise JobFailedError(reply)
    return reply
