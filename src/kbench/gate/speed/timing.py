"""Times the two revisions against each other, in a new process pair for each sample."""

import os
import random
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np

from kbench.core.threads import limit_threads
from kbench.execution.jobs import JobSpec
from kbench.gate.speed.problems import draw_problem, limit_iterations
from kbench.gate.speed.revisions import BASE, CANDIDATE, Revision
from kbench.gate.speed.sequential_test import PairedTimings, TimeRatio, run_sequential_test
from kbench.gate.speed.timed_process import FitError, TimedProcess
from kbench.gate.speed.variants import Problem
from kbench.gate.trials import CaseId
from kbench.utils.diagnostics import get_logger

logger = get_logger(__name__)

# A stall on every n-th call occurs only in a process that makes n calls.
MIN_CALLS_PER_CASE = 50
MIN_CALLS_PER_PROCESS = 100
# Short fits get further calls, until both revisions together have taken this many seconds.
MIN_SAMPLE_SECONDS = 0.1
MAX_CALLS_PER_CASE = 300
# The largest fraction of the budget that one sample may take. The first may take more, so that
# slow fits also reach the call counts above in one process pair.
SAMPLE_BUDGET_FRACTION = 1 / 12
FIRST_SAMPLE_BUDGET_FRACTION = 1 / 4
MAX_SKIPPED_PROBLEMS = 20
WARM_UP_MAX_ITER = 3


class PairedTimer:
    """Measures the time ratio of each of `cases`, whose values give the data and the settings.

    Attributes:
        fit_errors: The error of each case that failed.
    """

    def __init__(
        self,
        base: Revision,
        candidate: Revision,
        cases: Mapping[CaseId, JobSpec],
        budget_seconds: float,
    ) -> None:
        self._revisions = {BASE: base, CANDIDATE: candidate}
        self._cases = cases
        self._budget_seconds = budget_seconds
        self._budget_fraction = FIRST_SAMPLE_BUDGET_FRACTION
        self._rng = np.random.default_rng()
        self.fit_errors: dict[CaseId, FitError] = {}

    def measure_ratios(self) -> dict[CaseId, TimeRatio]:
        case_ids = list(self._cases)
        return run_sequential_test(
            case_ids, self.measure_cases, self._budget_seconds, time.monotonic
        )

    def measure_cases(self, case_ids: Sequence[CaseId]) -> dict[CaseId, PairedTimings]:
        """Take one sample of each case that does not fail, in new processes."""
        max_seconds = self._budget_seconds * self._budget_fraction / len(case_ids)
        self._budget_fraction = SAMPLE_BUDGET_FRACTION
        groups: dict[tuple[str, int], list[CaseId]] = {}
        for case_id in random.sample(case_ids, len(case_ids)):
            groups.setdefault((case_id.backend, case_id.threads), []).append(case_id)
        samples: dict[CaseId, PairedTimings] = {}
        # One thread draws the starts, so that no idle BLAS thread spins during a timed fit.
        with limit_threads(1):
            for group in groups.values():
                samples |= self._measure_group(group, max_seconds)
        for case_id, sample in samples.items():
            logger.debug("Timed %s on %s: %s", case_id.backend, case_id, sample)
        return samples

    def _measure_group(
        self, case_ids: Sequence[CaseId], max_seconds: float
    ) -> dict[CaseId, PairedTimings]:
        """Sample cases that have the same backend and thread limit, in one process pair."""
        backend_name = case_ids[0].backend
        thread_count = case_ids[0].threads
        min_calls = max(MIN_CALLS_PER_CASE, MIN_CALLS_PER_PROCESS // len(case_ids))
        samples = {}
        with ExitStack() as stack:
            thread_pool = stack.enter_context(ThreadPoolExecutor(len(self._revisions)))
            processes = []
            for revision_index, revision in self._revisions.items():
                process = TimedProcess(revision_index, revision, backend_name, thread_count)
                processes.append(stack.enter_context(closing(process)))
            for case_id in case_ids:
                spec = self._cases[case_id]
                try:
                    list(thread_pool.map(TimedProcess.start, processes))
                    samples[case_id] = self._measure_case(processes, spec, min_calls, max_seconds)
                except FitError as error:
                    self.fit_errors[case_id] = error
        return samples

    def _measure_case(
        self, processes: Sequence[TimedProcess], spec: JobSpec, min_calls: int, max_seconds: float
    ) -> PairedTimings:
        X = spec.X.open()
        _pin_processes(processes, spec.threads)
        warm_up_problem = limit_iterations(draw_problem(spec, X, self._rng), WARM_UP_MAX_ITER)
        _time_problem(processes, spec, warm_up_problem)
        base_seconds = 0.0
        candidate_seconds = 0.0
        call_count = 0
        skipped_count = 0
        deadline = time.monotonic() + max_seconds
        while call_count < MAX_CALLS_PER_CASE:
            results = _time_problem(processes, spec, draw_problem(spec, X, self._rng))
            base_result = results[BASE]
            candidate_result = results[CANDIDATE]
            if isinstance(base_result, FitError):
                # The base revision may have a bug that the candidate fixes.
                skipped_count += 1
                if skipped_count == MAX_SKIPPED_PROBLEMS:
                    raise base_result
                continue
            if isinstance(candidate_result, FitError):
                raise candidate_result
            base_seconds += base_result
            candidate_seconds += candidate_result
            call_count += 1
            skipped_count = 0
            total_seconds = base_seconds + candidate_seconds
            is_complete = call_count >= min_calls and total_seconds >= MIN_SAMPLE_SECONDS
            if is_complete or time.monotonic() >= deadline:
                break
        return PairedTimings(base_seconds, candidate_seconds, call_count)


def _time_problem(
    processes: Sequence[TimedProcess], spec: JobSpec, problem: Problem
) -> dict[int, float | FitError]:
    """Return each revision's seconds or error, from fits in random order. Raise a fatal error."""
    results: dict[int, float | FitError] = {}
    for process in random.sample(processes, len(processes)):
        try:
            results[process.revision_index] = process.time_fit(spec, problem)
        except FitError as error:
            if error.is_fatal:
                raise
            results[process.revision_index] = error
    return results


def _pin_processes(processes: Sequence[TimedProcess], thread_count: int) -> None:
    """Pin single-threaded fits to one core, since a shared machine's cores differ in speed."""
    if not hasattr(os, "sched_setaffinity"):
        return
    cores = list(os.sched_getaffinity(0))
    ignores_thread_limit = any("threads" in process.backend.ignores for process in processes)
    if thread_count == 1 and not ignores_thread_limit:
        cores = [random.choice(cores)]
    for process in processes:
        process.set_affinity(cores)
