from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kbench.analysis.equal_time import compute_start_counts
from kbench.analysis.order_statistics import (
    compute_exceedance_p_value,
    compute_expected_best,
    compute_pseudo_values,
)


def enumerate_expected_best(values, start_count):
    return np.mean([min(subset) for subset in combinations(values, start_count)])


@given(st.lists(st.integers(0, 20), min_size=4, max_size=7), st.integers(1, 3))
def test_expected_best_and_pseudo_values_match_enumeration(values, start_count):
    losses = np.array([np.nan, *values])
    expected = enumerate_expected_best(values, start_count)
    assert compute_expected_best(losses, start_count) == pytest.approx(expected)

    count = len(values)
    estimates = [enumerate_expected_best(np.delete(values, i), start_count) for i in range(count)]
    pseudo_values = [np.nan, *(count * expected - (count - 1) * np.array(estimates))]
    actual = compute_pseudo_values(losses, start_count)
    assert actual == pytest.approx(pseudo_values, nan_ok=True, abs=1e-9)


def test_exceedance_test_is_fishers_at_equal_start_counts():
    first = np.repeat([0.0, 1.0], [9, 1])
    second = np.repeat([0.0, 1.0], [3, 7])
    expected = stats.fisher_exact([[9, 1], [3, 7]], alternative="greater").pvalue
    assert expected <= compute_exceedance_p_value(first, second, 0.5, 1) < 1.05 * expected


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        ([[1] * 3, [4] * 3], [10, 2.5]),
        ([[20] * 3, [1] * 3], [1, 20]),
        ([[1] * 3, [1.2] * 3], [10, 10]),
        ([[1] * 3, [0.9, 1.1, 9]], [10, 10]),
        ([[0] * 3, [np.nan] * 3], [10, 10]),
    ],
)
def test_start_counts_at_equal_time(seconds, expected):
    assert compute_start_counts(np.array(seconds, float), 10).tolist() == expected
