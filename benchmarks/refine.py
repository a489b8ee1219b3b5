"""Measure `refine` against breathing k-means, HG-means and known optima, on one thread.

    python benchmarks/refine.py DIRECTORY...                  all four tables
    python benchmarks/refine.py DIRECTORY... --tables iris    one of them

The directories must hold sipu/NAME.data.gz and sipu/NAME.labels0.gz (Gagolewski's
clustering-data-v1), tsplib/NAME.txt (two coordinates a line), and the packages that
real_datasets.py names. A time is the CPU time of one start, including its k-means++ seeding.
"""

import argparse
import time
from functools import cache
from statistics import geometric_mean

import numpy as np
import real_datasets as loaders
from bkmeans import BKMeans
from markdown_tables import print_header, print_row
from sklearn import datasets

from kbench import Task
from kbench.core.assignment import compute_labels_and_inertia
from kbench.core.threads import limit_threads
from kbench.implementations import refine
from kbench.initializers.builtin import select_initial_indices
from kbench.metrics.builtin import compute_centroid_index

SIPU_NAMES = ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "birch1", "birch2"]
# No held-out dataset was used to tune `refine`.
TUNED_CASES = [
    ("iris", 8),
    ("s4", 15),
    ("a3", 50),
    ("u1060", 25),
    ("pcb3038", 100),
    ("digits", 50),
    ("penbased", 30),
    ("china-pixels", 64),
    ("tokens", 50),
    ("a2", 35),
    ("wine", 10),
    ("segment", 20),
    ("satimage", 20),
    ("letter", 26),
    ("texture", 40),
    ("flower-patches", 100),
    ("mnist", 20),
]
HELD_OUT_CASES = [
    ("birch1", 100),
    ("birch2", 100),
    ("magic", 30),
    ("phoneme", 15),
    ("spambase", 20),
    ("vehicle", 12),
    ("ring", 10),
    ("marketing", 25),
    ("fashion", 40),
]
# The inertia from one run of HG-means (Gribel and Vidal, 2019), by dataset and k.
HG_MEANS_INERTIAS = {
    "digits": {50: 703676},
    "u1060": {10: 1.754840e9, 25: 6.06605e8, 50: 2.55696e8, 100: 9.7473e7},
    "pcb3038": {10: 5.60251e8, 25: 2.14464e8, 50: 9.8382e7, 100: 4.7964e7},
}
IRIS_OPTIMA = [152.348, 78.851, 57.228, 46.446, 39.040, 34.298, 29.989, 27.786, 25.834]
IRIS_BUDGET_SECONDS = 0.1
SEED_COUNT = 20  # One run varies by up to 1%, so fewer seeds cannot resolve a gap of 0.2%.
SIPU_SEED_COUNT = 100
LARGE_ROW_COUNT = 50_000  # A larger dataset gets fewer seeds.


@cache
def load_dataset(directories, name):
    if name in SIPU_NAMES:
        X = np.loadtxt(loaders.find_file(directories, f"sipu/{name}.data.gz"))
    elif name in ("u1060", "pcb3038"):
        X = np.loadtxt(loaders.find_file(directories, f"tsplib/{name}.txt"))
    elif name in ("iris", "digits", "wine"):
        X = getattr(datasets, f"load_{name}")().data
    elif name == "china-pixels":
        X = loaders.load_photo_patches(directories, "china.jpg", 1)[::14]
    elif name == "flower-patches":
        X = loaders.load_photo_patches(directories, "flower.jpg", 4)[::6]
    elif name == "tokens":
        X = loaders.load_token_embeddings(directories, 64)[::8]
    elif name == "mnist":
        X = loaders.load_mnist(directories)[::3]
    elif name == "fashion":
        X = loaders.load_fashion_mnist(directories)[::4]
    else:
        X = loaders.load_keel_table(directories, name)
    return np.ascontiguousarray(X, np.float64)


def run_refine(X, k, seed, init="k-means++", time_budget=None):
    """Return the centers, the CPU seconds and the wall-clock seconds of one start."""
    start_cpu_time = time.process_time()
    start_time = time.perf_counter()
    centers = X[select_initial_indices(X, k, init, seed, [0])[0]]
    if time_budget is not None:
        time_budget -= time.perf_counter() - start_time
    centers = refine.fit(X, Task(k, centers, seed, time_budget=time_budget)).centers
    return centers, time.process_time() - start_cpu_time, time.perf_counter() - start_time


