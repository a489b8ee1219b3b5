import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kbench.core.restarts import derive_task_seed, find_best_start_indices


@given(st.lists(st.integers(0, 5), max_size=20))
def test_find_best_start_indices(inertias):
    expected = [np.argmin(inertias[:n_init]) for n_init in range(1, len(inertias) + 1)]
    assert find_best_start_indices(inertias) == expected


def test_task_seed_uniqueness_and_range():
    starts = itertools.product((0, 1, 2**40), range(300))
    task_seeds = {derive_task_seed(seed, start_index) for seed, start_index in starts}
    assert len(task_seeds) == 900
    assert 0 <= min(task_seeds) <= max(task_seeds) < 2**31
