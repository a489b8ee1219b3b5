"""All the numbers of a report. Each is computed once, when it is first read."""

from dataclasses import dataclass
from functools import cached_property

from kbench.analysis.backend_summary import BackendSummary, summarize_backends
from kbench.analysis.dataset_ranking import DatasetRanking, rank_over_datasets
from kbench.analysis.result_arrays import ResultArrays, build_result_arrays
from kbench.analysis.runtime_comparison import RuntimeComparison, compare_runtimes
from kbench.analysis.setting_arrays import build_setting_arrays, list_swept_settings
from kbench.storage.results import SweepResults


@dataclass(frozen=True)
class SweepAnalysis:
    """`datasets` is at the largest `max_iter` and `time_budget`, and at the smallest `tol`."""

    sweep: SweepResults
    datasets: list[ResultArrays]

    @cached_property
    def question_count(self) -> int:
        """The number of questions that can name a winner, and so share the significance level."""
        has_swept_k = any(arrays.is_swept("k") for arrays in self.datasets)
        has_backends, has_inits, has_threads = map(
            self.datasets[0].is_swept, ("backend", "init", "threads")
        )
        has_dataset_ranking = len(self.datasets) > 1 and (has_backends or has_inits)
        # The backends are ranked twice: on quality and on time.
        flags = [has_swept_k, has_backends, has_backends, has_inits, has_threads]
        return max(sum(flags) + has_dataset_ranking, 1)

    @cached_property
    def runtime_comparisons(self) -> list[RuntimeComparison]:
        return compare_runtimes(self.sweep.manifest, self.datasets, self.question_count)

    @cached_property
    def backend_summaries(self) -> list[BackendSummary]:
        return summarize_backends(self.datasets)

    @cached_property
    def dataset_ranking(self) -> DatasetRanking | None:
        return rank_over_datasets(self.datasets)

    @cached_property
    def swept_settings(self) -> list[str]:
        return list_swept_settings(self.sweep.manifest)

    def get_setting_arrays(self, setting: str) -> list[ResultArrays]:
        """Return arrays with a further axis for `setting`, which is one of `swept_settings`."""
        return build_setting_arrays(self.sweep, self.datasets, setting)

    def summarize_dataset(self, index: int) -> list[BackendSummary]:
        return summarize_backends([self.datasets[index]])


def analyze_sweep(sweep: SweepResults) -> SweepAnalysis:
    return SweepAnalysis(sweep, build_result_arrays(sweep))
