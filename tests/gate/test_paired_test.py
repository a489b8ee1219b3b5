import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbench.gate.quality.paired_test import compute_paired_difference, compute_trim_count


@given(st.integers(3, 100), st.floats(-5, 5))
def test_single_flipped_trial_is_trimmed(trial_count, flip_size):
    differences = [flip_size] + [0.0] * (trial_count - 1)
    assert compute_paired_difference(differences, compute_trim_count(trial_count)).mean == 0


# SciPy enumerates all signs for up to 13 tied values, which takes seconds near that size.
@pytest.mark.slow
@given(
    st.lists(st.integers(-100, 100), min_size=1, max_size=7)
    | st.lists(st.integers(-100, 100), min_size=18, max_size=30, unique=True)
)
def test_paired_difference_is_antisymmetric(differences):
    trim_count = compute_trim_count(len(differences))
    original = compute_paired_difference(differences, trim_count)
    negated = compute_paired_difference([-value for value in differences], trim_count)
    assert original.mean == pytest.approx(-negated.mean)
    assert original.is_significant == negated.is_significant


@pytest.mark.slow
def test_false_positive_rate_on_random_differences():
    rng = np.random.default_rng(4)
    results = [compute_paired_difference(rng.normal(0, 0.1, 20), 1) for _ in range(300)]
    assert np.mean([result.is_above(0.005) for result in results]) <= 0.02
    assert compute_paired_difference(rng.normal(0.2, 0.1, 20), 1).is_above(0.005)
