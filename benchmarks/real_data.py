"""Time `fast` against the fastest of scikit-learn, Intel's extension and faiss on real data.

    python benchmarks/real_data.py --data-directory DIRECTORY     both sets of cases
    python benchmarks/real_data.py held-out --threads 1           one set
    python benchmarks/real_data.py letter flower-pixels           cases by name

Every backend runs Lloyd's algorithm on the same float32 rows from the same centers, in a process
of its own, until no label changes. Rounding can lead a peer along a longer path, so a peer is
stopped at the iteration count of `fast`. A time is the median of the fits that start within
MIN_TOTAL_SECONDS. The exit status is 1 unless `fast` gives the labels and the iteration count of
`numpy`, the float64 reference. real_datasets.py names the sources of the data.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import real_datasets as loaders
from markdown_tables import print_header, print_row
from sklearn.cluster import kmeans_plusplus
from threadpoolctl import threadpool_info

from kbench import Task
from kbench.core.assignment import compute_labels_and_inertia
from kbench.core.threads import limit_threads
from kbench.implementations import lloyd
from kbench.utils.system_info import count_usable_cores, describe_blas, get_cpu_model

# By set and name: k, the loader and its arguments. No held-out dataset was used to tune `fast`.
CASES = {
    "tuned": {
        "tokens-256": (1024, loaders.load_token_embeddings, 256),
        "tokens-128": (768, loaders.load_token_embeddings, 128),
        "tokens-64": (100, loaders.load_token_embeddings, 64),
        "fashion-10": (10, loaders.load_fashion_mnist),
        "fashion-100": (100, loaders.load_fashion_mnist),
        "china-pixels": (64, loaders.load_photo_patches, "china.jpg", 1),
        "china-patches": (256, loaders.load_photo_patches, "china.jpg", 4),
        "penbased": (50, loaders.load_keel_table, "penbased"),
        "optdigits": (40, loaders.load_keel_table, "optdigits"),
        "magic": (20, loaders.load_keel_table, "magic"),
    },
    "held-out": {
        "mnist-10": (10, loaders.load_mnist),
        "mnist-100": (100, loaders.load_mnist),
        "letter": (26, loaders.load_keel_table, "letter"),
        "satimage": (6, loaders.load_keel_table, "satimage"),
        "flower-pixels": (64, loaders.load_photo_patches, "flower.jpg", 1),
        "flower-patches": (256, loaders.load_photo_patches, "flower.jpg", 4),
    },
}
PEERS = ["sklearn", "sklearnex", "faiss"]
MAX_ITER = 300
MIN_TOTAL_SECONDS = 0.3
SEEDING_SAMPLE_SIZE = 4096
# OpenBLAS's x86 kernels by instruction set, best first. The first name of each is always present.
OPENBLAS_KERNELS = [("SkylakeX", "Cooperlake", "SapphireRapids"), ("Haswell", "Zen")]


class Measurement(NamedTuple):
    seconds: float
    n_iter: int
    centers: np.ndarray
    labels: np.ndarray | None


def load_fit_function(backend):
    module_name = "fast" if backend == "fast" else f"{backend}_kmeans"
    return import_module(f"kbench.implementations.{module_name}").fit


def list_blas_kernels(backend):
    """Import `backend`, and return the kernel of each OpenBLAS in this process."""
    load_fit_function(backend)
    return {pool["architecture"] for pool in threadpool_info() if "openblas" in pool["prefix"]}


def measure_fit(backend, X, centers, max_iter, thread_count):
    fit = load_fit_function(backend)
    times = []
    with limit_threads(thread_count):
        fit(X[: 2 * len(centers)], Task(len(centers), centers.copy(), max_iter=2))  # the warm-up
        while sum(times) < MIN_TOTAL_SECONDS:
            task = Task(len(centers), centers.copy(), max_iter=max_iter, tol=0)
            start_time = time.perf_counter()
            result = fit(X, task)
            times.append(time.perf_counter() - start_time)
    return Measurement(statistics.median(times), result.n_iter, result.centers, result.labels)


def start_process(backend, environment):
    """Return a process that has imported `backend`, and the kernels of its OpenBLAS libraries."""
    original_environment = os.environ.copy()
    os.environ.update(environment)
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    kernels = process.submit(list_blas_kernels, backend).result()
    os.environ.clear()
    os.environ.update(original_environment)
    return process, kernels


def start_process_with_best_kernel(backend):
    """Start a process, and restart it if an OpenBLAS chose a lower kernel than another one did.

    An old OpenBLAS, such as that of faiss, falls back to SSE on a CPU that it does not know.
    """
    process, kernels = start_process(backend, {})
    best_kernels = next((names for names in OPENBLAS_KERNELS if kernels & set(names)), None)
    if best_kernels and kernels - set(best_kernels):
        process.shutdown()
        process, _ = start_process(backend, {"OPENBLAS_CORETYPE": best_kernels[0]})
    return process


def measure_case(processes, X, k, thread_count):
    """Return the measurements, the largest difference in inertia, and whether `fast` is exact."""
    sample = np.random.default_rng(0).permutation(len(X))[:SEEDING_SAMPLE_SIZE]
    measurements = {}
    with limit_threads(1):  # Idle BLAS threads of this process would busy-wait beside a fit.
        centers = kmeans_plusplus(X[sample], k, random_state=0)[0]
        for backend, process in processes.items():
            max_iter = measurements["fast"].n_iter if measurements else MAX_ITER
            time.sleep(0.1)  # So do those of the previous backend.
            future = process.submit(measure_fit, backend, X, centers, max_iter, thread_count)
            measurements[backend] = future.result()
        inertias = [compute_labels_and_inertia(X, m.centers)[1] for m in measurements.values()]
        reference = lloyd.fit(X, Task(k, centers, max_iter=MAX_ITER, tol=0))
    fast = measurements["fast"]
    is_exact = fast.n_iter == reference.n_iter and np.array_equal(fast.labels, reference.labels)
    return measurements, max(abs(inertia / inertias[0] - 1) for inertia in inertias), is_exact


def run_cases(set_name, cases, processes, options):
    """Print the table of one set of cases, and return those where `fast` differs from `numpy`."""
    headers = [f"Case ({set_name})", "n x d", "k", "Iterations"]
    headers += [f"{backend} (ms)" for backend in processes] + ["Speed-up", "Inertia difference"]
    print_header(*headers)
    speedups = []
    inexact_names = []
    for name, (k, load_rows, *arguments) in cases.items():
        X = np.ascontiguousarray(load_rows(options.data_directory, *arguments), np.float32)
        measurements, difference, is_exact = measure_case(processes, X, k, options.threads)
        times = [measurement.seconds for measurement in measurements.values()]
        speedups.append(min(times[1:]) / times[0])
        if not is_exact:
            inexact_names.append(name)
        cells = [name, f"{len(X):,} x {X.shape[1]}", k, measurements["fast"].n_iter]
        cells += [f"{seconds * 1e3:,.1f}" for seconds in times]
        print_row(*cells, f"{speedups[-1]:.1f}x", f"{difference:.3%}")
    mean_speedup = statistics.geometric_mean(speedups)
    print(f"\nGeometric mean {mean_speedup:.1f}x, worst {min(speedups):.1f}x.")
    return inexact_names


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=list(CASES), help="sets or cases")
    parser.add_argument("--data-directory", action="append", default=[])
    parser.add_argument("--threads", type=int, default=count_usable_cores())
    options = parser.parse_args()
    known_names = [*CASES, *(name for cases in CASES.values() for name in cases)]
    if not set(options.names) <= set(known_names):
        parser.error(f"names must be among {', '.join(known_names)}")
    return options


def main():
    options = parse_arguments()
    print(f"{get_cpu_model()}, threads={options.threads}\n")
    processes = {}
    for backend in ["fast", *filter(find_spec, PEERS)]:
        processes[backend] = start_process_with_best_kernel(backend)
        if backend in PEERS:
            print(f"- {backend}: {processes[backend].submit(describe_blas).result()}")
    inexact_names = []
    for set_name, cases in CASES.items():
        selected_cases = {
            name: case for name, case in cases.items() if {name, set_name} & set(options.names)
        }
        if selected_cases:
            inexact_names += run_cases(set_name, selected_cases, processes, options)
    if inexact_names:
        sys.exit(f"fast differs from numpy on {', '.join(inexact_names)}.")


if __name__ == "__main__":
    main()
