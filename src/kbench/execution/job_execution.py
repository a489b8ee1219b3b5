"""The steps of one job, which alternate between the evaluator and the backend's process."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kbench.backends.invocation import TimedFit
from kbench.backends.spec import NO_SPARSE_SUPPORT, BackendSpec
from kbench.contract import Array, Fit
from kbench.core.restarts import is_within_anytime_budget
from kbench.execution.evaluation import score_starts
from kbench.execution.job_calls import BudgetOverrunError, JobCalls, JobFailedError
from kbench.execution.jobs import JobSpec, ProgressCallback
from kbench.execution.messages import InitializedStart, JobCompleted, StartScore
from kbench.execution.plugin_processes import PluginProcesses
from kbench.execution.process_registry import ProcessRegistry
from kbench.execution.start_schedule import StartSchedule

_NO_INITIAL_CENTERS = JobCompleted(
    "unsupported", "max_iter=0 scores the initial centers, and init=native provides none"
)
_OVERFLOW = JobCompleted("error", "returned centers so far from X that the inertia overflows")


@dataclass(frozen=True)
class StartCompleted:
    """The measurements of one start. `metric_error` names the metrics that failed in `score`."""

    n_iter: int | None
    time_s: float
    init_time_s: float
    score: StartScore
    extra: dict[str, float]
    metric_error: str


@dataclass
class JobProgress:
    """What a job has produced so far. It is recorded even if the job fails.

    Attributes:
        anytime_budgets: The budget of each of `starts`, or None if they are restarts.
        is_process_timed: Whether the time of any start is that of a whole process.
    """

    starts: list[StartCompleted] = field(default_factory=list)
    anytime_budgets: list[float] | None = None
    best_centers: Array | None = None
    peak_memory_mb: float | None = None
    output: str = ""
    is_process_timed: bool = False


@dataclass(frozen=True)
class _UnscoredStart:
    fit: TimedFit
    init_time_s: float


class JobExecution:
    """One backend's starts for one `JobSpec`. A failed import raises `InputError`."""

    def __init__(
        self,
        processes: ProcessRegistry,
        plugins: PluginProcesses,
        spec: JobSpec,
        backend: BackendSpec,
        report_progress: ProgressCallback,
    ) -> None:
        self._report_progress = report_progress
        self._spec = spec
        self._accepts_sparse = backend.sparse
        self._unscored_starts: list[_UnscoredStart] = []
        self._lowest_inertia_centers: Array
        self.calls = JobCalls(processes, plugins, spec, backend)
        self.progress = JobProgress()

    def run(self) -> JobCompleted:
        """Run all starts, and collect their measurements in `progress`."""
        spec = self._spec
        calls_backend = spec.max_iter != 0
        if not calls_backend and spec.init == "native":
            return _NO_INITIAL_CENTERS
        if spec.X.csr_components and not self._accepts_sparse:
            return JobCompleted("unsupported", NO_SPARSE_SUPPORT)
        try:
            if calls_backend and self.calls.is_anytime:
                self._run_anytime_starts()
            else:
                self._run_restarts()
            if calls_backend and spec.measure_memory and self.progress.best_centers is not None:
                self.progress.peak_memory_mb = self.calls.measure_memory()
        except JobFailedError as error:
            return error.completion
        finally:
            self.progress.output = self.calls.release()
            self._report_progress(0)
        return JobCompleted("ok")

    def _run_restarts(self) -> None:
        schedule = StartSchedule(self._spec)
        try:
            with suppress(BudgetOverrunError):
                self._run_batch(schedule)
                while not schedule.is_complete:
                    # Whether a budget's trial ends with the last start depends on the next one.
                    self._score_restarts(len(self._unscored_starts) - 1, schedule)
                    self._run_batch(schedule)
        finally:  # The starts before a failure still count.
            self._score_restarts(len(self._unscored_starts), schedule)

    def _run_batch(self, schedule: StartSchedule) -> None:
        for start in self.calls.iter_starts(schedule.get_next_batch()):
            fit = self._fit_start(start, schedule.remaining_seconds)
            self._unscored_starts.append(_UnscoredStart(fit, start.init_time_s))
            schedule.record_start(start.init_time_s, fit.seconds)
            self._report_progress(schedule.completed_fraction)
            if schedule.is_complete:
                return

    def _fit_start(self, start: InitializedStart, remaining_seconds: float | None) -> TimedFit:
        if self._spec.max_iter != 0:
            return self.calls.time_fit(start.task, remaining_seconds)
        assert start.task.centers is not None
        return TimedFit(Fit(start.task.centers.astype("float64"), n_iter=0), seconds=0.0)

    def _score_restarts(self, start_count: int, schedule: StartSchedule) -> None:
        """Score the first `start_count` unscored starts. An overflow discards all later ones."""
        starts = self._unscored_starts[:start_count]
        later_starts = self._unscored_starts[start_count:]
        self._unscored_starts = []
        if starts:
            first_index = len(self.progress.starts)
            self._score_starts(starts, first_index, schedule.get_trial_start_counts())
        self._unscored_starts = later_starts

    def _run_anytime_starts(self) -> None:
        """Run start 0 once for each budget, with the time that its initialization leaves."""
        self.progress.anytime_budgets = []
        (start,) = self.calls.iter_starts(range(1))
        for budget in self._spec.time_budgets:
            remaining_seconds = budget - start.init_time_s
            if remaining_seconds <= 0:
                continue
            task = replace(start.task, time_budget=remaining_seconds)
            try:
                fit = self.calls.time_fit(task, remaining_seconds)
            except BudgetOverrunError:
                continue
            is_counted = is_within_anytime_budget(start.init_time_s + fit.seconds, budget)
            self._score_starts([_UnscoredStart(fit, start.init_time_s)], 0, [int(is_counted)])
            self.progress.anytime_budgets.append(budget)
            self._report_progress(sum(self.progress.anytime_budgets) / sum(self._spec.time_budgets))

    def _score_starts(
        self, starts: Sequence[_UnscoredStart], first_index: int, trial_start_counts: Sequence[int]
    ) -> None:
        all_centers = [start.fit.result.centers for start in starts]
        scores = self.calls.call_evaluator(
            score_starts, first_index, all_centers, trial_start_counts
        )
        for index, (start, score) in enumerate(zip(starts, scores, strict=False), first_index):
            fit = start.fit
            self.progress.is_process_timed |= fit.is_process_timed
            if score.is_best:
                self._lowest_inertia_centers = fit.result.centers
            metric_error = ""
            if score.scores is not None:
                centers = self._lowest_inertia_centers
                plugin_scores, metric_error = self.calls.compute_plugin_scores(centers)
                score = replace(score, scores=score.scores | plugin_scores)
            completed_start = StartCompleted(
                fit.result.n_iter,
                fit.seconds,
                start.init_time_s,
                score,
                fit.result.extra,
                metric_error,
            )
            self.progress.starts.append(completed_start)
            if score.is_best and index < trial_start_counts[-1]:
                self.progress.best_centers = fit.result.centers
        if len(scores) < len(starts):
            raise JobFailedError(_OVERFLOW)
