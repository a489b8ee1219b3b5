"""Trackers that compute exact distances only where the bounds of a screener cannot decide."""

from typing import NamedTuple

import numpy as np

from kbench.contract import Array
from kbench.initializers.distance_tracker import (
    TIE_TOLERANCE,
    ExactDistanceTracker,
    MinDistanceTracker,
)
from kbench.initializers.screening import CandidateScreener, GainBounds

# If an exact gain is below this fraction of its float32 bound, float64 bounds are faster.
_MIN_BOUND_TIGHTNESS = 0.9
# Relative to the inertia, this exceeds `TIE_TOLERANCE` plus the rounding error of its sum.
_INERTIA_TOLERANCE = 1e-9


class ScreenedDistanceTracker(ExactDistanceTracker):
    """Computes all distances from the candidate with the highest bound, for all starts at once.

    That is faster than to select rows if there are few rows, features or centers.
    """

    def __init__(self, X: Array, weights: Array | None, first_indices: Array) -> None:
        super().__init__(X, weights, first_indices)
        self._screener = CandidateScreener(X, weights, first_indices[0], self.min_distances)
        self._inertias = self._sum_rows(self.min_distances)
        self._buffer = np.empty_like(self.min_distances)

    def add_best_candidates(self, candidate_indices: Array) -> Array:
        bounds = self._screener.scan_all_rows(candidate_indices)
        selection = np.arange(len(bounds)), bounds.argmax(axis=1)
        center_indices: Array = candidate_indices[selection]
        distances = self._row_distances.compute_to_all(center_indices, self._buffer)
        np.minimum(distances, self.min_distances, out=distances)
        inertias = self._sum_rows(distances)
        min_gains = self._inertias * (1 - _INERTIA_TOLERANCE) - inertias
        may_win = bounds >= min_gains[:, None]
        has_other_candidate = (may_win & (candidate_indices != center_indices[:, None])).any(axis=1)
        for start_index in has_other_candidate.nonzero()[0]:
            start = slice(start_index, start_index + 1)
            remaining_indices = candidate_indices[start, may_win[start_index]]
            center_indices[start], distances[start] = self._compare_all(start, remaining_indices)
            inertias[start] = self._sum_rows(distances[start])
        self._buffer = self.min_distances
        self.min_distances = distances
        self._inertias = inertias
        self._screener.update_all_thresholds(distances)
        if (min_gains < _MIN_BOUND_TIGHTNESS * bounds[selection]).any():
            self._screener.increase_precision(distances)
        return center_indices


class _Evaluation(NamedTuple):
    """A candidate's exact gain, the rows that it may improve, and their new distances."""

    gain: float
    row_indices: Array
    distances: Array


class PrunedDistanceTracker(MinDistanceTracker):
    """Computes distances only from candidates that may win, and to rows that they may improve."""

    def __init__(self, X: Array, weights: Array | None, first_indices: Array) -> None:
        super().__init__(X, weights, first_indices)
        self._screener = CandidateScreener(X, weights, first_indices[0], self.min_distances)

    def prepare_candidates(self, start_index: int, row_indices: Array) -> None:
        self._screener.screen_pool(start_index, row_indices)

    def add_best_candidates(self, candidate_indices: Array) -> Array:
        all_bounds = self._screener.compute_gain_bounds(candidate_indices)
        center_indices = np.empty(len(candidate_indices), dtype=np.intp)
        has_loose_bounds = False
        for start_index, candidates in enumerate(candidate_indices.tolist()):
            bounds = all_bounds[start_index]
            column_index, best = self._find_best_candidate(start_index, candidates, bounds)
            center_indices[start_index] = candidates[column_index]
            self.min_distances[start_index][best.row_indices] = best.distances
            self._screener.update_thresholds(start_index, best.row_indices, best.distances)
            has_loose_bounds |= best.gain < _MIN_BOUND_TIGHTNESS * max(bounds.gains)
        if has_loose_bounds:
            self._screener.increase_precision(self.min_distances)
        return center_indices

    def _find_best_candidate(
        self, start_index: int, candidates: list[int], bounds: GainBounds
    ) -> tuple[int, _Evaluation]:
        """Return the index in `candidates` of the first with the highest gain, and its effect."""
        evaluations = {}
        min_gain = 0.0  # of a candidate that ties with the best so far
        for index in sorted(range(len(candidates)), key=bounds.gains.__getitem__, reverse=True):
            if bounds.gains[index] < min_gain:
                break
            evaluation = self._evaluate(start_index, candidates[index], bounds.find_rows(index))
            evaluations[index] = evaluation
            min_gain = max(min_gain, evaluation.gain * (1 - TIE_TOLERANCE))
        best_index = min(index for index in evaluations if evaluations[index].gain >= min_gain)
        return best_index, evaluations[best_index]

    def _evaluate(self, start_index: int, candidate_index: int, row_indices: Array) -> _Evaluation:
        old_distances = self.min_distances[start_index].take(row_indices)
        distances = self._row_distances.compute_to_rows(candidate_index, row_indices)
        np.minimum(old_distances, distances, out=distances)
        reductions = np.subtract(old_distances, distances, out=old_distances)
        if self._weights is not None:
            reductions *= self._weights.take(row_indices)
        return _Evaluation(float(reductions.sum()), row_indices, distances)
