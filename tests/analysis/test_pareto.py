import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kbench.analysis.pareto import find_pareto_front


def is_dominated(point, points):
    return any(other != point and other[0] <= point[0] and other[1] <= point[1] for other in points)


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), unique=True))
def test_pareto_front_matches_brute_force(points):
    costs, losses = np.array(points, float).reshape(-1, 2).T
    expected = sorted(point for point in points if not is_dominated(point, points))
    assert [points[index] for index in find_pareto_front(costs, losses)] == expected
