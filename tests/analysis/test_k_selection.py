import numpy as np
import pytest

from kbench.analysis.k_selection import find_elbow, find_score_peak


def test_false_positive_rate_on_flat_curve():
    simulations = np.random.default_rng(0).normal(0.5, 0.05, (1000, 3, 5))
    peaks = [find_score_peak(np.arange(2, 5), scores, 1) for scores in simulations]
    is_inconclusive = [bool(peak.tied_ks) and not peak.is_tie_exact for peak in peaks]
    assert np.mean(is_inconclusive) > 0.97


@pytest.mark.parametrize(
    ("inertias", "expected_k"),
    [([90, 50, 10, 9, 8], 3), ([5, 4, 3, 2, 1], None), ([9, np.nan, 1], None)],
)
def test_find_elbow(inertias, expected_k):
    ks = np.arange(1, len(inertias) + 1)
    single_seed_inertia = np.array(inertias, float)[:, None]
    assert find_elbow(ks, single_seed_inertia) == expected_k
