"""Time `fast` against scikit-learn on TF-IDF vectors of real text, on one thread.

python benchmarks/sparse.py

The documents are the docstrings of the installed NumPy, SciPy, pandas, scikit-learn and Matplotlib.
"""

import argparse
import re
import time
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.cluster import kmeans_plusplus
from sklearn.feature_extraction.text import TfidfVectorizer

from kbench.contract import Fit, FitFunction, Task
from kbench.core.objectives import score_centers
from kbench.core.threads import limit_threads
from kbench.implementations import fast, sklearn_kmeans

_PACKAGES = ("numpy", "scipy", "pandas", "sklearn", "matplotlib")
_DOCSTRING_PATTERN = re.compile(r'"""(.*?)"""', re.DOTALL)
_MIN_DOCUMENT_LENGTH = 200  # characters


def build_tfidf_matrix() -> Any:
    documents = set()
    for package in _PACKAGES:
        for path in Path(import_module(package).__path__[0]).rglob("*.py"):
            docstrings = _DOCSTRING_PATTERN.findall(path.read_text(errors="replace"))
            documents.update(text for text in docstrings if len(text) >= _MIN_DOCUMENT_LENGTH)
    vectorizer = TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True)
    X = csr_array(vectorizer.fit_transform(sorted(documents)))
    X.sort_indices()
    return X[np.flatnonzero(np.diff(X.indptr))]


def time_fit(fit_function: FitFunction, X: Any, task: Task) -> tuple[Fit, float]:
    """Return the result and the CPU seconds."""
    start_time = time.process_time()
    result = fit_function(X, task)
    return result, time.process_time() - start_time


def compare_backends(X: Any, k: int, seed_count: int) -> float:
    """Print a row of the table, and return the median ratio of the times for one start."""
    rows = []
    for seed in range(seed_count):
        centers, _ = kmeans_plusplus(X, k, random_state=seed)
        # A row that shares no word with any center ties with all of them, and scikit-learn breaks
        # ties by other rounding errors. Centers of distinct lengths give both the same path.
        centers *= 1 + 1e-9 * np.arange(k)[:, None]
        peer_fit, peer_seconds = time_fit(sklearn_kmeans.fit, X, Task(k, centers.copy()))
        fast_fit, fast_seconds = time_fit(fast.fit, X, Task(k, centers.copy()))
        _, peer_inertia = score_centers(X, peer_fit.centers, "euclidean")
        _, fast_inertia = score_centers(X, fast_fit.centers, "euclidean")
        difference = abs(fast_inertia / peer_inertia - 1)
        rows.append((peer_seconds, fast_seconds, peer_seconds / fast_seconds, difference))
    peer_times, fast_times, ratios, differences = zip(*rows, strict=True)
    print(
        f"| {k} | {median(peer_times):.3f} | {median(fast_times):.3f} | {median(ratios):.1f}x "
        f"| {max(differences):.0e} |"
    )
    return float(median(ratios))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--k", type=int, nargs="+", default=[5, 20, 50, 200])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    X = build_tfidf_matrix()
    print(f"{X.shape[0]:,} x {X.shape[1]:,} with {X.nnz:,} nonzeros\n")
    print("| k | scikit-learn (s) | fast (s) | speedup | inertia difference |")
    print("|---|---|---|---|---|")
    with limit_threads(1):
        for fit_function in (sklearn_kmeans.fit, fast.fit):
            fit_function(X, Task(2, X[:2].toarray(), max_iter=2))
        ratios = [compare_backends(X, k, arguments.seeds) for k in arguments.k]
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
