"""Decides how many starts a job runs, and with which of them a trial ends."""

from kbench.core.restarts import count_starts_within
from kbench.execution.jobs import JobSpec

# Scoring and storing a start is not part of `time_budget`, so their number needs its own limit.
MAX_BUDGET_STARTS = 10_000

# Starts are initialized and scored in batches, which saves two round trips for each.
_MAX_BATCH_STARTS = 64
_MAX_BATCH_CENTER_VALUES = 1 << 20
# The limit on a batch's total n k d. Longer starts run one at a time, so that progress advances.
_MAX_BATCH_MULTIPLICATIONS = 1 << 31


class StartSchedule:
    """Counts starts up to the largest `n_init`, or their time up to the largest `time_budget`."""

    def __init__(self, spec: JobSpec) -> None:
        self._spec = spec
        self._finish_times: list[float] = []
        self._elapsed_seconds = 0.0
        self._max_start_count = spec.n_inits[-1]
        if spec.time_budgets and spec.init != "given":
            self._max_start_count = MAX_BUDGET_STARTS

    @property
    def remaining_seconds(self) -> float | None:
        """The unused part of the largest budget, or None without a budget."""
        if not self._spec.time_budgets:
            return None
        return self._spec.time_budgets[-1] - self._elapsed_seconds

    @property
    def is_complete(self) -> bool:
        if self.remaining_seconds is not None and self.remaining_seconds <= 0:
            return True
        return len(self._finish_times) >= self._max_start_count

    @property
    def completed_fraction(self) -> float:
        fraction = len(self._finish_times) / self._max_start_count
        if self._spec.time_budgets:
            fraction = max(fraction, self._elapsed_seconds / self._spec.time_budgets[-1])
        return min(fraction, 1)

    def record_start(self, init_time_s: float, time_s: float) -> None:
        self._elapsed_seconds += init_time_s + time_s
        self._finish_times.append(self._elapsed_seconds)

    def get_next_batch(self) -> range:
        """Return the indices of the next starts. Under a budget, they are those likely to fit."""
        start_count = len(self._finish_times)
        row_count, feature_count = self._spec.X.shape
        max_center_values = min(_MAX_BATCH_CENTER_VALUES, _MAX_BATCH_MULTIPLICATIONS // row_count)
        batch_size = max_center_values // (self._spec.k * feature_count)
        batch_size = min(batch_size, _MAX_BATCH_STARTS, self._max_start_count - start_count)
        if self.remaining_seconds is not None:
            mean_rate = start_count / self._elapsed_seconds if self._elapsed_seconds else 0
            batch_size = min(batch_size, int(self.remaining_seconds * mean_rate))
        return range(start_count, start_count + max(batch_size, 1))

    def get_trial_start_counts(self) -> tuple[int, ...]:
        """Return each trial's number of starts. That of an unused budget can still increase."""
        budgets = self._spec.time_budgets
        if not budgets:
            return self._spec.n_inits
        return tuple(count_starts_within(self._finish_times, budget) for budget in budgets)
