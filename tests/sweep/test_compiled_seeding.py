"""A sweep loads the seeding's Numba kernels only if that pays, and never within a timed step."""

from pathlib import Path

import pandas as pd
import pytest

import kbench
from kbench.sweep import planning

pytestmark = pytest.mark.slow


def test_compiled_seeding_gives_the_same_results(monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(Path("numba").absolute()))
    overrides = "dataset=iris", "k=5", "seeds=2", "n_init=3", "backends=[numpy]", "track=false"
    kbench.run(*overrides, "output_dir=small")
    assert not list(Path("numba").rglob("*.nbc"))
    monkeypatch.setattr(planning, "NUMBA_LOAD_SECONDS", 0)
    kbench.run(*overrides, "output_dir=large")
    assert list(Path("numba").rglob("*compare_candidates*.nbc"))
    expected, actual = (pd.read_csv(f"{name}/results.csv") for name in ("small", "large"))
    columns = ["seed", "inertia", "n_iter", "ari"]
    pd.testing.assert_frame_equal(actual[columns], expected[columns])
