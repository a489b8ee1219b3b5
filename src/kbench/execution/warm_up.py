"""The untimed fits of a job: its warm-up, and the measurement of its peak memory.

Peak memory is valid only if it starts from a trimmed heap, and a fit on a trimmed heap is slowed
by page faults. So the measurement spans the warm-up, which takes these faults, and the first timed
fit. The kernel records the peak, and nothing runs beside that fit.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from kbench.execution.jobs import JobSpec
from kbench.process.memory import PeakMemoryRecorder, count_allocated_mb, release_free_memory

_MAX_WARM_UP_ITERATIONS = 3
# A warm-up above this multiple of the whole timed fit, plus the margin, had a first-call cost.
_MAX_WARM_UP_TIME_RATIO = 2
_WARM_UP_TIME_MARGIN_SECONDS = 0.02
# Likewise if more than this fraction of the peak, plus the margin, is still allocated afterward.
_MAX_RETAINED_FRACTION = 0.05
_RETAINED_MARGIN_MB = 0.5


@dataclass
class WarmUpHistory:
    """The untimed fits of one backend process.

    Attributes:
        fit_count: Their number, from which each takes a start index of its own.
        warmed_up_keys: The `WarmUp.data_key` and `WarmUp.shape_key` values that are warmed up.
        peak_memory_mb: The measurement for each `WarmUp.memory_key`.
    """

    fit_count: int = 0
    warmed_up_keys: set[Hashable] = field(default_factory=set)
    peak_memory_mb: dict[Hashable, float | None] = field(default_factory=dict)


class WarmUp:
    """Decides which untimed fits a job needs. Initializers that draw centers share them.

    Args:
        call_process: Returns the result of a function that it calls in the backend's process.
        run_untimed_fit: Runs a fit of at most this many iterations, and returns its seconds.
    """

    def __init__(
        self,
        spec: JobSpec,
        call_process: Callable[[Callable[[], Any]], Any],
        run_untimed_fit: Callable[[int], float],
    ) -> None:
        self._spec = spec
        self._call_process = call_process
        self._run_untimed_fit = run_untimed_fit
        self._iteration_count = min(spec.max_iter, _MAX_WARM_UP_ITERATIONS)
        if spec.max_iter == -1:
            self._iteration_count = _MAX_WARM_UP_ITERATIONS
        init_kind = spec.init if spec.init in ("given", "native") else "drawn"
        self.data_key = (spec.X, init_kind, self._iteration_count)
        # A backend may compile for each k, as JAX does for each shape.
        self.shape_key = (*self.data_key, spec.k)
        self.memory_key = (self.shape_key, spec.max_iter, spec.tol)
        self._recorder: PeakMemoryRecorder | None = None
        self._allocated_mb: float | None = None
        self._warm_up_seconds = 0.0

    def prepare_process(self, pid: int, history: WarmUpHistory) -> None:
        """Warm up process `pid`, and start to record its peak memory if the job needs that."""
        self._recorder = None
        if not self._spec.warm_up:
            return
        if self._spec.measure_memory and self.memory_key not in history.peak_memory_mb:
            if self.data_key not in history.warmed_up_keys:
                # The memory of imports and of compilation must precede the measurement.
                self._run_untimed_fit(self._iteration_count)
            self._call_process(release_free_memory)
            self._allocated_mb = self._call_process(count_allocated_mb)
            self._recorder = PeakMemoryRecorder(pid)
            self._warm_up_seconds = self._run_untimed_fit(self._iteration_count)
        elif self.shape_key not in history.warmed_up_keys:
            self._run_untimed_fit(self._iteration_count)
        history.warmed_up_keys |= {self.data_key, self.shape_key}

    def record_peak_memory(self, history: WarmUpHistory, fit_seconds: float) -> None:
        """End the recording after a timed fit. Store the peak, unless it needs a separate fit."""
        recorder = self._recorder
        self._recorder = None
        if recorder is None:
            return
        peak_mb = recorder.read_peak_increase_mb()
        if peak_mb is None:
            history.peak_memory_mb[self.memory_key] = None
            return
        if self._allocated_mb is None or recorder.has_used_subprocesses():
            return
        max_seconds = _MAX_WARM_UP_TIME_RATIO * fit_seconds + _WARM_UP_TIME_MARGIN_SECONDS
        retained_mb = self._call_process(count_allocated_mb) - self._allocated_mb
        max_retained_mb = _MAX_RETAINED_FRACTION * peak_mb + _RETAINED_MARGIN_MB
        if self._warm_up_seconds <= max_seconds and retained_mb <= max_retained_mb:
            history.peak_memory_mb[self.memory_key] = peak_mb
