from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kbench.analysis.statistics import (
    compute_confidence_band,
    compute_paired_intervals,
    compute_student_half_width,
)

NOISE_GENERATORS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "two optima": lambda rng, shape: rng.integers(2, size=shape) + rng.normal(0, 1e-4, shape),
}


def test_student_half_width_at_given_alpha():
    half_width = compute_student_half_width(0.5, 7, alpha=0.01, comparison_count=4)
    _, expected = stats.t.interval(0.9975, df=7, scale=0.5)
    assert float(half_width) == pytest.approx(expected)


def test_paired_interval_matches_scipy_with_bonferroni_correction():
    differences = np.array([[1.0, 2.5, np.nan, 0.5, 4.0, 2.0]])
    (interval,) = compute_paired_intervals(differences, comparison_count=10)
    expected = stats.ttest_1samp(differences[0], 0, nan_policy="omit").confidence_interval(0.995)
    assert astuple(interval)[:4] == pytest.approx((2, *expected, 5))


@pytest.mark.parametrize("seed_count", [2, 3, 5, 20])
@pytest.mark.parametrize("noise", NOISE_GENERATORS)
def test_false_positive_rate(noise, seed_count):
    first, second = NOISE_GENERATORS[noise](np.random.default_rng(0), (2, 10_000, seed_count))
    intervals = compute_paired_intervals(first - second)
    assert np.mean([interval.low > 0 or interval.high < 0 for interval in intervals]) < 0.065


def test_power_with_five_paired_seeds():
    rng = np.random.default_rng(0)
    shared_noise = rng.normal(0, 100, (2000, 5))
    first = shared_noise + rng.normal(3, 1, shared_noise.shape)
    second = shared_noise + rng.normal(0, 1, shared_noise.shape)
    intervals = compute_paired_intervals(first - second)
    assert np.mean([interval.low > 0 for interval in intervals]) > 0.9


@pytest.mark.parametrize(("seed_count", "expected_low"), [(1, np.nan), (4, np.nan), (5, 2)])
def test_constant_difference_requires_five_seeds(seed_count, expected_low):
    (interval,) = compute_paired_intervals(np.full((1, seed_count), 2.0))
    assert interval.low == pytest.approx(expected_low, nan_ok=True)


@given(st.lists(st.floats(0, 1e290), min_size=1, max_size=9))
def test_confidence_band_within_seed_range(values):
    band = compute_confidence_band(np.array([[*values, np.nan]]))
    assert band.means == pytest.approx(np.mean(values))
    for bound in (band.lows, band.highs):
        assert min(values) <= bound[0] <= max(values) or bound == pytest.approx(band.means)
