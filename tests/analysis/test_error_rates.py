"""Seeded simulations of the verdicts on two backends. Run with -s to print the rates."""

import os

import numpy as np
import pytest

from kbench.analysis.quality_comparison import rank_by_quality
from kbench.analysis.ranking import TIME, rank_candidates
from kbench.analysis.result_arrays import ResultArrays
from kbench.metrics.registry import BUILTIN_METRICS

REPORT_COUNT = int(os.environ.get("KBENCH_SIMULATED_REPORTS", "150"))
SEED_COUNT = 5
# A report on backends asks which clusters best, and which is fastest.
QUESTION_COUNT = 2
INERTIA_GENERATORS = {
    "skewed": lambda rng, shape: 1 + rng.lognormal(-3, 1, shape),
    "two optima": lambda rng, shape: 1 + 0.5 * (rng.random(shape) > 0.3),
    "rare optimum": lambda rng, shape: 1 + 0.1 * (rng.random(shape) > 0.04),
    "many optima": lambda rng, shape: 1 + 0.07 * rng.binomial(5, 0.45, shape),
}


def simulate_report(rng, starts, cost_ratio):
    """Return the rankings on inertia, ARI and time, for starts as backend x seed x n_init."""
    starts = starts + rng.exponential(1e-5, starts.shape)
    inertia = starts.min(-1)
    seconds = rng.lognormal(0, 0.1, inertia.shape) * [[1], [cost_ratio]]
    ari = 1 / inertia + rng.normal(0, 0.01, inertia.shape)
    values = {"inertia": inertia, "ari": ari, "total_time_s": seconds}
    arrays = ResultArrays(
        dataset="simulated",
        has_labels=True,
        axes={
            "backend": ("a", "b"),
            "init": ("random",),
            "threads": (1,),
            "k": (3,),
            "n_init": (starts.shape[-1],),
        },
        values_by_metric={name: array.reshape(2, 1, 1, 1, 1, -1) for name, array in values.items()},
        metrics=BUILTIN_METRICS,
        starts_by_metric={"relative_inertia": starts.reshape(2, 1, 1, -1)},
    )
    quality_rankings = rank_by_quality(arrays, "backend", QUESTION_COUNT, -1, init=0)
    return [*quality_rankings, rank_candidates("ab", seconds[:, None], TIME, QUESTION_COUNT)]


@pytest.mark.parametrize(("n_init", "cost_ratio"), [(1, 1), (10, 1), (49, 1), (10, 8)])
def test_false_winners_in_under_five_percent_of_reports(n_init, cost_ratio):
    """A start of b is the best of `cost_ratio` starts of a, so at equal time they are equal."""
    rng = np.random.default_rng(0)
    rates = {}
    for name, generate_inertia in INERTIA_GENERATORS.items():
        false_winner_count = 0
        for _ in range(REPORT_COUNT):
            draws = generate_inertia(rng, (1 + cost_ratio, SEED_COUNT, n_init))
            rankings = simulate_report(rng, np.array([draws[0], draws[1:].min(0)]), cost_ratio)
            if cost_ratio > 1:
                rankings = rankings[:1]  # On ARI at equal n_init and on time, they do differ.
            false_winner_count += any(ranking.has_winner for ranking in rankings)
        rates[name] = false_winner_count / REPORT_COUNT
    print(f"\nFalse winners at n_init={n_init}, cost ratio {cost_ratio}: {rates}")
    assert np.mean(list(rates.values())) < 0.05


@pytest.mark.parametrize(
    ("success_rate", "n_init", "cost_ratio", "min_power"),
    [(0.3, 2, 1, 0.5), (0.3, 5, 1, 0.95), (0.05, 10, 8, 0.9)],
)
def test_power_against_backend_that_always_succeeds(success_rate, n_init, cost_ratio, min_power):
    rng = np.random.default_rng(0)
    win_count = 0
    for _ in range(REPORT_COUNT):
        is_failure = rng.random((2, SEED_COUNT, n_init)) > [[[success_rate]], [[1]]]
        ranking = simulate_report(rng, 1 + 0.5 * is_failure, cost_ratio)[0]
        win_count += ranking.has_winner and ranking.groups[0] == ("b",)
    print(f"\nPower at success rate {success_rate}, n_init={n_init}: {win_count / REPORT_COUNT}")
    assert win_count / REPORT_COUNT >= min_power
