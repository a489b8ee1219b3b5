"""Sweeps on a real Dask scheduler with two workers."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from scipy.sparse import random_array, save_npz

import kbench
from kbench.process.group import ProcessGroup

pytestmark = pytest.mark.slow

WORKER_COUNT = 2
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
BACKEND_SOURCE = """
    import os, time
    from kbench.implementations import lloyd
    from tools.markers import write_marker

    def fit(X, task, directory):
        assert "MALLOC_TRIM_THRESHOLD_" not in os.environ
        write_marker(directory)
        while os.path.exists(f"{directory}/pause"):
            time.sleep(0.01)
        return lloyd.fit(X, task)
"""
MARKERS_SOURCE = """
    import os

    def write_marker(directory):
        open(f"{directory}/{os.getpid()}.pid", "w").close()
"""


@pytest.fixture(scope="module")
def ensure_cluster(find_free_port, tmp_path_factory):
    """Start a scheduler. The function starts any missing workers, and returns its address."""
    port = find_free_port()
    address = f"tcp://127.0.0.1:{port}"
    # The cluster's processes cannot import the user's modules from this directory.
    directory = tmp_path_factory.mktemp("cluster")
    workers = []
    with ExitStack() as exit_stack:

        def start_module(*arguments):
            process_group = ProcessGroup(
                [sys.executable, "-m", *arguments, *LOOPBACK_OPTIONS],
                cwd=directory,
                env=os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            return exit_stack.enter_context(closing(process_group)).leader

        def ensure_cluster():
            while sum(worker.poll() is None for worker in workers) < WORKER_COUNT:
                arguments = [address, "--nthreads", "2", "--no-nanny"]
                workers.append(start_module("distributed.cli.dask_worker", *arguments))
            with Client(address, timeout=60) as client:
                client.wait_for_workers(WORKER_COUNT, timeout=60)
            return address

        start_module("distributed.cli.dask_scheduler", "--port", str(port))
        yield ensure_cluster


@pytest.fixture
def scheduler_override(ensure_cluster):
    return f"scheduler={ensure_cluster()}"


@pytest.fixture
def sweep_overrides(write_file, tmp_path):
    """A sweep with a backend that blocks for as long as the file markers/pause exists."""
    write_file(tmp_path / "custom.py", BACKEND_SOURCE)
    write_file(tmp_path / "tools/markers.py", MARKERS_SOURCE)
    write_file(tmp_path / "markers/pause", "")
    option = f"backend.custom.fit.directory='{tmp_path / 'markers'}'"
    return ["backends=[custom.fit,bbox]", option, "dataset=[blobs,iris]", "k=3,4", "track=false"]


def list_backend_processes():
    return [psutil.Process(int(path.stem)) for path in Path("markers").glob("*.pid")]


def test_results_equal_local_results_after_worker_loss(
    scheduler_override,
    sweep_overrides,
    run_cli,
    start_process,
    read_results,
    wait_until,
    filter_running_processes,
):
    cluster_overrides = [*sweep_overrides, scheduler_override, "output_dir=remote"]
    with Path("log").open("w") as log_file:
        command = start_process("kbench", *cluster_overrides, stderr=log_file).leader
    wait_until(lambda: len(list_backend_processes()) == WORKER_COUNT)
    backend_processes = list_backend_processes()
    os.kill(backend_processes[0].ppid(), signal.SIGKILL)
    Path("markers/pause").unlink()
    assert command.wait(120) == 0, Path("log").read_text()
    wait_until(lambda: not filter_running_processes(backend_processes), timeout=20)

    run_cli(*sweep_overrides, "output_dir=local")
    pd.testing.assert_frame_equal(
        read_results("remote", with_times=False), read_results("local", with_times=False)
    )
    assert len(Path("remote/journal.jsonl").read_text().splitlines()) == 40
    assert "40 of 40 jobs already done" in run_cli(*cluster_overrides).stdout


def test_sparse_cosine_results_equal_local_results(scheduler_override, run_cli, read_results):
    save_npz("rows.npz", random_array((100, 40), density=0.5, format="csr", random_state=0))
    overrides = ["dataset=file", "dataset.path=rows.npz", "dataset.holdout=0.2", "k=3", "seeds=1"]
    overrides += ["backends=[numpy]", "distance=cosine", "track=false", "figure_formats=[png]"]
    run_cli(*overrides, scheduler_override, "output_dir=remote")
    run_cli(*overrides, "output_dir=local")
    pd.testing.assert_frame_equal(
        read_results("remote", with_times=False), read_results("local", with_times=False)
    )


def test_backend_processes_exit_with_client(
    scheduler_override, sweep_overrides, start_process, wait_until, filter_running_processes
):
    command = start_process("kbench", *sweep_overrides, scheduler_override).leader
    wait_until(lambda: len(list_backend_processes()) == WORKER_COUNT)
    backend_processes = list_backend_processes()
    command.kill()
    wait_until(lambda: not filter_running_processes(backend_processes), timeout=30)


def test_plugins_give_local_results(scheduler_override, write_file, read_results):
    write_file("seeding.py", "def draw(X, k, state): return X[state.choice(len(X), k)] + 0.1")
    settings = {
        "data": np.random.default_rng(0).normal(size=(60, 2)),
        "init": ["seeding.draw", lambda X, k, random_state: X[:k]],
        "metrics": [lambda centers: centers.sum()],
    }
    overrides = ["backends=[numpy]", "k=3", "seeds=1", "n_init=2", "track=false"]
    kbench.run(*overrides, "output_dir=local", **settings)
    results = kbench.run(*overrides, scheduler_override, "output_dir=cluster", **settings)
    assert results["lambda"].notna().tolist() == [True, True]
    pd.testing.assert_frame_equal(
        read_results("cluster", with_times=False), read_results("local", with_times=False)
    )


def test_report_missing_module_on_worker(scheduler_override, run_cli, write_file):
    write_file("hidden.py", "")
    write_file("dynamic.py", "import importlib\nimportlib.import_module('hidden')\nfit = print")
    stderr = run_cli("backends=[dynamic.fit]", scheduler_override, status=2).stderr
    assert "cluster's host" in stderr
    assert "No module named 'hidden'" in stderr


def test_adaptive_cluster_scales_up_from_zero_except_for_dry_run(run_cli, read_results):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=0, **options) as cluster:
        adaptive = cluster.adapt(minimum=0, maximum=1)
        overrides = ["backends=[bbox]", "seeds=2", f"scheduler={cluster.scheduler_address}"]
        assert "2 trials" in run_cli(*overrides, "--dry-run").stdout
        assert not adaptive.log
        run_cli(*overrides, "track=false", "output_dir=out")
    assert read_results("out").status.tolist() == ["ok", "ok"]


def test_unreachable_scheduler(run_cli, find_free_port):
    command = run_cli(f"scheduler=tcp://127.0.0.1:{find_free_port()}", status=2)
    assert "cannot be reached" in command.stderr


def test_program_and_interpreter_with_relative_paths(
    scheduler_override, write_file, run_cli, read_results
):
    write_file("bin/copy.sh", '#!/bin/sh\ncp "$1" "$2"\n').chmod(0o700)
    write_file("conf/backend/copy.yaml", "command: bin/copy.sh {centers} {output}")
    Path("environment").symlink_to(sys.prefix)
    target = "target: kbench.implementations.lloyd.fit"
    write_file("conf/backend/other.yaml", f"{target}\npython: environment/bin/python")
    overrides = ["backends=[copy,other]", "dataset=iris", "k=3", "n_init=1", "seeds=2"]
    run_cli(*overrides, scheduler_override, "track=false", "output_dir=out")
    assert read_results("out").status.tolist() == ["ok"] * 4
