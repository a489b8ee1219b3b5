"""k-means++, random and maxmin with the signature of an initializer, for their files in conf/init/.

Sweeps and `kbench.KMeans` recognize these targets, and call `select_initial_indices` with the seed
and the start's index. That draws several starts in one pass over X.
"""

from functools import partial

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import Matrix, take_dense_rows
from kbench.initializers.builtin import select_initial_indices

_SEED_UPPER_BOUND = 2**31


def _draw_rows(
    strategy: str,
    X: Matrix,
    n_clusters: int,
    random_state: np.random.RandomState,
    sample_weight: Array | None = None,
) -> Array:
    seed = int(random_state.randint(_SEED_UPPER_BOUND))
    row_indices = select_initial_indices(X, n_clusters, strategy, seed, [0], sample_weight)[0]
    return take_dense_rows(X, row_indices)


kmeans_plusplus = partial(_draw_rows, "k-means++")
random_rows = partial(_draw_rows, "random")
maxmin = partial(_draw_rows, "maxmin")
