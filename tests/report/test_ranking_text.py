import numpy as np

from kbench.analysis.ranking import INERTIA, rank_candidates
from kbench.report.ranking_text import describe_rankings


def test_zero_inertia_gives_finite_gap():
    inertia = np.array([[[0.0] * 5], [[2.0] * 5]])
    ranking = rank_candidates(["exact", "inexact"], inertia, INERTIA, 1)
    text = describe_rankings({"inertia": ranking})
    assert text.startswith("exact has the lowest inertia: 100% (in every seed) below inexact")
