"""The Numba cache of `kbench check` is reused for equal code, and never for other code."""

from contextlib import closing

import numpy as np
import pytest

from kbench.backends.spec import BackendSpec
from kbench.contract import Task
from kbench.execution.backend_calls import run_labeled_fit
from kbench.execution.numba_cache import CACHE_ROOT_VARIABLE
from kbench.execution.worker import Worker
from kbench.process.shared_memory import SharedArrayStore

pytestmark = pytest.mark.slow

BACKEND_SOURCE = """
    import importlib, pathlib
    import kbench, numba

    OFFSET = float(pathlib.Path(__file__).with_name("offset.txt").read_text())
    get_factor = importlib.import_module("callee").get_factor

    @numba.njit(cache=True)
    def get_value():
        return OFFSET * get_factor()

    def fit(X, task):
        return kbench.Fit([[get_value()]], n_iter=len(get_value.stats.cache_hits))
"""
CALLEE_TEMPLATE = "import numba\n@numba.njit\ndef get_factor():\n    return {}"


def test_cache_follows_dynamic_imports_and_constants(tmp_path, monkeypatch, write_file):
    pytest.importorskip("numba")
    monkeypatch.setenv(CACHE_ROOT_VARIABLE, str(tmp_path / "cache"))
    backend = BackendSpec("custom", "custom.fit")
    X = np.zeros((1, 1))

    def fit_in_new_copy(directory_name, offset, factor):
        directory = tmp_path / directory_name
        write_file(directory / "custom.py", BACKEND_SOURCE)
        write_file(directory / "callee.py", CALLEE_TEMPLATE.format(factor))
        write_file(directory / "offset.txt", str(offset))
        with (
            closing(SharedArrayStore()) as store,
            closing(Worker(store, 1, str(directory))) as worker,
            worker.acquire_process(backend) as process,
        ):
            task = Task(k=1, centers=X, seed=0, max_iter=1, tol=0.0)
            fit = process.call(run_labeled_fit, backend.name, X, task)
        return fit.centers.item(), fit.n_iter

    assert fit_in_new_copy("first", offset=2, factor=3) == (6, 0)
    assert fit_in_new_copy("same", offset=2, factor=3) == (6, 1)
    assert fit_in_new_copy("other_constant", offset=5, factor=3) == (15, 0)
    assert fit_in_new_copy("other_callee", offset=2, factor=7) == (14, 0)
