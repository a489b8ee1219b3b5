"""One round of the search: annealing, Hartigan's method and random swaps on a partition."""

import math

import numpy as np

from kbench.contract import Array

from .hartigan import NOISE_SIZE, run_pass
from .partition import (
    CANDIDATE_COUNT,
    INVERSE_WEIGHT,
    Partition,
    allocate_partition,
    fill_clusters,
)
from .problem import Problem, Solution
from .rows import run_kernel
from .swaps import try_swaps

_ZERO_THRESHOLDS = np.zeros(NOISE_SIZE)
_ANNEALING_SLACK = 2.0  # Random moves mostly cancel, so a mean drifts less than its path.
_MAX_DESCENT_PASS_COUNT = 40
_MIN_PASS_GAIN = 1e-5
_ROWS_PER_BATCH = 30_000  # The clock is read after each batch of swaps.
_UTILITY_EXPONENT = 2.0
_NEARBY_SWAP_FRACTION = 0.3


class LocalSearch:
    """A partition that starts as the clusters of `solution`, and the moves on it."""

    def __init__(self, problem: Problem, solution: Solution, stream: np.random.Generator) -> None:
        self._problem = problem
        self._rows = problem.rows
        self._deadline = problem.deadline
        self._stream = stream
        candidates = problem.find_candidates(solution.fit, CANDIDATE_COUNT)
        self._partition = allocate_partition(candidates, *solution.fit.centers.shape)
        run_kernel(fill_clusters, self._rows, self._partition)
        self._inertia = solution.inertia
        self._initial_centers = solution.fit.centers

    def run_annealing(self, pass_count: int, gap_quantile: float) -> None:
        """Run passes whose temperature falls to 0 from this quantile of the rows' gaps."""
        if not self._run_pass(_ZERO_THRESHOLDS, _ANNEALING_SLACK):
            return
        gaps = self._partition.gaps
        gaps = gaps[(gaps > 0) & (gaps < math.inf)]
        if not len(gaps):
            return
        rank = int(gap_quantile * len(gaps))
        initial_temperature = np.partition(gaps, rank)[rank]
        # Each pass takes another window of one sample, since drawing costs more than a small pass.
        noise = -np.log1p(-self._stream.random(NOISE_SIZE + pass_count))
        for index in range(pass_count):
            temperature = initial_temperature * (1 - index / pass_count)
            thresholds = temperature * noise[index : index + NOISE_SIZE]
            if not self._run_pass(thresholds, _ANNEALING_SLACK):
                return

    def run_descent(self) -> None:
        """Run Hartigan's method until a pass gains little."""
        self._partition.drift_limits[:] = -1.0  # The limits from annealing are too loose.
        for _ in range(_MAX_DESCENT_PASS_COUNT):
            previous_inertia = self._inertia
            if not self._run_pass(_ZERO_THRESHOLDS):
                return
            if self._inertia >= previous_inertia * (1 - _MIN_PASS_GAIN):
                return

    def swap_centers(self, swap_count: int, temperature: float) -> None:
        """Try `swap_count` swaps. `temperature` is a fraction of the mean inertia of a cluster."""
        if swap_count == 0:
            return
        partition = self._partition
        k = len(partition.sums)
        accepted = Partition(*(array.copy() for array in partition))
        batch_size = max(1, _ROWS_PER_BATCH // len(partition.gaps))
        removed_clusters, target_rows = self._draw_swaps(swap_count)
        allowances = -np.log1p(-self._stream.random(swap_count)) * temperature * self._inertia / k
        state = self._rows, partition, accepted, _ZERO_THRESHOLDS
        for start in range(0, swap_count, batch_size):
            if not self._deadline.has_time_for("swaps", "lloyd"):
                return
            batch = slice(start, start + batch_size)
            with self._deadline.measure_step("swaps"):
                swaps = removed_clusters[batch], target_rows[batch], allowances[batch]
                self._inertia = run_kernel(try_swaps, *state, *swaps)

    def compute_centers(self) -> Array:
        """Return the means of the clusters. A cluster without a usable mean keeps its center."""
        means = self._partition.sums * self._partition.clusters[:, INVERSE_WEIGHT, None]
        is_usable = self._partition.clusters[:, INVERSE_WEIGHT] > 0
        if self._rows.is_spherical:
            is_usable &= means.any(axis=1)
        centers = self._problem.project_centers(means)
        return np.where(is_usable[:, None], centers, self._initial_centers)

    def _run_pass(self, thresholds: Array, slack: float = 1.0) -> bool:
        """Run one pass if there is time for it, and return whether there was."""
        if not self._deadline.has_time_for("pass", "lloyd"):
            return False
        with self._deadline.measure_step("pass"):
            self._inertia = run_kernel(run_pass, self._rows, self._partition, thresholds, slack)
        return True

    def _draw_swaps(self, swap_count: int) -> tuple[Array, Array]:
        """Return the clusters to remove, which tend to have a low utility, and the target rows."""
        candidates = self._partition.candidates
        k = len(self._partition.sums)
        weights = self._rows.weights
        uniforms = self._stream.random((4, swap_count))
        cumulative_weights = np.cumsum(weights)
        target_rows = cumulative_weights[:-1].searchsorted(
            uniforms[0] * cumulative_weights[-1], side="right"
        )
        utilities = np.bincount(candidates[:, 0], self._partition.gaps * weights, k)
        ranks = (uniforms[1] ** _UTILITY_EXPONENT * k).astype(np.int64)
        useless_clusters = np.argsort(utilities, kind="stable")[ranks]
        nearby_clusters = candidates[target_rows, (uniforms[2] * CANDIDATE_COUNT).astype(np.int64)]
        is_nearby = uniforms[3] < _NEARBY_SWAP_FRACTION
        return np.where(is_nearby, nearby_clusters, useless_clusters), target_rows
