import sys

import pytest


@pytest.fixture
def _hide_numba(monkeypatch):
    """Make the seeding use its NumPy trackers, even if another test has imported Numba."""
    monkeypatch.setitem(sys.modules, "numba", None)
