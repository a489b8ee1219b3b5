"""Times the harness itself, as whole processes side by side, each in a new directory.

python benchmarks/harness.py [NAME ...] [--repeats N] [--data FILE.npy] [--k K] [--threads N]
"""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.datasets import make_blobs
from threadpoolctl import threadpool_limits

from kbench.core.assignment import compute_labels_and_inertia
from kbench.initializers.builtin import select_initial_indices
from kbench.metrics.builtin import compute_metrics

EXCLUDED_VARIABLES = ("PYTHONDONTWRITEBYTECODE", "MLFLOW_TRACKING_URI")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in EXCLUDED_VARIABLES}
ENVIRONMENT["MLFLOW_DISABLE_TELEMETRY"] = "true"
FEATURE_COUNT = 20

NO_OP_BACKEND = "import kbench\nfit = lambda X, task: kbench.Fit(task.centers)"
NEIGHBOR_BACKENDS = """
import numpy as np
from kbench import Fit

def run_lloyd(X, task):
    centers = task.centers
    for _ in range(10):
        labels = np.linalg.norm(X[:, None] - centers, axis=2).argmin(axis=1)
        centers = np.array([X[labels == j].mean(axis=0) for j in range(task.k)])
    return Fit(centers)

def allocate_memory(X, task):
    np.ones(30_000_000 // 8)
    return Fit(task.centers)
"""


def build_kbench_command(arguments):
    return (sys.executable, "-m", "kbench", *arguments.split())


def start_process(command, directory, **variables):
    return subprocess.Popen(
        command,
        cwd=directory,
        env=ENVIRONMENT | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def time_commands(*commands, directory=None, **variables):
    """Start the commands together, and return the seconds until the last one exits."""
    with tempfile.TemporaryDirectory() as empty_directory:
        directory = directory or empty_directory
        start_time = time.perf_counter()
        processes = [start_process(command, directory, **variables) for command in commands]
        exit_statuses = [process.wait() for process in processes]
        if any(exit_statuses):
            sys.exit(f"failed: {commands}")
        return time.perf_counter() - start_time


def time_kbench(arguments, directory=None):
    return time_commands(build_kbench_command(arguments), directory=directory)


def measure_medians(repeat_count, *measure_functions):
    """Return each function's median. The calls are interleaved, so that drift affects all alike."""
    samples = [[] for _ in measure_functions]
    for _ in range(repeat_count):
        for values, measure_function in zip(samples, measure_functions, strict=True):
            values.append(measure_function())
    return [statistics.median(values) for values in samples]


def measure_peak_pss(command, directory):
    """Return the peak proportional set size of a command and its descendants, in bytes."""
    root = psutil.Process(start_process(command, directory).pid)
    peak_bytes = 0
    while root.status() != psutil.STATUS_ZOMBIE:
        with suppress(psutil.Error):
            processes = [root, *root.children(recursive=True)]
            total_bytes = sum(process.memory_full_info().pss for process in processes)
            peak_bytes = max(peak_bytes, total_bytes)
    if root.wait():
        sys.exit(f"failed: {command}")
    return peak_bytes


def generate_points(row_count):
    X, _ = make_blobs(row_count, FEATURE_COUNT, centers=8, random_state=0)
    return pd.DataFrame(X.round(6)).add_prefix("f")


def benchmark_loop(repeat_count):
    """A tracked sweep, relative to a hand-written loop over scikit-learn and MLflow."""
    loop_command = (sys.executable, Path(__file__).resolve().with_name("hand_loop.py"))
    loop_seconds, kbench_seconds = measure_medians(
        repeat_count,
        lambda: time_commands(loop_command, OMP_NUM_THREADS="1"),
        lambda: time_kbench("+experiment=n_init_sweep backends=[sklearn]"),
    )
    print(
        f"hand-written loop {loop_seconds:.1f} s, kbench {kbench_seconds:.2f} s: "
        f"{loop_seconds / kbench_seconds:.1f}x faster"
    )


def benchmark_overhead(repeat_count):
    """The time of one more start, beyond initializing and scoring it in a plain loop."""
    X, y = make_blobs(1000, centers=4, random_state=0)
    base_start_count = 100
    added_start_count = 5000

    def time_plain_loop():
        start_time = time.perf_counter()
        with threadpool_limits(1):
            for start_index in range(added_start_count):
                row_indices = select_initial_indices(X, 4, "random", 0, [start_index])[0]
                centers = X[row_indices]
                labels, _ = compute_labels_and_inertia(X, centers)
        compute_metrics(X, y, centers, labels, ())
        return time.perf_counter() - start_time

    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "no_op.py").write_text(NO_OP_BACKEND)
        overrides = "backends=[no_op.fit] init=random seeds=1 track=false n_init="
        base_seconds, total_seconds, plain_seconds = measure_medians(
            repeat_count,
            lambda: time_kbench(f"{overrides}{base_start_count}", directory),
            lambda: time_kbench(f"{overrides}{base_start_count + added_start_count}", directory),
            time_plain_loop,
        )
    overhead_seconds = (total_seconds - base_seconds - plain_seconds) / added_start_count
    print(f"the harness adds {overhead_seconds * 1000:.2f} ms a start")


