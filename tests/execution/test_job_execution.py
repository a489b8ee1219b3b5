"""A backend's exception, crash or timeout affects only its own trials."""

import signal
import sys
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.slow

BACKEND_SOURCE = """
    import ctypes, os, subprocess, sys
    import numpy as np
    from kbench import Fit, Unsupported
    from kbench.core.restarts import derive_task_seed

    def raise_key_error(X, task): raise KeyError("missing")
    def read_null_pointer(X, task): ctypes.string_at(0)
    def call_sys_exit(X, task): sys.exit(0)
    def call_os_exit(X, task): os._exit(7)
    def send_sigkill(X, task): os.kill(os.getpid(), 9)
    def exhaust_memory(X, task): np.empty(2**58)
    def write_input(X, task): X[0] = 0
    def write_input_natively(X, task): ctypes.memset(X.ctypes.data, 0, 64)
    def return_nan(X, task): return Fit(task.centers * np.nan)
    def return_huge_centers(X, task): return Fit(task.centers + 1e300)
    def return_wrong_shape(X, task): return Fit(task.centers[1:])
    def return_array(X, task): return task.centers
    def raise_unsupported(X, task): raise Unsupported("k is too large")

    def print_output(X, task):
        print("first output")
        os.write(1, b"\\x00\\xff" * 500_000 + b"last output")
        return Fit(task.centers)

    def crash_in_third_start(X, task):
        if task.seed == derive_task_seed(1, 2):
            ctypes.string_at(0)
        return Fit(task.centers)

    def crash_in_memory_measurement(X, task, tasks=[]):
        tasks.append(task)
        os.system("true")  # With a subprocess, a separate fit measures the memory.
        if len(tasks) == 5:  # after two warm-up fits and two starts
            os._exit(1)
        return Fit(task.centers)

    def block_forever(X, task):
        process = subprocess.Popen(["sleep", "600"])
        with open("subprocess_ids", "a") as file:
            print(process.pid, file=file)
        ctypes.PyDLL(None).sleep(600)  # native code that holds the GIL

    def modify_global_state(X, task):
        import threadpoolctl, warnings
        threadpoolctl.threadpool_limits(2)
        warnings.simplefilter("error")
        np.seterr(all="raise")
        X.shape = (-1,)
        return Fit(task.centers)

    def warn_and_count_threads(X, task):
        import numba, sklearn.cluster, threadpoolctl, warnings
        warnings.warn(f"{np.log(X[0, 1] * 0)}")
        pools = threadpoolctl.threadpool_info()
        assert {"blas", "openmp"} == {pool["user_api"] for pool in pools}
        (thread_count,) = {numba.get_num_threads(), *(pool["num_threads"] for pool in pools)}
        return Fit(task.centers, thread_count)

    def edit_source_and_exit(X, task):
        if task.seed == derive_task_seed(1, 0):
            print("# edited", file=open(__file__, "a"), flush=True)
            os._exit(1)
        return Fit(task.centers)

    def allocate_memory(X, task, megabytes):
        np.ones(megabytes * 125_000)
        return Fit(task.centers)
"""
EXPECTED_FAILURES = {
    "raise_key_error": ("error", "KeyError: 'missing'"),
    "read_null_pointer": ("crash", "SIGSEGV"),
    "call_sys_exit": ("crash", "sys.exit(0)"),
    "call_os_exit": ("crash", "status 7"),
    "send_sigkill": ("crash", "memory runs out"),
    "exhaust_memory": ("error", "MemoryError"),
    "write_input": ("error", "read-only"),
    "write_input_natively": ("crash", "SIG"),
    "return_nan": ("error", "NaN"),
    "return_huge_centers": ("error", "overflows"),
    "return_wrong_shape": ("error", "shape (3, 2)"),
    "return_array": ("error", "not kbench.Fit"),
    "raise_unsupported": ("unsupported", "k is too large"),
}
COMMON_OVERRIDES = ("output_dir=out", "track=false")


@pytest.fixture(autouse=True)
def _write_backends(write_file, tmp_path):
    write_file(tmp_path / "faulty.py", BACKEND_SOURCE)


def format_backends_override(*function_names):
    targets = [f"faulty.{name}" for name in function_names]
    return f"backends=[{','.join(targets)},numpy]"


