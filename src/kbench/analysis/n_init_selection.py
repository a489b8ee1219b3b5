"""Finds the smallest n_init whose expected inertia is close to that of the largest."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kbench.analysis.order_statistics import compute_expected_best, compute_pseudo_values
from kbench.analysis.statistics import Interval, compute_paired_intervals
from kbench.contract import Array

INERTIA_TOLERANCE = 0.01


@dataclass(frozen=True)
class NInitSelection:
    """The curve of expected inertia against n_init, at the k that needs the most restarts.

    Attributes:
        mean_inertias: By index into `n_inits`: the first, the selected, its predecessor, the last.
        gaps: For the same indices, the inertia minus the inertia at the largest n_init.
        selected_index: Of the smallest n_init that is within `INERTIA_TOLERANCE` of the largest.
    """

    k: int
    n_inits: Sequence[int]
    mean_inertias: dict[int, float]
    gaps: dict[int, Interval]
    selected_index: int

    @property
    def is_still_improving(self) -> bool:
        """Whether only the largest n_init is within the tolerance."""
        return self.selected_index == len(self.n_inits) - 1

    @property
    def is_half_insufficient(self) -> bool:
        """Whether an n_init of at least half the largest is outside the tolerance."""
        if self.selected_index == 0:
            return False
        return 2 * self.n_inits[self.selected_index - 1] >= self.n_inits[-1]

    @property
    def is_conclusive(self) -> bool:
        """Whether the whole interval of the selected n_init is within the tolerance."""
        tolerance = INERTIA_TOLERANCE * self.mean_inertias[len(self.n_inits) - 1]
        return self.gaps[self.selected_index].high <= tolerance


def select_n_init(
    ks: Sequence[int], n_inits: Sequence[int], starts: Array, curve_count: int
) -> NInitSelection | None:
    """Return the selection, or None if no trial finished at the largest n_init.

    Args:
        starts: The inertia of the starts of all seeds, as k x starts.
        curve_count: The number of curves that Bonferroni's correction covers together.
    """
    limits = (1 + INERTIA_TOLERANCE) * compute_expected_best(starts, n_inits[-1])
    if np.isnan(limits).all():
        return None

    def is_sufficient(n_init: int) -> bool:
        return not np.any(compute_expected_best(starts, n_init) > limits)

    selected_index = bisect_left(n_inits, True, key=is_sufficient)
    previous_index = max(selected_index - 1, 0)
    previous_inertia = compute_expected_best(starts, n_inits[previous_index])
    # A k whose limit is 0 gets the ratio 0 if it has reached the limit, and a large one if not.
    with np.errstate(over="ignore"):
        k_index = np.nanargmax(previous_inertia / np.maximum(limits, np.finfo(float).tiny))

    indices = sorted({0, previous_index, selected_index, len(n_inits) - 1})
    curve = np.array([compute_pseudo_values(starts[k_index], n_inits[i]) for i in indices])
    gaps = compute_paired_intervals(curve - curve[-1], curve_count, trial_size=n_inits[-1])
    # More restarts never raise the inertia, so a true gap is never negative.
    gaps = [replace(gap, low=0.0) if gap.low < 0 else gap for gap in gaps]
    return NInitSelection(
        k=ks[int(k_index)],
        n_inits=n_inits,
        mean_inertias=dict(zip(indices, np.nanmean(curve, 1).tolist(), strict=True)),
        gaps=dict(zip(indices, gaps, strict=True)),
        selected_index=selected_index,
    )
