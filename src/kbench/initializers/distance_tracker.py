"""Tracks the distance from each row to its nearest center while initial centers are selected."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix
from kbench.core.sampling import sample_weighted_indices
from kbench.initializers.row_distances import RowDistances

# Values whose relative difference is below this are a tie. It is far above the effect of the order
# of a float64 sum. It is not a round number, because rounded data could equal that exactly.
TIE_TOLERANCE = np.pi * 1e-11


class MinDistanceTracker(ABC):
    """The distances of a batch of starts. The first axis of every array is the start.

    Attributes:
        min_distances: The float64 squared distance from each row of X to its nearest center.
    """

    def __init__(self, X: Matrix, weights: Array | None, first_indices: Array) -> None:
        self._weights = weights
        self._row_distances = RowDistances(X)
        self.min_distances = self._row_distances.compute_to_all(first_indices)

    def sample_rows(self, starts: int | slice, uniform_draws: Array) -> Array:
        """Return the `sample_weighted_indices` of `starts`, by weight times `min_distances`."""
        distances = self.min_distances[starts]
        sampling_weights = distances if self._weights is None else distances * self._weights
        return sample_weighted_indices(sampling_weights, uniform_draws)

    def prepare_candidates(self, start_index: int, row_indices: Array) -> None:  # noqa: B027
        """Announce that a start's next candidates are among `row_indices`. It changes no result."""

    @abstractmethod
    def add_best_candidates(self, candidate_indices: Array) -> Array:
        """Add to each start the candidate that lowers its inertia most, and return these rows.

        The first candidate wins a tie.
        """


DistanceTrackerFactory = Callable[[Matrix, Array | None, Array], MinDistanceTracker]


class ExactDistanceTracker(MinDistanceTracker):
    """Computes every distance exactly, in few NumPy calls. That suits small and sparse data."""

    def add_best_candidates(self, candidate_indices: Array) -> Array:
        center_indices, self.min_distances = self._compare_all(slice(None), candidate_indices)
        return center_indices

    def _compare_all(self, starts: slice, candidate_indices: Array) -> tuple[Array, Array]:
        """Return the best candidate of each of `starts`, and the `min_distances` with it."""
        min_distances = self.min_distances[starts, None]
        distances = self._row_distances.compute_to_all(candidate_indices.ravel())
        distances = distances.reshape(*candidate_indices.shape, -1)
        np.minimum(distances, min_distances, out=distances)
        gains = self._sum_rows(min_distances - distances)
        selection = np.arange(len(distances)), find_first_maximum(gains)
        return candidate_indices[selection], distances[selection]

    def _sum_rows(self, values: Array) -> Array:
        """Return the weighted sum over the rows of X, which are the last axis of `values`."""
        weighted_values = values if self._weights is None else values * self._weights
        sums: Array = np.add.reduce(weighted_values, axis=-1)
        return sums


def find_first_maximum(values: Array) -> Array:
    """Return the index of each row's first value within `TIE_TOLERANCE` of that row's maximum."""
    thresholds = values.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
    indices: Array = (values >= thresholds).argmax(axis=1)
    return indices
