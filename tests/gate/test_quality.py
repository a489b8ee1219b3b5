from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbench.gate.quality.comparison import compare_trials
from kbench.gate.quality.tolerances import Tolerances
from kbench.gate.result import GateResult
from kbench.gate.trials import CaseId, Trial

CASE_ID = CaseId("blobs", "custom", 8, "random", 1, 1)
BASE_TRIALS = {seed: Trial(100.0, 0.5, 20) for seed in range(20)}
CRASHED_TRIAL = Trial(status="crash", error="SIGSEGV")


def modify_trials(seeds=range(20), **values):
    return BASE_TRIALS | {seed: replace(BASE_TRIALS[seed], **values) for seed in seeds}


def run_comparison(base, candidate, **tolerances):
    result = GateResult({"quality": "the baseline"})
    compare_trials(base, candidate, Tolerances(**tolerances), {"blobs": 1e-20}, result)
    return result


@pytest.mark.parametrize(
    ("candidate", "status", "label"),
    [
        (BASE_TRIALS, 0, "same"),
        (modify_trials(inertia=100 + 1e-7), 0, "same"),
        (modify_trials([3], inertia=137, ari=0.3, n_iter=70), 0, "same"),
        (modify_trials(inertia=101), 1, "worse"),
        (modify_trials(inertia=101, ari=0.9, n_iter=10), 1, "worse"),
        (modify_trials(inertia=101) | {0: Trial(50, 0.5, 20)}, 1, "worse"),
        (modify_trials(range(4), inertia=120), 1, "worse"),
        (modify_trials(inertia=100.05, n_iter=3), 1, "worse"),
        (modify_trials(ari=0.45), 1, "worse"),
        (modify_trials(n_iter=30), 1, "worse"),
        (modify_trials(inertia=99.99, ari=0.3, n_iter=60), 0, "better"),
        (modify_trials(n_iter=10), 0, "better"),
        (modify_trials(n_iter=None), 0, "same"),
        (BASE_TRIALS | {7: CRASHED_TRIAL}, 1, "failed"),
        (BASE_TRIALS | {7: Trial(status="unsupported")}, 1, "failed"),
        (BASE_TRIALS | {20: CRASHED_TRIAL}, 3, "unmeasured"),
        (BASE_TRIALS | {20: BASE_TRIALS[0]}, 0, "same"),
        ({seed: BASE_TRIALS[seed] for seed in range(19)}, 3, "same"),
        ({seed: Trial(101, 0.5, 20) for seed in range(19)}, 1, "worse"),
    ],
)
def test_verdict_and_exit_status(candidate, status, label):
    result = run_comparison({CASE_ID: BASE_TRIALS}, {CASE_ID: candidate})
    assert (result.exit_status, result.case_verdicts[0].label) == (status, label)


@pytest.mark.parametrize(("spread", "status"), [(0.1, 0), (0.25, 3)])
def test_insignificant_increase_is_inconclusive(spread, status):
    factors = np.exp(spread * (np.linspace(-1, 1, 20) + 0.25))
    candidate = {seed: Trial(100 * factor, 0.5, 20) for seed, factor in enumerate(factors)}
    result = run_comparison({CASE_ID: BASE_TRIALS}, {CASE_ID: candidate})
    assert (result.exit_status, result.case_verdicts[0].label) == (status, "inconclusive")


