import math
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp

from kbench.gate.speed.sequential_test import (
    PairedTimings,
    TimeRatio,
    estimate_ratio,
    run_sequential_test,
)


def create_sample(log_ratio):
    return PairedTimings(1.0, math.exp(log_ratio), 50)


def is_failure(ratio):
    return ratio.verdict == "slower" or ratio.is_too_noisy


def simulate_check(rng, ratios, noise, budget=60):
    """Run the sequential test on heavy-tailed noise. A process pair takes 2 s."""
    timestamps = count(0, 2)

    def measure_cases(cases):
        errors = np.exp(noise / math.sqrt(2) * rng.standard_t(4, (len(ratios), 2)))
        return {
            case: PairedTimings(errors[case, 0], ratios[case] * errors[case, 1], 50)
            for case in cases
        }

    return list(
        run_sequential_test(
            range(len(ratios)), measure_cases, budget, lambda: next(timestamps)
        ).values()
    )


@pytest.mark.parametrize(
    ("low", "high", "verdict", "is_too_noisy"),
    [
        (1.031, 1.04, "slower", False),
        (1.031, 2.0, "slower", False),
        (1.029, 1.2, "inconclusive", False),
        (1.029, 1.26, "inconclusive", True),
        (0.96, 1.04, "same", False),
        (0.8, 1.0, "inconclusive", False),
        (0.8, 0.96, "faster", False),
    ],
)
def test_verdict_thresholds(low, high, verdict, is_too_noisy):
    ratio = TimeRatio((low + high) / 2, low, high, 6, 300)
    assert (ratio.verdict, ratio.is_too_noisy) == (verdict, is_too_noisy)


@pytest.mark.parametrize("case_count", [1, 3, 30])
def test_interval_matches_student_with_bonferroni(case_count):
    log_ratios = np.random.default_rng(0).normal(0.1, 0.02, 8)
    expected = np.exp(ttest_1samp(log_ratios, 0).confidence_interval(1 - 0.01 / case_count))
    ratio = estimate_ratio([create_sample(value) for value in log_ratios], case_count)
    assert (ratio.low, ratio.high) == pytest.approx(tuple(expected), rel=1e-3)


def test_two_samples_give_no_verdict():
    assert estimate_ratio([create_sample(0.5)] * 2, 1).is_too_noisy
    assert simulate_check(np.random.default_rng(0), [1.0], 0.0, budget=0.001)[0].is_too_noisy


@pytest.mark.parametrize(("noise", "case_count"), [(0.01, 3), (0.05, 3), (0.05, 20)])
@pytest.mark.slow
def test_false_alarm_rate(noise, case_count):
    rng = np.random.default_rng(1)
    checks = [simulate_check(rng, [1.0] * case_count, noise) for _ in range(900 // case_count)]
    failed = [any(map(is_failure, ratios)) for ratios in checks]
    assert np.mean(failed) <= 0.01


@pytest.mark.parametrize(("ratio", "min_detection_rate"), [(1.1, 0.95), (1.2, 0.99)])
@pytest.mark.slow
def test_detection_rate(ratio, min_detection_rate):
    rng = np.random.default_rng(2)
    detections = [
        simulate_check(rng, [ratio, 1, 1], 0.025)[0].verdict == "slower" for _ in range(200)
    ]
    assert np.mean(detections) >= min_detection_rate


def test_high_noise_does_not_pass():
    rng = np.random.default_rng(3)
    results = [simulate_check(rng, [1.3], 0.5)[0] for _ in range(200)]
    assert np.mean([is_failure(ratio) for ratio in results]) >= 0.98


def test_only_inconclusive_cases_are_resampled():
    timestamps, signs = count(), count()

    def measure_cases(cases):
        log_ratios = {"steady": 0.0, "noisy": 0.2 * (-1) ** next(signs)}
        return {case: create_sample(log_ratios[case]) for case in cases if case in log_ratios}

    ratios = run_sequential_test(
        ["steady", "noisy", "failed"], measure_cases, 20, lambda: next(timestamps)
    )
    assert {case: ratio.sample_count for case, ratio in ratios.items()} == {
        "steady": 6,
        "noisy": 20,
    }


def test_stalls_count_in_total_time():
    samples = [PairedTimings(1.0, 1.0, 50)] * 3 + [PairedTimings(1.0, 9.0, 50)]
    assert estimate_ratio(samples, 1).value == 3


@pytest.mark.parametrize("stall_rate", [0.25, 0.1, 0.02])
def test_random_stalls_are_detected(stall_rate):
    rng = np.random.default_rng(5)

    def measure_cases(cases):
        stall_seconds = 2 * rng.binomial(100, stall_rate) / (100 * stall_rate)
        return {0: PairedTimings(1.0, rng.normal(1, 0.02) + stall_seconds, 100)}

    ratios = [
        run_sequential_test([0], measure_cases, 60, count(0, 3).__next__)[0] for _ in range(200)
    ]
    assert np.mean([ratio.verdict == "slower" for ratio in ratios]) >= 0.99
    assert np.mean([ratio.value for ratio in ratios]) == pytest.approx(3, rel=0.1)


@given(st.integers(3, 50), st.floats(0, 1000))
def test_single_interruption_causes_no_verdict(pair_count, seconds):
    samples = [PairedTimings(1.0, 1.0, 50)] * (pair_count - 1)
    assert estimate_ratio([*samples, PairedTimings(1.0, 1 + seconds, 50)], 1).verdict != "slower"
    assert estimate_ratio([*samples, PairedTimings(1 + seconds, 1.0, 50)], 1).verdict != "faster"
