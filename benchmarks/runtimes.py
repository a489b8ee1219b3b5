"""Compare the times that `python:` and `command:` backends report with those of direct calls.

    python benchmarks/runtimes.py [--pairs 15] [--python PATH]

Each pair solves one problem through kbench and directly, in alternating order. The ratio is the
median over the pairs. The C example needs `cc`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from kbench import Task
from kbench.backends.spec import BackendSpec
from kbench.execution.backend_calls import preload_array, run_fit
from kbench.execution.messages import FitRequest
from kbench.execution.worker import Worker
from kbench.implementations import sklearn_kmeans
from kbench.process.shared_memory import SharedArrayHandle, SharedArrayStore

C_SOURCE = Path(__file__).resolve().parent.parent / "examples/c/lloyd.c"
SIZES = {"small": (1_000, 8, 8), "large": (100_000, 16, 32)}  # rows, features, k
MAX_ITER = 10

TimeFunction = Callable[[Task], float]


def time_backend(worker: Worker, backend: BackendSpec, X: SharedArrayHandle, task: Task) -> float:
    """Return the time that a sweep would record for `task`."""
    with worker.acquire_process(backend) as process:
        process.call(preload_array, X)
        return process.call(run_fit, FitRequest(backend.name, X, task, False)).seconds


def time_function(X: np.ndarray, task: Task) -> float:
    start_time = time.perf_counter()
    sklearn_kmeans.fit(X, task)
    return time.perf_counter() - start_time


def time_program(directory: Path, task: Task) -> float:
    np.savetxt(directory / "centers.csv", task.centers, delimiter=",")
    command = ["./lloyd", "data.csv", "centers.csv", "output.csv", str(task.max_iter), "0"]
    return json.loads(subprocess.check_output(command, cwd=directory))["time_s"]


def compare_routes(routed: TimeFunction, direct: TimeFunction, tasks: list[Task]) -> str:
    """Return the median direct time and the median ratio. The first task warms up both."""
    times = {routed: [], direct: []}
    for index, task in enumerate(tasks):
        for function in (routed, direct) if index % 2 else (direct, routed):
            times[function].append(function(task))
    ratios = np.divide(times[routed], times[direct])[1:]
    direct_milliseconds = 1000 * statistics.median(times[direct][1:])
    return f"direct {direct_milliseconds:8.2f} ms, kbench / direct {np.median(ratios):.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pairs", type=int, default=15, help="for the large input; 10x for small")
    parser.add_argument("--python", default=sys.executable, help="with the same scikit-learn")
    arguments = parser.parse_args()
    function_backend = BackendSpec(
        "python", "kbench.implementations.sklearn_kmeans.fit", python=arguments.python
    )
    command = ("./lloyd", "{data}", "{centers}", "{output}", "{max_iter}", "{tol}")
    program_backend = BackendSpec("command", "./lloyd", command=command)
    generator = np.random.default_rng(0)
    with (
        tempfile.TemporaryDirectory() as directory_name,
        closing(SharedArrayStore()) as store,
        closing(Worker(store, 1, directory_name)) as worker,
        threadpool_limits(1),
    ):
        directory = Path(directory_name)
        subprocess.run(["cc", "-O2", "-o", directory / "lloyd", C_SOURCE], check=True)
        for size_name, (row_count, feature_count, k) in SIZES.items():
            X = generator.normal(size=(row_count, feature_count))
            X.flags.writeable = False
            handle = store.share(X)
            np.savetxt(directory / "data.csv", X, fmt="%.17g", delimiter=",")
            pair_count = arguments.pairs * (10 if size_name == "small" else 1)
            tasks = [
                Task(k, generator.choice(X, k, replace=False), max_iter=MAX_ITER, tol=0)
                for _ in range(pair_count + 1)
            ]
            for backend, direct in (
                (function_backend, partial(time_function, X)),
                (program_backend, partial(time_program, directory)),
            ):
                routed = partial(time_backend, worker, backend, handle)
                print(f"{backend.name:8}{size_name:6}{compare_routes(routed, direct, tasks)}")


if __name__ == "__main__":
    main()