@pytest.mark.parametrize("seed_count", [1, 2, 3, 5, 20, 200])
@pytest.mark.parametrize("has_improved_seed", [False, True])
@pytest.mark.parametrize(
    ("outlier", "cause"),
    [
        (Trial(6900.0, 0.0, 20), "inertia +6800.00%"),
        (Trial(150.0, 0.5, 20), "inertia +50.00%"),
        (Trial(100.0, 0.2, 20), "ARI -0.300"),
        (Trial(100.0, 0.5, 100), "iterations +400.00%"),
        (Trial(101.0, 0.5, 1), "iterations -95.00%"),
    ],
)
def test_single_outlier_fails(seed_count, has_improved_seed, outlier, cause):
    base = dict.fromkeys(range(seed_count), BASE_TRIALS[0])
    candidate = base | {0: outlier}
    if has_improved_seed and seed_count > 1:
        candidate[1] = Trial(0.1, 1.0, 2)
    result = run_comparison({CASE_ID: base}, {CASE_ID: candidate})
    assert result.exit_status == 1
    assert f"seed 0: {cause}" in result.case_verdicts[0].reason


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(st.floats(1e-3, 1e3), max_size=30), st.floats(2.01, 1e6))
def test_other_trials_cannot_offset_outlier(other_ratios, outlier_ratio):
    candidate = dict(
        enumerate(Trial(100 * ratio, 0.5, 20) for ratio in [outlier_ratio, *other_ratios])
    )
    assert (
        run_comparison(
            {CASE_ID: dict.fromkeys(candidate, BASE_TRIALS[0])}, {CASE_ID: candidate}
        ).exit_status
        == 1
    )


def test_trimmed_trials_are_reported():
    candidate = modify_trials([3], inertia=137, ari=0.4) | {5: Trial(1.0, 0.5, 60)}
    verdict = run_comparison({CASE_ID: BASE_TRIALS}, {CASE_ID: candidate}).case_verdicts[0]
    assert verdict.label == "same"
    for change in ("inertia +37.00% (seed 3)", "inertia -99.00% (seed 5)", "ARI -0.100 (seed 3)"):
        assert change in verdict.reason
    assert "iterations +200.00% (seed 5)" in verdict.reason


@pytest.mark.parametrize(("inertia", "status"), [(185.0, 0), (210.0, 1)])
def test_known_optimum_has_wider_limit(inertia, status):
    base = modify_trials([0], inertia=inertia, ari=0.2)
    assert run_comparison({CASE_ID: base}, {CASE_ID: base | {1: base[0]}}).exit_status == status


def test_outlier_moved_to_other_seed_fails():
    assert (
        run_comparison(
            {CASE_ID: modify_trials([0], inertia=185)}, {CASE_ID: modify_trials([1], inertia=185)}
        ).exit_status
        == 1
    )


def test_tolerance_above_tie_limit():
    assert (
        run_comparison(
            {CASE_ID: BASE_TRIALS}, {CASE_ID: modify_trials(inertia=150)}, inertia=0.6
        ).exit_status
        == 0
    )


def test_custom_tolerance():
    assert (
        run_comparison(
            {CASE_ID: BASE_TRIALS}, {CASE_ID: modify_trials(inertia=101)}, inertia=0.02
        ).exit_status
        == 0
    )


def test_near_zero_inertia():
    zero_inertia_trials = {CASE_ID: modify_trials(inertia=0.0)}
    assert (
        run_comparison(zero_inertia_trials, {CASE_ID: modify_trials(inertia=1e-30)}).exit_status
        == 0
    )
    assert (
        run_comparison(zero_inertia_trials, {CASE_ID: modify_trials(inertia=1e-6)}).exit_status == 1
    )


def test_fixed_trial_is_improvement():
    assert (
        run_comparison({CASE_ID: BASE_TRIALS | {0: CRASHED_TRIAL}}, {CASE_ID: BASE_TRIALS})
        .case_verdicts[0]
        .label
        == "better"
    )


def test_different_thread_limits_are_paired():
    assert (
        run_comparison(
            {CASE_ID: BASE_TRIALS}, {CASE_ID._replace(threads=4): BASE_TRIALS}
        ).exit_status
        == 0
    )


def test_no_common_trial():
    result = run_comparison({CASE_ID: BASE_TRIALS}, {CASE_ID._replace(k=9): BASE_TRIALS})
    assert result.exit_status == 3
    assert "No trial is in common" in result.errors[0]
