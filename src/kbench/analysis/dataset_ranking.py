"""Ranks each backend and init over the datasets, which are the sample (Demšar, 2006)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np
import pandas as pd

from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.statistics import ALPHA, ROUNDING_TOLERANCE, compute_mean
from kbench.contract import Array

MAX_TESTED_CANDIDATES = 20
_MIN_FRIEDMAN_CANDIDATES = 3


@dataclass(frozen=True)
class DatasetRanking:
    """The candidates, best first. A case is one dataset at one k.

    Attributes:
        table: The rows of ranking.csv.
        names: A label for each row.
        profile_ratios: Candidates x cases: the mean inertia divided by the case's lowest mean.
            Each row is ascending, and infinite where the candidate has no result.
        dataset_log_ratios: Candidates x datasets: the mean logarithm of those ratios.
    """

    table: pd.DataFrame
    names: list[str]
    profile_ratios: Array
    dataset_log_ratios: Array

    @property
    def dataset_count(self) -> int:
        return int(self.dataset_log_ratios.shape[1])

    @cached_property
    def friedman_p_value(self) -> float:
        """NaN with fewer than three candidates, for which Wilcoxon's test suffices."""
        if len(self.names) < _MIN_FRIEDMAN_CANDIDATES:
            return math.nan
        ranks = compute_ranks(np.exp(self.dataset_log_ratios))
        if np.all(ranks == ranks[0]):
            return 1.0
        from scipy.stats import friedmanchisquare

        return float(friedmanchisquare(*ranks).pvalue)

    @cached_property
    def p_values(self) -> Array:
        """Holm-corrected Wilcoxon tests of each pair of the first `MAX_TESTED_CANDIDATES`."""
        p_values = np.ones((len(self.names), len(self.names)))
        pairs = list(combinations(range(min(len(self.names), MAX_TESTED_CANDIDATES)), 2))
        log_ratios = self.dataset_log_ratios
        raw_p_values = [_compute_wilcoxon_p_value(*log_ratios[list(pair)]) for pair in pairs]
        for pair, p_value in zip(pairs, apply_holm_correction(raw_p_values), strict=True):
            p_values[pair] = p_value
            p_values[pair[::-1]] = p_value
        return p_values

    @property
    def cliques(self) -> list[tuple[int, int]]:
        """The first and last row of each maximal range without a significant difference."""
        row_count = len(self.names)
        if self.friedman_p_value >= ALPHA:
            return [(0, row_count - 1)]
        is_different = self.p_values < ALPHA
        cliques = []
        last = 0
        for first in range(row_count):
            previous_last = last
            last = max(last, first)
            while last + 1 < row_count and not is_different[first : last + 1, last + 1].any():
                last += 1
            if last > max(first, previous_last):
                cliques.append((first, last))
        return cliques


def rank_over_datasets(datasets: Sequence[ResultArrays]) -> DatasetRanking | None:
    """Return the ranking, or None if fewer than two datasets have a result."""
    datasets = [arrays for arrays in datasets if arrays.has_metric("inertia")]
    means = [_compute_case_means(arrays, "inertia") for arrays in datasets]
    means = [item for item in means if item.size]
    if len(means) < 2:
        return None
    ratios = [_divide_by_lowest(item) for item in means]
    case_ratios = np.hstack(ratios)
    ranks = compute_ranks(np.hstack(means))
    relative_means = [_compute_case_means(arrays, "relative_inertia") for arrays in datasets]

    axes = datasets[0].axes
    table = pd.DataFrame(product(axes["backend"], axes["init"]), columns=["backend", "init"])
    table["mean_rank"] = ranks.mean(1)
    table["wins"] = np.sum(ranks == ranks.min(0), 1)
    table["mean_relative_inertia"] = compute_mean(np.hstack(relative_means))
    table = table.sort_values(["mean_rank", "mean_relative_inertia"], kind="stable")
    order = table.index.to_numpy()

    name_columns = [axis for axis in ("backend", "init") if len(axes[axis]) > 1] or ["backend"]
    return DatasetRanking(
        table=table.reset_index(drop=True),
        names=[" + ".join(row) for row in table[name_columns].to_numpy()],
        profile_ratios=np.sort(case_ratios[order]),
        dataset_log_ratios=np.column_stack([np.log(item).mean(1) for item in ratios])[order],
    )


def compute_ranks(values: Array) -> Array:
    """Rank each column from 1. Values equal up to rounding share the average rank; NaN is last."""
    values = np.where(np.isnan(values), np.inf, values)
    order = np.argsort(values, 0)
    sorted_values = np.take_along_axis(values, order, 0)
    is_higher = sorted_values[1:] > sorted_values[:-1] * (1 + ROUNDING_TOLERANCE)
    levels = np.zeros(values.shape)
    np.put_along_axis(levels, order[1:], np.cumsum(is_higher, 0), 0)
    return pd.DataFrame(levels).rank().to_numpy()


def apply_holm_correction(p_values: Sequence[float]) -> Array:
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    corrected = np.empty(len(order))
    corrected[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return corrected


def _compute_case_means(arrays: ResultArrays, metric: str) -> Array:
    """Return the means over threads and seeds as candidates x k, for each k with a result."""
    has_result = ~np.isnan(arrays.get_values("inertia", n_init=-1)).all((0, 1, 2, 4))
    means = compute_mean(arrays.get_values(metric, n_init=-1), (2, 4))
    return means.reshape(-1, arrays.get_size("k"))[:, has_result]


def _divide_by_lowest(means: Array) -> Array:
    lowest = np.nanmin(means, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.where(means <= lowest * (1 + ROUNDING_TOLERANCE), 1, means / lowest)
    return np.where(np.isnan(ratios), np.inf, ratios)


def _compute_wilcoxon_p_value(first: Array, second: Array) -> float:
    with np.errstate(invalid="ignore"):
        differences = first - second
    differences = np.nan_to_num(differences[np.abs(differences) > ROUNDING_TOLERANCE])
    if len(differences) == 0:
        return 1.0
    # Imported here, because scipy.stats takes longer to import than most reports take to analyze.
    from scipy.stats import wilcoxon

    return float(wilcoxon(differences).pvalue)
