"""Ranks backends and thread limits on time, for each dataset and over all datasets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from kbench.analysis.ranking import TIME, Ranking, rank_candidates
from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.statistics import compute_mean
from kbench.contract import Array
from kbench.storage.manifest import Manifest

_LOG_TIME = replace(TIME, compute_loss=np.positive)


@dataclass(frozen=True)
class ComparisonGroup:
    """Backends whose times cover comparable work.

    Attributes:
        has_fixed_iterations: Whether these are the backends that always reach `max_iter`.
    """

    backend_indices: list[int]
    has_fixed_iterations: bool


@dataclass(frozen=True)
class RuntimeComparison:
    """The rankings of one group of backends, at the largest n_init.

    Attributes:
        setting_indices: The index of the init and of the thread limit, by axis.
        overall: On the geometric mean over the datasets; with one dataset, its ranking.
        speedup_over_best_other: The geometric mean, over the datasets, of the time of the fastest
            other backend divided by that of the first in `overall`. NaN with one dataset.
    """

    group: ComparisonGroup
    setting_indices: dict[str, int]
    by_dataset: dict[str, Ranking]
    overall: Ranking
    speedup_over_best_other: float

    @property
    def win_count(self) -> int:
        """The number of datasets on which the first group of `overall` wins significantly."""
        return sum(
            ranking.has_winner and ranking.groups[0] == self.overall.groups[0]
            for ranking in self.by_dataset.values()
        )


def find_fixed_iteration_backends(manifest: Manifest) -> list[str]:
    """Return the backends that ignore `tol` and are not capped by `match_iterations`.

    Their `time_s` covers a different iteration count, so they are ranked separately.
    """
    names = []
    for backend in manifest.backends:
        is_capped = bool(manifest.match_iterations) and "max_iter" not in backend.ignores
        if "tol" in backend.ignores and not is_capped:
            names.append(backend.name)
    return names


def compare_runtimes(
    manifest: Manifest, datasets: Sequence[ResultArrays], question_count: int = 1
) -> list[RuntimeComparison]:
    """Compare each group of backends for each init, at the lowest and highest thread limit.

    `question_count` is the number of questions that Bonferroni's correction covers together.
    """
    comparison_groups = _find_comparison_groups(manifest, datasets)
    init_indices = range(len(manifest.inits))
    thread_indices = datasets[0].get_endpoint_indices("threads")
    combinations = list(product(comparison_groups, init_indices, thread_indices))
    comparison_count = question_count * len(combinations)
    comparisons = []
    for group, init_index, thread_index in combinations:
        setting_indices = {"init": init_index, "threads": thread_index}
        comparisons.append(_compare_group(datasets, group, setting_indices, comparison_count))
    return comparisons


def rank_thread_limits(
    arrays: ResultArrays, backend_index: int, names: Sequence[str], ranking_count: int
) -> Ranking:
    """Rank one backend's thread limits on time, over all inits and k, at the largest n_init.

    Args:
        names: One for each thread limit.
        ranking_count: The number of rankings that Bonferroni's correction covers together.
    """
    times = arrays.get_times("time_s", backend=backend_index)
    seed_count = times.shape[-1]
    times_by_limit = times.swapaxes(0, 1).reshape(len(names), -1, seed_count)
    return rank_candidates(names, times_by_limit, TIME, ranking_count)


def _find_comparison_groups(
    manifest: Manifest, datasets: Sequence[ResultArrays]
) -> list[ComparisonGroup]:
    fixed_iteration_backends = find_fixed_iteration_backends(manifest)
    converging_indices = []
    max_iter_indices = []
    for index, backend in enumerate(manifest.backends):
        if backend.name not in fixed_iteration_backends:
            converging_indices.append(index)
        elif _is_max_iter_always_reached(datasets, index, manifest.max_iters[-1]):
            max_iter_indices.append(index)
    groups = [
        ComparisonGroup(converging_indices, has_fixed_iterations=False),
        ComparisonGroup(max_iter_indices, has_fixed_iterations=True),
    ]
    return [group for group in groups if len(group.backend_indices) > 1]


def _is_max_iter_always_reached(
    datasets: Sequence[ResultArrays], backend_index: int, max_iter: int
) -> bool:
    """Return whether every reported `n_iter` of the backend equals `max_iter`."""
    counts = np.concatenate(
        [arrays.get_values("n_iter", backend=backend_index).ravel() for arrays in datasets]
    )
    counts = counts[~np.isnan(counts)]
    return counts.size > 0 and bool((counts == max_iter).all())


def _compare_group(
    datasets: Sequence[ResultArrays],
    group: ComparisonGroup,
    setting_indices: dict[str, int],
    comparison_count: int,
) -> RuntimeComparison:
    names = [datasets[0].axes["backend"][index] for index in group.backend_indices]
    ranking_count = comparison_count * len(datasets)
    by_dataset = {}
    for arrays in datasets:
        times = arrays.get_times("time_s", **setting_indices)[group.backend_indices]
        by_dataset[arrays.dataset] = rank_candidates(names, times, TIME, ranking_count)

    speedup = math.nan
    if len(datasets) == 1:
        overall = by_dataset[datasets[0].dataset]
    else:
        dataset_log_times = [_expand_losses(ranking, names) for ranking in by_dataset.values()]
        log_times = np.stack(dataset_log_times, axis=1)
        overall = rank_candidates(names, log_times, _LOG_TIME, comparison_count)
        if overall.gaps:
            fastest_index = names.index(overall.groups[0][0])
            speedup = _compute_speedup_over_best_other(log_times, fastest_index)
    return RuntimeComparison(group, setting_indices, by_dataset, overall, speedup)


def _expand_losses(ranking: Ranking, names: list[str]) -> Array:
    """Return the losses as `names` x seeds, with NaN for an unranked candidate."""
    seed_count = ranking.losses.shape[1]
    losses = np.full((len(names), seed_count), np.nan)
    for group, group_losses in zip(ranking.groups, ranking.losses, strict=True):
        indices = [names.index(name) for name in group]
        losses[indices] = group_losses
    return losses


def _compute_speedup_over_best_other(log_times: Array, backend_index: int) -> float:
    """`log_times` is backends x datasets x seeds."""
    mean_log_times = compute_mean(log_times)
    other_log_times = np.delete(mean_log_times, backend_index, axis=0)
    best_other_log_time = np.fmin.reduce(other_log_times)
    return math.exp(compute_mean(best_other_log_time - mean_log_times[backend_index]))
