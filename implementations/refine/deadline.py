"""Decides whether another step of the search fits into the time budget."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_SAFETY_FACTOR = 1.5
# A step that has not run yet is assumed to cost the first Lloyd run, or this many iterations.
_UNMEASURED_ITERATION_COUNT = 20
_DURATION_DECAY = 0.7


class Deadline:
    """The end of `time_budget`, and the expected duration of each kind of step."""

    def __init__(self, time_budget: float | None) -> None:
        self._start_time = perf_counter()
        self._time_budget = math.inf if time_budget is None else time_budget
        self._durations: dict[str, float] = {}
        self._default_duration = 0.0

    def calibrate(self, n_iter: int) -> None:
        """Estimate the unmeasured steps from the time so far, which ran `n_iter` iterations."""
        elapsed_seconds = perf_counter() - self._start_time
        self._default_duration = elapsed_seconds * max(1, _UNMEASURED_ITERATION_COUNT / n_iter)

    def add_duration(self, step: str, seconds: float) -> None:
        """Raise the expected duration of `step` by `seconds`."""
        self._durations[step] = self._durations.get(step, self._default_duration) + seconds

    def has_time_for(self, *steps: str) -> bool:
        """Return whether all of `steps` are expected to end within the budget."""
        duration = sum(self._durations.get(step, self._default_duration) for step in steps)
        return perf_counter() - self._start_time + _SAFETY_FACTOR * duration < self._time_budget

    @contextmanager
    def measure_step(self, step: str) -> Iterator[None]:
        """Time a step. Its expected duration rises at once, and falls gradually."""
        start_time = perf_counter()
        yield
        previous_duration = self._durations.get(step, 0.0)
        duration = perf_counter() - start_time
        self._durations[step] = max(duration, _DURATION_DECAY * previous_duration)