def benchmark_share(_repeat_count, data_path, k, thread_count, seed_count):
    """The share of a sweep's wall time outside its timed fits and seeding, with ten starts."""
    overrides = (
        f"dataset=file dataset.path=points.npy backends=[fast] k={k} n_init=10 seeds={seed_count} "
        f"threads={thread_count} output_dir=out"
    )
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "points.npy").symlink_to(data_path.resolve())
        # Fills Numba's cache for this dtype.
        time_kbench("fit points.npy k=2 n_init=1 max_iter=1 backends=[fast]", directory)
        wall_seconds = time_kbench(overrides, directory)
        lines = Path(directory, "out/journal.jsonl").read_text().splitlines()
    records = [json.loads(line) for line in lines]
    fit_seconds = sum(sum(record["time_s"]) for record in records)
    seeding_seconds = sum(sum(record["init_time_s"]) for record in records)
    other_seconds = wall_seconds - fit_seconds - seeding_seconds
    print(
        f"fits {fit_seconds:.1f} s, seeding {seeding_seconds:.1f} s, "
        f"the rest {other_seconds:.1f} s: {other_seconds / wall_seconds:.0%} of the wall time"
    )


def benchmark_isolation(repeat_count):
    """A plain NumPy backend's time beside a backend that allocates 30 MB, relative to alone."""
    overrides = "dataset.n_samples=3000 dataset.n_features=16 dataset.centers=4 n_init=10"

    def measure_lloyd_seconds(backends):
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "custom.py").write_text(NEIGHBOR_BACKENDS)
            time_kbench(f"backends=[{backends}] {overrides} track=false output_dir=out", directory)
            results = pd.read_csv(Path(directory, "out/results.csv"))
        return results.query("backend == 'custom.run_lloyd'").time_s.median()

    alone_seconds, first_seconds, last_seconds = measure_medians(
        repeat_count,
        lambda: measure_lloyd_seconds("custom.run_lloyd"),
        lambda: measure_lloyd_seconds("custom.run_lloyd,custom.allocate_memory"),
        lambda: measure_lloyd_seconds("custom.allocate_memory,custom.run_lloyd"),
    )
    print(
        f"time beside a neighbor: {first_seconds / alone_seconds:.2f}x listed first, "
        f"{last_seconds / alone_seconds:.2f}x last"
    )


def benchmark_scaling(repeat_count):
    """The time of a sweep with ten times the trials."""
    overrides = "backends=[numpy] dataset.n_samples=100 init=random k=2..5 n_init=1..50"
    small_seconds, large_seconds = measure_medians(
        repeat_count,
        lambda: time_kbench(f"{overrides} seeds=50"),
        lambda: time_kbench(f"{overrides} seeds=500"),
    )
    print(
        f"10,000 trials {small_seconds:.1f} s, 100,000 trials {large_seconds:.1f} s: "
        f"{large_seconds / small_seconds:.1f}x"
    )


