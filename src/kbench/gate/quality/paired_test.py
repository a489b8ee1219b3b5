"""Trials that are paired by seed, and the significance test for their mean difference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import wilcoxon

from kbench.contract import Array
from kbench.gate.trials import Trial

ALPHA = 0.01
_MIN_TRIAL_COUNT_FOR_TRIMMING = 3
# One in this many trials is trimmed at each end.
_TRIM_DIVISOR = 20
# A difference that is this many times smaller than the mean is rounding error, and has no sign.
_NEGLIGIBLE_DIFFERENCE_DIVISOR = 100


@dataclass(frozen=True)
class TrialPair:
    base: Trial
    candidate: Trial


PairsBySeed = dict[int, TrialPair]


@dataclass(frozen=True)
class PairedDifference:
    """The mean of candidate minus base, for one metric."""

    mean: float
    is_significant: bool

    def is_above(self, limit: float) -> bool:
        return self.is_significant and self.mean > limit

    def is_below(self, limit: float) -> bool:
        return self.is_significant and self.mean < limit


def select_successful_pairs(pairs: PairsBySeed) -> PairsBySeed:
    return {seed: pair for seed, pair in pairs.items() if pair.base.is_ok and pair.candidate.is_ok}


def compute_trim_count(trial_count: int) -> int:
    """Return how many trials to omit at each end of a mean, because a tie may have flipped."""
    if trial_count < _MIN_TRIAL_COUNT_FOR_TRIMMING:
        return 0
    return max(1, trial_count // _TRIM_DIVISOR)


def compute_paired_difference(
    differences: Sequence[float] | Array, trim_count: int
) -> PairedDifference:
    """Average the `differences`, without the `trim_count` highest and lowest.

    Fits from the same start are deterministic, so differences that all have one sign are
    significant. Otherwise Wilcoxon's signed-rank test decides.
    """
    retained = np.sort(differences)[trim_count : len(differences) - trim_count]
    mean = float(retained.mean()) if len(retained) else 0.0
    nonzero = retained[abs(retained) > abs(mean) / _NEGLIGIBLE_DIFFERENCE_DIVISOR]
    if (nonzero > 0).all() or (nonzero < 0).all():
        return PairedDifference(mean, is_significant=True)
    alternative = "greater" if mean > 0 else "less"
    p_value = wilcoxon(nonzero, alternative=alternative).pvalue
    return PairedDifference(mean, is_significant=bool(p_value < ALPHA))
