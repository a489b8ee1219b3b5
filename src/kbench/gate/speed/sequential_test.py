"""The sequential test on the ratio of times. docs/gate.md gives its calibration."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np

from kbench.analysis.statistics import compute_student_half_width

CaseKey = TypeVar("CaseKey")

# An interval above this ratio is "slower", and one below its reciprocal is "faster".
MIN_SLOWER_RATIO = 1.03
# An interval between this ratio and its reciprocal is "same".
MAX_SAME_RATIO = 1.05
# An inconclusive interval passes only if it ends at or below this ratio.
MAX_INCONCLUSIVE_RATIO = 1.25
# The probability that the interval of any case excludes its true ratio.
ALPHA = 0.01
MIN_SAMPLE_COUNT = 3
# Each interim analysis can raise a false alarm, so the sample count doubles between them.
FIRST_INTERIM_SAMPLE_COUNT = 6


@dataclass(frozen=True)
class PairedTimings:
    """One sample: the total seconds of `call_count` fits of each revision, in one process pair."""

    base_seconds: float
    candidate_seconds: float
    call_count: int


@dataclass(frozen=True)
class TimeRatio:
    """Candidate time over base time, with its confidence interval.

    Attributes:
        sample_count: The number of process pairs.
        call_count: The timed calls of each revision, in all its processes.
    """

    value: float
    low: float
    high: float
    sample_count: int
    call_count: int

    @property
    def verdict(self) -> Literal["slower", "faster", "same", "inconclusive"]:
        if self.low > MIN_SLOWER_RATIO:
            return "slower"
        if self.high < 1 / MIN_SLOWER_RATIO:
            return "faster"
        if self.low >= 1 / MAX_SAME_RATIO and self.high <= MAX_SAME_RATIO:
            return "same"
        return "inconclusive"

    @property
    def is_too_noisy(self) -> bool:
        return self.verdict == "inconclusive" and self.high > MAX_INCONCLUSIVE_RATIO


def estimate_ratio(samples: Sequence[PairedTimings], case_count: int) -> TimeRatio:
    """Return the ratio of the total times, with a Bonferroni correction for `case_count` cases.

    No call is trimmed, so a rare stall counts at its share of the time. The standard error of the
    log ratio is the jackknife's, over process pairs: fits in one process share its memory
    layout, so they are not independent. One interruption widens the interval by more than it
    moves the ratio, and so cannot cause a verdict.
    """
    base = np.array([sample.base_seconds for sample in samples])
    candidate = np.array([sample.candidate_seconds for sample in samples])
    ratio = float(candidate.sum() / base.sum())
    half_width = math.inf
    if len(samples) >= MIN_SAMPLE_COUNT:
        degrees_of_freedom = len(samples) - 1
        leave_one_out = np.log((candidate.sum() - candidate) / (base.sum() - base))
        standard_error = math.sqrt(degrees_of_freedom) * leave_one_out.std()
        half_width = float(
            compute_student_half_width(standard_error, degrees_of_freedom, ALPHA, case_count)
        )
    return TimeRatio(
        value=ratio,
        low=ratio * math.exp(-half_width),
        high=ratio * math.exp(half_width),
        sample_count=len(samples),
        call_count=sum(sample.call_count for sample in samples),
    )


def run_sequential_test(
    cases: Sequence[CaseKey],
    measure_cases: Callable[[Sequence[CaseKey]], Mapping[CaseKey, PairedTimings]],
    budget_seconds: float,
    get_time: Callable[[], float],
) -> dict[CaseKey, TimeRatio]:
    """Sample the inconclusive `cases`, until none is left or `budget_seconds` is spent.

    `measure_cases` returns one sample for each case, from a new process pair. A case that it
    omits has failed, and gets no ratio.
    """
    samples: dict[CaseKey, list[PairedTimings]] = {case: [] for case in cases}
    pending_cases = list(cases)
    sample_count = 0
    interim_sample_count = FIRST_INTERIM_SAMPLE_COUNT
    current_time = get_time()
    deadline = current_time + budget_seconds
    last_duration = 0.0
    while pending_cases and current_time + last_duration <= deadline:
        start_time = current_time
        new_samples = measure_cases(pending_cases)
        current_time = get_time()
        last_duration = current_time - start_time
        sample_count += 1
        for case in pending_cases:
            if case in new_samples:
                samples[case].append(new_samples[case])
            else:
                del samples[case]
        pending_cases = [case for case in pending_cases if case in new_samples]
        if sample_count == interim_sample_count:
            interim_sample_count *= 2
            pending_cases = [
                case
                for case in pending_cases
                if estimate_ratio(samples[case], len(cases)).verdict == "inconclusive"
            ]
    return {case: estimate_ratio(samples[case], len(cases)) for case in samples}
