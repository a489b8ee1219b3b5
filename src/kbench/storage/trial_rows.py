"""Derives a job's trials from its starts: one for each `n_init`, or for each `time_budget`."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import add
from typing import Any

from kbench.core.restarts import (
    count_starts_within,
    find_best_start_indices,
    is_within_anytime_budget,
)
from kbench.storage.journal import OVER_BUDGET_STATUS, JobRecord

Row = dict[str, Any]

_PER_START_FIELDS = (
    "inertia",
    "n_iter",
    "time_s",
    "init_time_s",
    "scores",
    "extras",
    "metric_errors",
)


def iter_trial_rows(
    record: JobRecord, n_inits: Sequence[int], time_budgets: Sequence[float]
) -> Iterator[Row]:
    """Yield the settings, the status and the metrics of each trial of `record`.

    A failed start affects only the trials that include it. A job can also fail after its last
    start, in the fit that measures memory, which affects its last trial.
    """
    if not time_budgets:
        return _iter_n_init_rows(record, n_inits)
    if record.anytime_budgets is None:
        return _iter_budget_rows(record, time_budgets)
    return _iter_anytime_rows(record, record.anytime_budgets, time_budgets)


class _NestedStarts:
    """The best start and the totals for each prefix of a record's starts."""

    def __init__(self, record: JobRecord) -> None:
        self._record = record
        self._best_indices = find_best_start_indices(record.inertia)
        self._total_times = list(accumulate(record.time_s))
        self._total_init_times = list(accumulate(record.init_time_s))
        self._total_iterations = list(accumulate(record.n_iter, _add_iteration_counts))
        scored_indices = [index if scores else 0 for index, scores in enumerate(record.scores)]
        self._last_scored_indices = list(accumulate(scored_indices, max))

    def build_row(self, start_count: int) -> Row:
        record = self._record
        last_index = start_count - 1
        best_index = self._best_indices[last_index]
        n_iter = record.n_iter[best_index]
        extra = record.extras[best_index] if record.extras else {}
        scored_index = self._last_scored_indices[last_index]
        return {
            **(record.scores[scored_index] or {}),
            **{f"extra.{key}": value for key, value in extra.items()},
            "n_init": start_count,
            "status": "ok",
            "error": record.metric_errors[scored_index] if record.metric_errors else "",
            "inertia": record.inertia[best_index],
            "n_iter": n_iter,
            "time_s": self._total_times[last_index],
            "init_time_s": self._total_init_times[last_index],
            "total_iter": self._total_iterations[last_index],
            "hit_max_iter": None if n_iter is None else 0 <= record.max_iter <= n_iter,
        }


def _iter_n_init_rows(record: JobRecord, n_inits: Sequence[int]) -> Iterator[Row]:
    starts = _NestedStarts(record)
    for n_init in n_inits:
        is_last_of_failed_job = n_init == n_inits[-1] and record.status != "ok"
        if n_init > len(record.inertia) or is_last_of_failed_job:
            yield _build_failed_row(record, n_init)
        else:
            yield starts.build_row(n_init)


def _iter_budget_rows(record: JobRecord, budgets: Sequence[float]) -> Iterator[Row]:
    starts = _NestedStarts(record)
    finish_times = list(accumulate(map(add, record.init_time_s, record.time_s)))
    for budget in budgets:
        start_count = count_starts_within(finish_times, budget)
        reaches_end_of_job = start_count == len(finish_times) or budget == budgets[-1]
        if reaches_end_of_job and record.status != "ok":
            row = _build_failed_row(record, start_count)
        elif start_count:
            row = starts.build_row(start_count)
        else:
            row = _build_over_budget_row(budget)
        yield row | {"time_budget": budget}


def _iter_anytime_rows(
    record: JobRecord, start_budgets: list[float], budgets: Sequence[float]
) -> Iterator[Row]:
    for budget in budgets:
        reaches_end_of_job = budget > max(start_budgets, default=0) or budget == budgets[-1]
        row = _build_over_budget_row(budget)
        if reaches_end_of_job and record.status != "ok":
            row = _build_failed_row(record, 0)
        elif budget in start_budgets:
            index = start_budgets.index(budget)
            if is_within_anytime_budget(record.init_time_s[index] + record.time_s[index], budget):
                row = _NestedStarts(_select_start(record, index)).build_row(1)
        yield row | {"time_budget": budget}


def _select_start(record: JobRecord, index: int) -> JobRecord:
    fields = {name: getattr(record, name)[index : index + 1] for name in _PER_START_FIELDS}
    return record.model_copy(update=fields)


def _build_failed_row(record: JobRecord, start_count: int) -> Row:
    return {"n_init": start_count, "status": record.status, "error": record.error}


def _build_over_budget_row(budget: float) -> Row:
    message = f"no start finished within time_budget={budget:g}"
    return {"n_init": 0, "status": OVER_BUDGET_STATUS, "error": message}


def _add_iteration_counts(total: int | None, n_iter: int | None) -> int | None:
    if total is None or n_iter is None:
        return None
    return total + n_iter
