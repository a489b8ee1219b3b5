"""Time `kbench.KMeans` against scikit-learn's KMeans, with the same arguments.

    python benchmarks/estimator.py                        every shape
    python benchmarks/estimator.py 0 3 --backend numpy    shapes by number (see --list)
    python benchmarks/estimator.py 5000,10,20,blobs,float32 --threads 1

A fit uses k-means++ with n_init=10. The two libraries draw different initial centers, so the last
column shows kbench's inertia divided by scikit-learn's.
"""

import argparse
import statistics
import time
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean
from sklearn import cluster, datasets
from threadpoolctl import threadpool_limits

import kbench

# n, d, k, data, dtype
SHAPES = [
    "1000,2,8,blobs,float64",
    "150,4,3,iris,float64",
    "1797,64,10,digits,float64",
    "10000,10,10,blobs,float64",
    "20000,5,40,uniform,float32",
    "100000,50,5,blobs,float64",
    "100000,2,100,blobs,float64",
    "1000000,3,16,uniform,float32",
    "200000,16,64,blobs,float32",
    "100000,32,32,uniform,float64",
    "100000,128,256,blobs,float32",
    "50000,128,256,uniform,float32",
    "20000,768,100,blobs,float32",
]


class Measurement(NamedTuple):
    fit_seconds: float
    predict_seconds: float
    inertia: float


def generate_data(shape):
    """Return X and k for a `shape` in the format of SHAPES."""
    *sizes, dataset_name, dtype = shape.split(",")
    n, d, k = map(int, sizes)
    if dataset_name == "blobs":
        cluster_std = 0.5 if d <= 4 else 2.0
        X = datasets.make_blobs(n, d, centers=k, cluster_std=cluster_std, random_state=0)[0]
    elif dataset_name == "uniform":
        X = np.random.default_rng(0).random((n, d))
    else:
        X = getattr(datasets, f"load_{dataset_name}")().data
    return np.ascontiguousarray(X, dtype=dtype), k


def measure_median_time(function, min_total_seconds):
    """Call `function(0)`, `function(1)`, ... for `min_total_seconds`; return the median time."""
    time.sleep(0.2)  # The other library's idle threads busy-wait after its last call.
    times = []
    while sum(times) < min_total_seconds:
        start_time = time.perf_counter()
        function(len(times))
        times.append(time.perf_counter() - start_time)
    return statistics.median(times)


def measure_estimator(create_estimator, X, k, only_predict):
    model = create_estimator(k, n_init=1, max_iter=2, random_state=0).fit(X)  # also the warm-up
    model.predict(X)
    predict_seconds = measure_median_time(lambda _: model.predict(X), 0.3)
    if only_predict:
        return Measurement(np.nan, predict_seconds, np.nan)
    model = create_estimator(k, n_init=10)
    fit_seconds = measure_median_time(lambda seed: model.set_params(random_state=seed).fit(X), 0.5)
    return Measurement(fit_seconds, predict_seconds, model.inertia_)


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shapes", nargs="*", help="a number, or n,d,k,blobs|uniform,dtype")
    parser.add_argument("--backend", default="fast")
    parser.add_argument("--threads", type=int, help="if omitted, each library uses its default")
    parser.add_argument("--only-predict", action="store_true")
    parser.add_argument("--list", action="store_true", help="show the numbered shapes")
    return parser.parse_args()


def main():
    options = parse_arguments()
    if options.list:
        for index, shape in enumerate(SHAPES):
            print(f"{index:2} {shape}")
        return
    shapes = [SHAPES[int(shape)] if shape.isdigit() else shape for shape in options.shapes]
    threadpool_limits(options.threads)
    create_estimator = partial(kbench.KMeans, backend=options.backend, n_jobs=options.threads)
    print(f"{'ms: sklearn, kbench, speed-up':32}{'fit':>28}{'predict':>26}{'inertia':>9}")
    fit_speedups = []
    predict_speedups = []
    for shape in shapes or SHAPES:
        X, k = generate_data(shape)
        baseline = measure_estimator(cluster.KMeans, X, k, options.only_predict)
        candidate = measure_estimator(create_estimator, X, k, options.only_predict)
        fit_speedups.append(baseline.fit_seconds / candidate.fit_seconds)
        predict_speedups.append(baseline.predict_seconds / candidate.predict_seconds)
        print(
            f"{shape:32}"
            f"{baseline.fit_seconds * 1e3:10.1f}{candidate.fit_seconds * 1e3:10.1f}"
            f"{fit_speedups[-1]:7.2f}x"
            f"{baseline.predict_seconds * 1e3:10.2f}{candidate.predict_seconds * 1e3:8.2f}"
            f"{predict_speedups[-1]:7.2f}x"
            f"{np.divide(candidate.inertia, baseline.inertia):9.3f}",
            flush=True,
        )
    print(f"{'geometric mean':32}{gmean(fit_speedups):27.2f}x{gmean(predict_speedups):25.2f}x")


if __name__ == "__main__":
    main()
