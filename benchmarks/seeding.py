"""Time greedy k-means++, and a whole `KMeans.fit`, against scikit-learn's.

Run `python benchmarks/seeding.py [POINTS.npy]`. Without a file, it generates unit vectors.
"""

import argparse
import time
from collections.abc import Callable

import numpy as np
import sklearn.cluster
from threadpoolctl import threadpool_limits

import kbench
from kbench.contract import Array
from kbench.initializers.builtin import select_initial_indices


def generate_points(row_count: int) -> Array:
    """Return float32 unit vectors in overlapping clusters, with a decaying spectrum."""
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(300, 128))
    X = topics[rng.integers(len(topics), size=row_count)] + rng.normal(size=(row_count, 128))
    X /= np.arange(1, 129) ** 0.25
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32)


def compare_times(
    label: str,
    functions: tuple[Callable[[], object], Callable[[], object]],
    arguments: argparse.Namespace,
) -> None:
    """Print the shortest times of kbench's and scikit-learn's function, which take turns."""
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    seconds = np.empty((arguments.repeats, len(functions)))
    for repeat_index, function_index in np.ndindex(seconds.shape):
        start_time = clock()
        functions[function_index]()
        seconds[repeat_index, function_index] = clock() - start_time
    kbench_seconds, sklearn_seconds = seconds.min(axis=0)
    ratio = sklearn_seconds / kbench_seconds
    print(f"| {label} | {kbench_seconds:.3f} | {sklearn_seconds:.3f} | {ratio:.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", help="a .npy file of points")
    parser.add_argument("--rows", type=int, default=20_000, help="the most rows to use")
    parser.add_argument("--k", type=int, default=768)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()
    if arguments.path:
        X = np.array(np.load(arguments.path, mmap_mode="r")[: arguments.rows])
    else:
        X = generate_points(arguments.rows)
    k = arguments.k
    seedings = (
        lambda: select_initial_indices(X, k, "k-means++", 0, [0]),
        lambda: sklearn.cluster.kmeans_plusplus(X, k, random_state=0),
    )
    fits = (
        lambda: kbench.KMeans(k, n_init=1, random_state=0, backend="fast").fit(X),
        lambda: sklearn.cluster.KMeans(k, n_init=1, random_state=0).fit(X),
    )
    kbench.KMeans(k, n_init=1, backend="fast").fit(X[: 4 * k])  # compiles
    print(f"{X.shape[0]:,} x {X.shape[1]} {X.dtype}, k={k}\n")
    print("| Work | kbench (s) | scikit-learn (s) | Ratio |\n|---|---|---|---|")
    for thread_count in arguments.threads:
        with threadpool_limits(thread_count):
            compare_times(f"k-means++, threads={thread_count}", seedings, arguments)
    with threadpool_limits(max(arguments.threads)):
        compare_times(f"KMeans.fit, threads={max(arguments.threads)}", fits, arguments)


if __name__ == "__main__":
    main()
