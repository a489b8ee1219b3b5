"""The speed gate's problems differ in every cache key, and take both revisions the same work."""

from contextlib import closing
from itertools import chain

import numpy as np
import pytest

from kbench.config.loader import load_config
from kbench.gate.speed.problems import draw_problem
from kbench.gate.speed.variants import create_variant
from kbench.implementations import lloyd
from kbench.process.shared_memory import SharedArrayStore, map_array
from kbench.sweep.planning import build_plan

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def array_store():
    """Shared by all tests, since opened arrays are cached by their file descriptor."""
    with closing(SharedArrayStore()) as array_store:
        yield array_store
    map_array.cache_clear()


def create_variant_pairs(array_store, *overrides):
    config = load_config(["dataset=iris", "backends=[numpy]", "k=3", "tol=0", *overrides])
    spec = next(build_plan(config, array_store).iter_job_specs())
    X = spec.X.open()
    rng = np.random.default_rng(0)
    problems = [draw_problem(spec, X, rng) for _ in range(200)]
    return X, [(create_variant(problem, rng), create_variant(problem, rng)) for problem in problems]


@pytest.mark.parametrize(
    "overrides", [["init=random"], ["init=maxmin"], ["init=given", "init_rows=[0,50,100]"]]
)
def test_variants_are_unique(array_store, overrides):
    _, pairs = create_variant_pairs(array_store, *overrides)
    variants = list(chain.from_iterable(pairs))
    assert len({X.tobytes() for X, _ in variants}) == len(variants)
    assert len({task.centers.tobytes() for _, task in variants}) == len(variants)
    assert len({task.seed for _, task in variants}) == len(pairs)


def test_variants_have_same_rows_and_iteration_count(array_store):
    original, pairs = create_variant_pairs(array_store, "init=random")
    for base, candidate in pairs:
        assert sorted(base[0].tolist()) == sorted(original.tolist())
        assert not base[0].flags.writeable
        assert lloyd.fit(*base).n_iter == lloyd.fit(*candidate).n_iter


def test_native_init_has_shared_seed_and_no_centers(array_store):
    _, pairs = create_variant_pairs(array_store, "init=native", "backends=[sklearn]")
    for (_, base_task), (_, candidate_task) in pairs:
        assert base_task == candidate_task
        assert base_task.centers is None
