"""What the evaluator process times, and that its scores do not depend on the thread count."""

from contextlib import closing
from dataclasses import replace
from unittest import mock

import numpy as np

from kbench.core.assignment import compute_labels_and_inertia
from kbench.execution import evaluation
from kbench.execution.evaluation import initialize_starts, score_starts
from kbench.execution.jobs import JobSpec
from kbench.process.shared_memory import SharedArrayStore, map_array


def test_parallel_scoring_equals_serial_scoring():
    X = np.random.default_rng(0).integers(3, size=(20_001, 16)).astype(np.float32)  # with ties
    centers = X[:300].astype(np.float64)
    _, expected_inertia = compute_labels_and_inertia(X, centers)
    map_array.cache_clear()
    with closing(SharedArrayStore()) as store:
        spec = JobSpec("grid", store.share(X), None, 300, "random", 0, 1, (1,), 1, 0.0, 1.0)
        scores = [
            score_starts(replace(spec, threads=threads), 0, [centers], [1]) for threads in (1, 3)
        ]
    map_array.cache_clear()
    assert scores[0] == scores[1]
    assert scores[0][0].inertia == expected_inertia


def test_init_time_excludes_the_load_of_the_kernels(monkeypatch):
    clock = mock.Mock(return_value=0.0)
    load_slowly = mock.Mock(side_effect=lambda *_: clock.configure_mock(return_value=100.0))
    monkeypatch.setattr(evaluation, "time", mock.Mock(perf_counter=clock))
    monkeypatch.setattr(evaluation, "load_compiled_tracker", load_slowly)
    map_array.cache_clear()
    with closing(SharedArrayStore()) as store:
        spec = JobSpec("eye", store.share(np.eye(4)), None, 2, "k-means++", 0, 1, (1,), 1, 0.0, 1.0)
        (start,) = initialize_starts(replace(spec, uses_compiled_seeding=True), [0])
    map_array.cache_clear()
    load_slowly.assert_called_once_with(mock.ANY, 2, "k-means++", True)
    assert start.init_time_s == 0
