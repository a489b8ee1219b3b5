"""Identifies the starts of each trial, so that the gate compares only trials with the same ones."""

from contextlib import closing
from dataclasses import replace
from functools import cache

import numpy as np

from kbench.contract import Array
from kbench.core.matrix import take_dense_rows
from kbench.core.restarts import derive_task_seed
from kbench.errors import InputError
from kbench.execution.jobs import JobSpec
from kbench.execution.plugin_calls import DrawnCenters
from kbench.execution.worker import Worker
from kbench.gate.trials import CaseId, TrialsByCase
from kbench.initializers.base import STRATEGIES
from kbench.initializers.builtin import select_initial_indices
from kbench.process.shared_memory import SharedArrayStore
from kbench.sweep.planning import Plan
from kbench.utils.hashing import compute_hash

_STARTS_HASH_LENGTH = 8
# Few digits, so that a machine's rounding seldom changes the checksum of a plug-in's centers.
_CHECKSUM_FORMAT = ".3g"


def add_starts_hashes(
    plan: Plan, trials: TrialsByCase, array_store: SharedArrayStore
) -> TrialsByCase:
    """Return `trials`, each successful one with a hash of its first and its last start."""
    points_by_dataset = {dataset.info.name: dataset.data.X for dataset in plan.datasets}
    specs = {(spec.dataset, spec.k, spec.init, spec.seed): spec for spec in plan.iter_job_specs()}
    settings = plan.config.settings
    worker = Worker(array_store, thread_count=1)

    @cache
    def compute_starts_hash(dataset: str, k: int, init: str, seed: int, n_init: int) -> str:
        spec = specs[dataset, k, init, seed]
        X = points_by_dataset[dataset]
        indices = sorted({0, n_init - 1})
        starts: object = [settings.init_rows, settings.init_centers]
        if spec.evaluator_init in STRATEGIES:  # Row indices need no version and no rounding.
            starts = select_initial_indices(X, k, spec.evaluator_init, seed, indices).tolist()
        elif spec.initializer:
            starts = [_compute_checksum(X, _draw_centers(worker, spec, index)) for index in indices]
            if spec.initializer.version not in (None, 1):
                starts = [starts, spec.initializer.version]
        task_seeds = [derive_task_seed(seed, index) for index in indices]
        return compute_hash(starts, task_seeds)[:_STARTS_HASH_LENGTH]

    hashed_trials: TrialsByCase = {case_id: dict(by_seed) for case_id, by_seed in trials.items()}
    with closing(worker):
        for case, trials_by_seed in hashed_trials.items():
            for seed, trial in trials_by_seed.items():
                if trial.is_ok:
                    digest = compute_starts_hash(case.dataset, case.k, case.init, seed, case.n_init)
                    trials_by_seed[seed] = replace(trial, starts_hash=digest)
    return hashed_trials


def add_plugin_centers(
    cases: dict[CaseId, JobSpec], array_store: SharedArrayStore
) -> dict[CaseId, JobSpec]:
    """Give each case of an initializer that is no strategy its first start as `centers`."""
    new_cases = dict(cases)
    with closing(Worker(array_store, thread_count=1)) as worker:
        for case_id, spec in cases.items():
            if spec.initializer and not spec.initializer.strategy:
                new_cases[case_id] = replace(spec, centers=_draw_centers(worker, spec, 0))
    return new_cases


def _draw_centers(worker: Worker, spec: JobSpec, start_index: int) -> Array:
    assert spec.initializer
    drawn = worker.plugins.draw_centers(spec, spec.initializer, start_index)
    if not isinstance(drawn, DrawnCenters):
        raise InputError(f"A start that succeeded failed when it was drawn again: {drawn.error}")
    return drawn.centers


def _compute_checksum(X: Array, centers: Array) -> str:
    """Return a weighted sum of the squared distances from the first row to `centers`."""
    offsets = centers.astype(np.float64) - take_dense_rows(X, np.array([0]))
    weights = np.random.Generator(np.random.PCG64(0)).random(centers.shape)
    return format((weights * offsets**2).sum(), _CHECKSUM_FORMAT)
