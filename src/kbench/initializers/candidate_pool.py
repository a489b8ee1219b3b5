"""Draws the k-means++ candidates of several steps at once, so that they share one pass over X.

A row is drawn by its weight times its distance at that time, and is later accepted with the
probability (current distance) / (distance when drawn). Distances only decrease, so this is
rejection sampling: accepted rows are independent, and have exactly the current D² distribution.
"""

import math

import numpy as np

from kbench.contract import Array
from kbench.initializers.distance_tracker import MinDistanceTracker

# These constants determine the starts, so a change requires new `INITIALIZER_VERSIONS`.
# Up to this k, pools would save little, and the starts are those of version 1.
MAX_UNPOOLED_K = 64
FIRST_POOLED_STEP = 16  # Earlier centers change the distances of too many rows.
_MAX_STEPS_PER_POOL = 32
_CENTERS_PER_POOLED_STEP = 4  # A pool adds at most one center for this many existing ones.
_SPARE_ROW_COUNT = 4  # These replace rejected rows.


def count_candidates(k: int) -> int:
    """Return the number of rows that compete for each of k centers, as in scikit-learn."""
    return 2 + int(math.log(k))


class CandidatePool:
    """The candidates of the start `start_index` of `tracker`, from `FIRST_POOLED_STEP` on."""

    def __init__(
        self, tracker: MinDistanceTracker, start_index: int, stream: np.random.Generator, k: int
    ) -> None:
        self._tracker = tracker
        self._start_index = start_index
        self._stream = stream
        self._k = k
        self._candidate_count = count_candidates(k)
        # The unused rows, and the distance that each must still exceed to be accepted.
        self._row_indices: Array = np.empty(0, dtype=np.intp)
        self._cutoffs: Array = np.empty(0)

    def take_candidates(self, step: int) -> Array:
        """Return the candidates for center `step`, which are -1 if every distance is zero."""
        min_distances = self._tracker.min_distances[self._start_index]
        while True:
            is_accepted = min_distances.take(self._row_indices) > self._cutoffs
            positions = is_accepted.nonzero()[0][: self._candidate_count]
            if len(positions) == self._candidate_count:
                break
            # The accepted rows are independent of their number, so dropping them adds no bias.
            if not self._refill_rows(step):
                return np.full(self._candidate_count, -1)
        candidate_indices: Array = self._row_indices.take(positions)
        used_count = positions[-1] + 1
        self._row_indices = self._row_indices[used_count:]
        self._cutoffs = self._cutoffs[used_count:]
        return candidate_indices

    def _refill_rows(self, step: int) -> bool:
        """Replace the rows, and return whether any row has a positive probability."""
        step_count = min(self._k - step, step // _CENTERS_PER_POOLED_STEP, _MAX_STEPS_PER_POOL)
        pool_size = step_count * self._candidate_count + _SPARE_ROW_COUNT
        row_draws, acceptance_draws = self._stream.random((2, pool_size))
        row_indices = self._tracker.sample_rows(self._start_index, row_draws)
        if row_indices[0] < 0:
            return False
        min_distances = self._tracker.min_distances[self._start_index]
        self._row_indices = row_indices
        self._cutoffs = acceptance_draws * min_distances.take(row_indices)
        self._tracker.prepare_candidates(self._start_index, row_indices)
        return True
