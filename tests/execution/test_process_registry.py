"""No backend changes another's result, time or memory, and no timed call repeats a problem."""

import contextlib
import json
import platform
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import kbench
from kbench.execution.jobs import MAX_BACKEND_PROCESSES

pytestmark = pytest.mark.slow

BACKEND_SOURCE = """
    import functools, multiprocessing, os, resource, subprocess, sys, threading, time
    import numpy as np
    from kbench import Fit

    def get_centers(X, task):
        return X[: task.k] if task.centers is None else task.centers

    def memoize_fit(X, task, cache={}):
        key = (task.k, task.seed) if task.centers is None else task.centers.tobytes()
        if key not in cache:
            time.sleep(0.02)
            np.ones(5_000_000)
            cache[key] = Fit(get_centers(X, task), 2)
        return cache[key]

    def count_page_faults(X, task):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        for _ in range(20):
            arrays = [np.ones(100_000) for _ in range(4)]
            del arrays
        return Fit(task.centers, resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)

    def run_background_thread(X, task, threads=[]):
        def append_forever():
            while True:
                with open("ticks", "a") as file:
                    file.write("x")
                time.sleep(0.001)

        if not threads:
            open("ticks", "a").close()
            threads.append(threading.Thread(target=append_forever, daemon=True))
            threads[0].start()
        return Fit(task.centers)

    def count_ticks(X, task):
        time.sleep(0.02)  # A write that was under way may still finish.
        before = os.path.getsize("ticks")
        time.sleep(0.05)
        return Fit(task.centers, os.path.getsize("ticks") - before)

    def list_modules(X, task):
        files = {name: str(vars(module).get("__file__")) for name, module in sys.modules.items()}
        names = {name.split(".")[0] for name, file in files.items() if "site-packages" in file}
        open("modules", "w").write(" ".join(names))
        return Fit(task.centers)

    def count_sibling_processes(X, task, variant):
        import psutil
        commands = [" ".join(child.cmdline()) for child in psutil.Process().parent().children()]
        process_count = sum("kbench/process/bootstrap.py" in command for command in commands)
        return Fit(task.centers, process_count)

    def allocate_memory(megabytes):
        array = np.ones(megabytes * 125_000)
        time.sleep(0.3)

    @functools.cache
    def get_pool():
        return multiprocessing.get_context("fork").Pool(1)

    @functools.cache
    def get_resident_array():
        return np.ones(100 * 125_000)

    def use_subprocess(X, task, kind):
        get_resident_array()  # Forked processes share it, and no fit allocates it again.
        if kind == "exec":
            code = "import time; data = b'x' * 200_000_000; time.sleep(0.3)"
            subprocess.run([sys.executable, "-S", "-c", code], check=True)
        elif kind == "pool":
            get_pool().apply(allocate_memory, [200])
        else:
            with multiprocessing.get_context("fork").Pool(2) as pool:
                pool.map(allocate_memory, [100, 100] if kind == "fork" else [0, 0], chunksize=1)
        return Fit(task.centers)
"""
PATCHING_BACKEND_SOURCE = """
    import sklearn.cluster
    from kbench import Fit

    def replace_fit(self, X, y=None, sample_weight=None):
        self.cluster_centers_, self.n_iter_, self.labels_ = self.init, 99, None
        return self

    sklearn.cluster.KMeans.fit = replace_fit
    fit = lambda X, task: Fit(task.centers)
"""


@pytest.fixture(autouse=True)
def _write_backends(write_file, tmp_path):
    write_file(tmp_path / "custom.py", BACKEND_SOURCE)


def run_sweep(*overrides):
    results = kbench.run("track=false", "output_dir=out", "n_init=1", "seeds=2", *overrides)
    assert set(results.status) == {"ok"}, results.error.tolist()
    return results


@pytest.fixture(scope="module")
def isolation_sweep(write_file, tmp_path_factory):
    """One sweep of backends that alter or inspect their process: its directory and results."""
    directory = tmp_path_factory.mktemp("isolation")
    write_file(directory / "custom.py", BACKEND_SOURCE)
    write_file(directory / "patching.py", PATCHING_BACKEND_SOURCE)
    backends = [
        "patching.fit",
        "sklearn",
        "numpy",
        "custom.list_modules",
        "custom.count_page_faults",
        "custom.run_background_thread",
        "custom.count_ticks",
    ]
    with contextlib.chdir(directory):
        results = run_sweep(f"backends=[{','.join(backends)}]", "metrics=[silhouette]")
    return SimpleNamespace(directory=directory, results=results.set_index("backend"))


def test_library_patch_does_not_affect_other_backends(isolation_sweep):
    results = isolation_sweep.results
    assert results.n_iter["sklearn"].tolist() == results.n_iter["numpy"].tolist()
    np.testing.assert_allclose(results.inertia["sklearn"], results.inertia["numpy"])


def test_backend_process_imports_only_numpy(isolation_sweep):
    module_names = (isolation_sweep.directory / "modules").read_text().split()
    public_names = {name for name in module_names if not name.startswith("_")}
    assert public_names - {"threadpoolctl"} == {"numpy"}


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the thresholds are glibc's")
def test_temporary_arrays_cause_few_page_faults(isolation_sweep):
    # With glibc's adaptive thresholds, each fit has about 15,000 faults.
    assert isolation_sweep.results.n_iter["custom.count_page_faults"].max() < 1000


def test_background_thread_is_suspended_during_other_fits(isolation_sweep):
    assert isolation_sweep.results.n_iter["custom.count_ticks"].tolist() == [0, 0]


@pytest.mark.parametrize(
    "overrides",
    [
        ["dataset.n_samples=8", "k=1,2", "init=[k-means++,maxmin,native]", "n_init=6"],
        ["init_rows=[0,1]"],
        ["match_iterations=memoize_fit", "backends=[memoize_fit]"],
    ],
)
def test_memoizing_backend_is_timed_and_measured_on_unseen_problems(write_file, overrides):
    write_file("conf/backend/memoize_fit.yaml", "target: custom.memoize_fit\nignores: [tol]\n")
    results = run_sweep("backends=[custom.memoize_fit]", *overrides)
    records = map(json.loads, Path("out/journal.jsonl").read_text().splitlines())
    assert min(min(record["time_s"]) for record in records) >= 0.02
    if sys.platform == "linux":
        assert results.peak_memory_mb.min() > 35


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is measured on Linux only")
def test_peak_memory_includes_subprocesses_and_counts_shared_pages_once():
    kinds = "backend.custom.use_subprocess.kind=exec,pool,fork,idle"
    results = run_sweep("backends=[custom.use_subprocess]", kinds, "seeds=1")
    assert results.peak_memory_mb.tolist() == pytest.approx([210, 210, 210, 10], abs=35)


def test_process_count_is_bounded():
    variants = ",".join(map(str, range(MAX_BACKEND_PROCESSES + 4)))
    option = f"backend.custom.count_sibling_processes.variant={variants}"
    results = run_sweep("backends=[custom.count_sibling_processes]", option, "seeds=1")
    assert len(results) == MAX_BACKEND_PROCESSES + 4
    assert results.n_iter.max() <= MAX_BACKEND_PROCESSES + 2
