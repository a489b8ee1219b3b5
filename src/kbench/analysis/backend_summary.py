"""The numbers of the table with a row for each backend and init."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from kbench.analysis.order_statistics import compute_expected_best
from kbench.analysis.quality_comparison import find_start_counts
from kbench.analysis.ranking import mask_unshared_trials
from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.statistics import ROUNDING_TOLERANCE, compute_mean
from kbench.contract import Array

_GEOMETRIC_FIELDS = ("time_s", "init_time_s")
_SCORE_PREFIX = "score."  # A user's metric may have the name of another column.


@dataclass(frozen=True)
class BackendSummary:
    """Means over k and datasets, at the largest n_init and the lowest thread limit.

    Attributes:
        inertia_gap: The mean inertia of the trials, as a fraction above the lowest found.
        equal_time_gap: The expected gap at equal time, from all starts, which the verdict on the
            backends compares. NaN if there is one backend, or if it adds nothing to `inertia_gap`.
        holdout_gap: Like `inertia_gap`, for the held-out rows. NaN without them.
        scores: ARI and the user's metrics by name, at each dataset's best k.
        time_s, init_time_s: Arithmetic means within a dataset, and geometric means across them.
        peak_memory_mb: The highest over k and datasets.
        win_count: The number of contests in which no other row has a lower inertia.
        contest_count: A contest is a k and a seed or, with several datasets, a dataset and a k.
    """

    backend: str
    init: str
    inertia_gap: float
    equal_time_gap: float
    holdout_gap: float
    scores: dict[str, float]
    time_s: float
    init_time_s: float
    peak_memory_mb: float
    win_count: int
    contest_count: int


def summarize_backends(datasets: Sequence[ResultArrays]) -> list[BackendSummary]:
    """Return a row for each backend and init, from the trials that the rankings compare."""
    axes = datasets[0].axes
    columns_by_init = [_summarize_init(datasets, index) for index in range(len(axes["init"]))]
    pooled_fractions = [columns.pop("has_pooled_starts") for columns in columns_by_init]
    if len(axes["backend"]) == 1 or not np.any(pooled_fractions):
        for columns in columns_by_init:
            columns["equal_time_gap"] = np.full(len(axes["backend"]), np.nan)
    win_counts, contest_count = _count_wins(datasets)

    summaries = []
    for backend, init in product(range(len(axes["backend"])), range(len(axes["init"]))):
        row = {name: float(column[backend]) for name, column in columns_by_init[init].items()}
        scores = {name: row.pop(_SCORE_PREFIX + name) for name in _list_scores(datasets[0])}
        summaries.append(
            BackendSummary(
                backend=axes["backend"][backend],
                init=axes["init"][init],
                win_count=int(win_counts[backend, init]),
                contest_count=contest_count,
                scores=scores,
                **row,
            )
        )
    return summaries


def compute_mean_times(arrays: ResultArrays, metric: str, **indices: int) -> Array:
    """Return each backend's mean time over k and seeds. `indices` fixes init and threads."""
    return compute_mean(mask_unshared_trials(arrays.get_times(metric, **indices)), (1, 2))


def compute_geometric_means(seconds: Array) -> Array:
    """Average backends x datasets over the datasets that the backends share."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.exp(compute_mean(np.log(mask_unshared_trials(seconds)))))


def _list_scores(arrays: ResultArrays) -> list[str]:
    return [name for name, metric in arrays.metrics.items() if name == "ari" or metric.is_plugin]


def _summarize_init(datasets: Sequence[ResultArrays], init_index: int) -> dict[str, Array]:
    dataset_columns = [_summarize_dataset(arrays, init_index) for arrays in datasets]
    columns = {}
    for name in dataset_columns[0]:
        values = np.column_stack([item[name] for item in dataset_columns])
        if name in _GEOMETRIC_FIELDS:
            columns[name] = compute_geometric_means(values)
        elif name == "peak_memory_mb":
            columns[name] = np.fmax.reduce(values, 1)
        else:
            columns[name] = compute_mean(mask_unshared_trials(values))
    return columns


def _summarize_dataset(arrays: ResultArrays, init_index: int) -> dict[str, Array]:
    n_init = arrays.axes["n_init"][-1]
    starts = mask_unshared_trials(arrays.get_starts("relative_inertia", init=init_index))
    start_counts = find_start_counts(arrays, n_init, init=init_index)
    trials = starts.reshape(*starts.shape[:-1], -1, n_init).min(-1)
    equal_time_inertia = np.array(list(map(compute_expected_best, starts, start_counts)))

    indices = {"init": init_index, "threads": 0}
    score_columns = {}
    for name in _list_scores(arrays):
        scores = arrays.get_values(name, k=arrays.best_k_index, n_init=-1, **indices)
        score_columns[_SCORE_PREFIX + name] = compute_mean(mask_unshared_trials(scores))
    holdout_gap = np.full(len(starts), np.nan)
    if arrays.has_metric("holdout_inertia"):
        holdout_inertia = arrays.get_values("relative_holdout_inertia", n_init=-1, **indices)
        holdout_gap = compute_mean(compute_mean(mask_unshared_trials(holdout_inertia))) - 1
    memory = arrays.get_values("peak_memory_mb", n_init=-1, **indices)
    return {
        "inertia_gap": compute_mean(compute_mean(trials)) - 1,
        "equal_time_gap": compute_mean(equal_time_inertia) - 1,
        "has_pooled_starts": (start_counts > 1).astype(float),
        "holdout_gap": holdout_gap,
        **score_columns,
        "time_s": compute_mean_times(arrays, "time_s", **indices),
        "init_time_s": compute_mean_times(arrays, "init_time_s", **indices),
        "peak_memory_mb": np.fmax.reduce(memory, (1, 2)),
    }


def _count_wins(datasets: Sequence[ResultArrays]) -> tuple[Array, int]:
    """Return the wins as backend x init, and the number of contests."""
    if len(datasets) == 1:
        trials = datasets[0].get_values("inertia", threads=0, n_init=-1)
        inertia = trials.reshape(*trials.shape[:2], -1)
    else:
        means = [compute_mean(item.get_values("inertia", n_init=-1), (2, 4)) for item in datasets]
        inertia = np.concatenate(means, -1)
    lowest = np.fmin.reduce(inertia, (0, 1))
    win_counts = np.sum(inertia <= lowest * (1 + ROUNDING_TOLERANCE), -1)
    return win_counts, int(np.sum(~np.isnan(lowest)))