def test_failure_status_and_captured_output(run_cli, read_results):
    names = [*EXPECTED_FAILURES, "print_output", "crash_in_memory_measurement"]
    overrides = [format_backends_override(*names), "seeds=1", "n_init=2"]
    command = run_cli(*overrides, *COMMON_OVERRIDES, status=1)
    results = read_results("out").set_index("backend")
    for name, (expected_status, expected_message) in EXPECTED_FAILURES.items():
        row = results.loc[f"faulty.{name}"]
        assert row.status == expected_status, name
        assert expected_message in row.error, name
        assert row[["ari", "inertia", "time_s"]].isna().all()
    assert results.status["faulty.crash_in_memory_measurement"] == "crash"
    assert results.status["faulty.print_output"] == "ok"
    assert results.inertia["numpy"] == pytest.approx(376.8, rel=0.02)
    assert "first output" not in command.stdout
    backend_output = Path("out/backend-output.txt").read_text()
    assert "last output" in backend_output
    assert 'faulty.py", line 6, in raise_key_error' in backend_output


def test_crash_keeps_earlier_trials(run_cli, read_results):
    overrides = ["backends=[faulty.crash_in_third_start]", "n_init=1..4", "seeds=3"]
    run_cli(*overrides, *COMMON_OVERRIDES, status=1)
    results = read_results("out")
    failed_trials = results.query("status != 'ok'")
    assert failed_trials[["seed", "n_init"]].to_numpy().tolist() == [[1, 3], [1, 4]]
    assert results.query("status == 'ok'").ari.notna().all()


def test_exit_status_with_unsupported_trials(run_cli):
    run_cli("backends=[faulty.raise_unsupported,numpy]", "seeds=1", "track=false")
    run_cli("backends=[faulty.raise_unsupported]", "seeds=1", "track=false", status=1)


def test_skip_jobs_after_two_timeouts(run_cli, read_results, filter_running_processes):
    overrides = [format_backends_override("block_forever"), "n_init=1..3", "timeout=1.5"]
    run_cli(*overrides, *COMMON_OVERRIDES, status=1)
    statuses = read_results("out").groupby("backend").status.agg(set)
    assert statuses.to_dict() == {"faulty.block_forever": {"timeout"}, "numpy": {"ok"}}
    pids = [int(pid) for pid in Path("subprocess_ids").read_text().split()]
    assert len(pids) == 2
    processes = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]
    assert not filter_running_processes(processes)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_descendants_exit_with_parent(
    start_process, wait_until, filter_running_processes, signal_number
):
    command = start_process("kbench", "backends=[faulty.block_forever]").leader
    wait_until(Path("subprocess_ids").exists)
    descendants = psutil.Process(command.pid).children(recursive=True)
    assert "sleep" in {process.name() for process in descendants}
    command.send_signal(signal_number)
    command.wait(30)
    wait_until(lambda: not filter_running_processes(descendants), timeout=10)


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is measured on Linux only")
def test_peak_memory(run_cli, read_results):
    option = "backend.faulty.allocate_memory.megabytes=80,8,0"
    run_cli("backends=[faulty.allocate_memory]", option, "n_init=1", "seeds=2", *COMMON_OVERRIDES)
    peaks = read_results("out").groupby("backend", sort=False).peak_memory_mb.max()
    assert peaks.tolist() == pytest.approx([80, 8, 0], abs=2.5)


@pytest.mark.skipif(psutil.cpu_count() < 2, reason="needs two cores")
def test_thread_limit_ignores_environment_and_other_backends(run_cli, read_results):
    backends = "backends=[faulty.modify_global_state,faulty.warn_and_count_threads]"
    overrides = [backends, "threads=1,2", "n_init=1", "seeds=2"]
    run_cli(*overrides, *COMMON_OVERRIDES, env={"OMP_NUM_THREADS": "7"})
    results = read_results("out").query("backend == 'faulty.warn_and_count_threads'")
    assert results.n_iter.tolist() == results.threads.tolist() == [1, 1, 2, 2]


def test_reject_source_change_during_sweep(run_cli):
    command = run_cli("backends=[faulty.edit_source_and_exit]", *COMMON_OVERRIDES, status=2)
    assert "changed during" in command.stderr