def benchmark_workers(repeat_count):
    """The speedup of workers=2, and that of two independent commands with half the seeds."""
    overrides = (
        "backends=[sklearn] dataset=uniform dataset.n_samples=100000 dataset.n_features=32 k=64 "
        "init=random n_init=1 tol=0 max_iter=110 track=false"
    )
    half_command = build_kbench_command(f"{overrides} seeds=10")
    serial_seconds, parallel_seconds, independent_seconds = measure_medians(
        repeat_count,
        lambda: time_kbench(f"{overrides} seeds=20"),
        lambda: time_kbench(f"{overrides} seeds=20 workers=2"),
        lambda: time_commands(half_command, half_command),
    )
    print(
        f"one worker {serial_seconds:.1f} s; "
        f"workers=2 {serial_seconds / parallel_seconds:.2f}x faster; "
        f"two independent processes {serial_seconds / independent_seconds:.2f}x"
    )


def benchmark_memory(_repeat_count):
    """The peak memory of a sweep on a large CSV file, relative to the size of its array."""
    small_row_count = 1000
    large_row_count = 1_000_000
    overrides = "dataset=file dataset.path=p.csv backends=[numpy] k=8 n_init=2 seeds=2"
    peak_bytes = {}
    with tempfile.TemporaryDirectory() as directory:
        for row_count in (small_row_count, large_row_count):
            generate_points(row_count).to_csv(Path(directory, "p.csv"), index=False)
            peak_bytes[row_count] = measure_peak_pss(build_kbench_command(overrides), directory)
    added_bytes = peak_bytes[large_row_count] - peak_bytes[small_row_count]
    array_bytes = large_row_count * FEATURE_COUNT * np.dtype(np.float64).itemsize
    print(f"peak PSS above a tiny sweep's: {added_bytes / array_bytes:.2f}x the array")


def benchmark_interfaces(_repeat_count):
    """Each command at a usual size, and at ten times the rows."""
    commands = {
        "sweep": "dataset=file dataset.path=p.csv k=8 output_dir=out",
        "report": "report out",
        "fit, CSV": "fit p.csv k=8",
        "fit, SQLite": "fit dataset=sql dataset.url=sqlite:///p.db dataset.table=p k=8",
        "check --update": "check --update dataset=file dataset.path=p.csv k=8 backends=[numpy]",
        "check": "check",
    }
    small_row_count = 10_000
    large_row_count = 100_000
    seconds_by_row_count = {}
    for row_count in (small_row_count, large_row_count):
        points = generate_points(row_count)
        with tempfile.TemporaryDirectory() as directory:
            points.to_csv(Path(directory, "p.csv"), index=False)
            with closing(sqlite3.connect(Path(directory, "p.db"))) as connection:
                points.to_sql("p", connection, index=False)
            seconds_by_row_count[row_count] = {
                name: time_kbench(arguments, directory) for name, arguments in commands.items()
            }
    table = pd.DataFrame(seconds_by_row_count)
    table["ratio"] = table[large_row_count] / table[small_row_count]
    print(table.round(1))


BENCHMARKS = {
    "loop": benchmark_loop,
    "overhead": benchmark_overhead,
    "isolation": benchmark_isolation,
    "scaling": benchmark_scaling,
    "workers": benchmark_workers,
    "memory": benchmark_memory,
    "interfaces": benchmark_interfaces,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join([*BENCHMARKS, "share"]))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, help="the .npy file that share needs")
    parser.add_argument("--k", type=int, default=768, help="for share")
    parser.add_argument("--threads", type=int, default=1, help="for share")
    parser.add_argument("--seeds", type=int, default=2, help="for share")
    arguments = parser.parse_args()
    if arguments.data:
        BENCHMARKS["share"] = partial(
            benchmark_share,
            data_path=arguments.data,
            k=arguments.k,
            thread_count=arguments.threads,
            seed_count=arguments.seeds,
        )
    elif "share" in arguments.names:
        parser.error("share needs --data")
    time_kbench("seeds=1")  # Compiles bytecode, and fills the font and file caches.
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](arguments.repeats)
