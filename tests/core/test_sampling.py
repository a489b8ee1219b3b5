import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kbench.core.sampling import count_distinct_rows, sample_weighted_indices


def test_segmented_sampling_matches_cumulative_sum():
    rng = np.random.default_rng(0)
    weights = rng.random(100_003) * (rng.random(100_003) < 0.01)
    uniform_draws = np.r_[rng.random(50), 0, np.nextafter(1, 0)]
    cumulative_weights = weights.cumsum()
    expected = cumulative_weights.searchsorted(uniform_draws * cumulative_weights[-1], side="right")
    np.testing.assert_array_equal(sample_weighted_indices(weights, uniform_draws), expected)
    assert sample_weighted_indices(np.ones(100_003), uniform_draws)[-1] == 100_002


@given(st.lists(st.integers(0, 9), min_size=1, max_size=80), st.integers(1, 12))
def test_count_distinct_rows(values, max_count):
    X = np.array(values, float)[:, None]
    assert count_distinct_rows(X, max_count) == min(len(set(values)), max_count)
