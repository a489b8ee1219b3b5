"""Untimed fits are few, and no first-call cost enters a time or a memory figure."""

import json
import platform
from pathlib import Path

import pytest

import kbench

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs /proc and mallinfo2"),
]

BACKEND_SOURCE = """
    import functools, time
    import numpy as np
    from kbench import Fit

    @functools.cache
    def compile_kernel(key):
        np.ones(60 * 125_000)
        return np.ones(20 * 125_000)

    def fit(X, task, per_k):
        misses = compile_kernel.cache_info().misses
        compile_kernel(task.k if per_k else None)
        np.ones((10 - task.k) * 125_000)
        if task.max_iter == 300:
            time.sleep(0.3)
        with open(f"calls_{per_k}", "a") as file:
            print(task.max_iter, file=file)
        return Fit(task.centers, compile_kernel.cache_info().misses - misses)
"""


def test_first_call_cost_is_excluded_with_few_untimed_fits(write_file):
    write_file("custom.py", BACKEND_SOURCE)
    results = kbench.run(
        "backends=[custom.fit]",
        "backend.custom.fit.per_k=0,1",
        "k=2,6",
        "init=[random,k-means++]",
        "n_init=1",
        "seeds=1",
        "track=false",
        "output_dir=out",
    )
    records = map(json.loads, Path("out/journal.jsonl").read_text().splitlines())
    assert [record["n_iter"] for record in records] == [[0]] * 8
    assert results.peak_memory_mb.tolist() == pytest.approx((10 - results.k).tolist(), abs=1.5)
    assert Path("calls_0").read_text().split() == ["3", "3", "300", "300", "3", "300", "300"]
