import numpy as np
import pytest

from kbench.analysis.ranking import INERTIA, TIME, rank_candidates


@pytest.mark.parametrize("comparator", [INERTIA, TIME], ids=["inertia", "time"])
def test_false_positive_rate_with_seven_equal_backends(comparator):
    simulations = np.random.default_rng(0).lognormal(0, 0.3, (300, 7, 1, 5))
    rankings = [rank_candidates(list("abcdefg"), values, comparator, 1) for values in simulations]
    false_positives = [any(pair.is_significant for pair in ranking.pairs) for ranking in rankings]
    assert np.mean(false_positives) < 0.05


def test_time_ratio_below_five_percent_is_tie():
    noise = np.random.default_rng(0).normal(1, 1e-3, (3, 1, 20))
    times = noise * [[[1]], [[1.03]], [[1.1]]]
    ranking = rank_candidates(list("abc"), times, TIME, 1)
    assert [pair.is_significant for pair in ranking.pairs] == [False, True]
    assert not ranking.has_winner
