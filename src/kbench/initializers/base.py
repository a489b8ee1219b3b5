"""What all initializers share: their description, their versions and their random streams.

A start depends only on the data, k, the initializer, the seed and the start's index.
"""

from dataclasses import dataclass

import numpy as np

from kbench.utils.hashing import compute_hash
from kbench.utils.plugins import PluginSpec

# Stored in journals and baselines. Increment it if the starts of all initializers change, as with
# new random streams or task seeds.
SEEDING_VERSION = 1

# By target. Increment one with any change that alters its centers: only the jobs and the baseline
# cases of that initializer become invalid. k-means-parallel calls k-means++, and changes with it.
INITIALIZER_VERSIONS = {
    "kbench.initializers.strategies.kmeans_plusplus": 2,
    "kbench.initializers.strategies.random_rows": 1,
    "kbench.initializers.strategies.maxmin": 1,
    "kbench.initializers.afk_mc2.draw_centers": 1,
    "kbench.initializers.kmeans_parallel.draw_centers": 2,
}

# The initializers that `select_initial_indices` implements.
_STRATEGIES_BY_TARGET = {
    "kbench.initializers.strategies.kmeans_plusplus": "k-means++",
    "kbench.initializers.strategies.random_rows": "random",
    "kbench.initializers.strategies.maxmin": "maxmin",
}
STRATEGIES = tuple(_STRATEGIES_BY_TARGET.values())

# The values of `init` that name no initializer.
RESERVED_INIT_NAMES = ("native", "given")


@dataclass(frozen=True)
class InitializerSpec(PluginSpec):
    """An initializer: ``(X, n_clusters, random_state, **options) -> centers``."""

    kind = "init"

    @property
    def version(self) -> int | None:
        """The version of a built-in target, which identifies it instead of its source."""
        return INITIALIZER_VERSIONS.get(self.target) if self.is_built_in else None

    @property
    def strategy(self) -> str | None:
        """The `init` of `select_initial_indices` that draws these starts, if there is one."""
        if self.options or not self.is_built_in:
            return None
        return _STRATEGIES_BY_TARGET.get(self.target)

    def compute_version_hash(self) -> str:
        """Return the part of a job's cache key that identifies this built-in initializer.

        It is empty for version 1 of a strategy, as it is in the files of the first release.
        """
        if self.strategy == self.name and self.version == 1:
            return ""
        return compute_hash(self.target, self.options, self.version)


def create_random_stream(seed: int, start_index: int) -> np.random.Generator:
    """Return the generator of one start.

    Call only its `random` method: NumPy may change others, such as `choice`, between versions.
    """
    seed_sequence = np.random.SeedSequence(seed, spawn_key=(start_index,))
    return np.random.Generator(np.random.PCG64(seed_sequence))