def count_seeds(X, full_count):
    return full_count // 5 if len(X) > LARGE_ROW_COUNT else full_count


def compute_inertia(X, centers):
    return compute_labels_and_inertia(X, centers)[1]


@cache
def compare_with_bkmeans(directories, name, k):
    """Return the mean inertia and CPU seconds of bkmeans, then those of `refine`."""
    X = load_dataset(directories, name)
    measurements = []
    for seed in range(count_seeds(X, SEED_COUNT)):
        start_time = time.process_time()
        peer_centers = BKMeans(n_clusters=k, random_state=seed).fit(X).cluster_centers_
        peer_seconds = time.process_time() - start_time
        centers, seconds, _ = run_refine(X, k, seed)
        peer_inertia = compute_inertia(X, peer_centers)
        measurements.append((peer_inertia, peer_seconds, compute_inertia(X, centers), seconds))
    return np.mean(measurements, axis=0)


def print_default_table(directories):
    print_header("Data", "n x d", "k", "Inertia against bkmeans", "bkmeans", "refine", "Speedup")
    gaps = []
    speedups = []
    for name, k in TUNED_CASES + HELD_OUT_CASES:
        peer_inertia, peer_seconds, inertia, seconds = compare_with_bkmeans(directories, name, k)
        gaps.append(inertia / peer_inertia - 1)
        speedups.append(peer_seconds / seconds)
        label = f"{name} (held out)" if (name, k) in HELD_OUT_CASES else name
        shape = "{:,} x {}".format(*load_dataset(directories, name).shape)
        times = f"{peer_seconds:.3f} s", f"{seconds:.4f} s"
        print_row(label, shape, k, f"{gaps[-1]:+.2%}", *times, f"{speedups[-1]:.1f}x")
    print_row("Mean", "", "", f"{np.mean(gaps):+.2%}", "", "", f"{geometric_mean(speedups):.1f}x")


def print_budget_table(directories):
    print_header("Data", "k", "Budget: 3x bkmeans", "Inertia against HG-means", "Most budget used")
    for name, references in HG_MEANS_INERTIAS.items():
        X = load_dataset(directories, name)
        for k, reference_inertia in references.items():
            budget = 3 * compare_with_bkmeans(directories, name, k)[1]
            runs = [run_refine(X, k, seed, time_budget=budget) for seed in range(SEED_COUNT)]
            gap = np.mean([compute_inertia(X, run[0]) for run in runs]) / reference_inertia - 1
            used_fraction = max(run[2] for run in runs) / budget
            print_row(name, k, f"{budget:.2f} s", f"{gap:+.3%}", f"{used_fraction:.0%}")


def print_sipu_table(directories):
    print_header("Data", "k", "Centroid index 0, from k-means++", "From random rows")
    for name in SIPU_NAMES:
        X = load_dataset(directories, name)
        y = np.loadtxt(loaders.find_file(directories, f"sipu/{name}.labels0.gz"))
        true_centers = np.array([X[y == label].mean(axis=0) for label in np.unique(y)])
        seed_count = count_seeds(X, SIPU_SEED_COUNT)
        cells = []
        for init in ("k-means++", "random"):
            runs = (run_refine(X, len(true_centers), seed, init) for seed in range(seed_count))
            success_count = sum(compute_centroid_index(run[0], true_centers) == 0 for run in runs)
            cells.append(f"{success_count} of {seed_count}")
        print_row(name, len(true_centers), *cells)


def print_iris_table(directories):
    print_header("k", "Optimum of iris", f"Reached within {IRIS_BUDGET_SECONDS} s")
    X = load_dataset(directories, "iris")
    for k, optimum in enumerate(IRIS_OPTIMA, start=2):
        runs = [run_refine(X, k, s, time_budget=IRIS_BUDGET_SECONDS) for s in range(SEED_COUNT)]
        success_count = sum(compute_inertia(X, run[0]) < optimum + 1e-3 for run in runs)
        print_row(k, optimum, f"{success_count} of {SEED_COUNT}")


TABLES = {
    "default": print_default_table,
    "budget": print_budget_table,
    "sipu": print_sipu_table,
    "iris": print_iris_table,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directories", nargs="+")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    directories = tuple(arguments.directories)
    with limit_threads(1):
        X = load_dataset(directories, "digits")
        run_refine(X, 50, seed=0)  # Imports and compilation are not timed.
        BKMeans(n_clusters=3).fit(X)
        for table in arguments.tables:
            TABLES[table](directories)


if __name__ == "__main__":
    main()
