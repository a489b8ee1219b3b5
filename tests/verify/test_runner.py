"""The conformance suite passes the built-in backends, and detects each class of violation."""

from contextlib import closing
from dataclasses import replace

import pytest

from kbench.backends.spec import BackendSpec
from kbench.config.backends import find_backend
from kbench.execution.worker import Worker
from kbench.process.shared_memory import SharedArrayStore
from kbench.verify.cases import build_cases
from kbench.verify.runner import verify_backend

pytestmark = pytest.mark.slow

INVALID_BACKENDS = """
    import ctypes, time
    from dataclasses import replace
    import numpy as np
    from kbench import Fit
    from kbench.implementations import lloyd
    from kbench.core.assignment import compute_labels_and_inertia

    def return_stale_labels(X, task):
        initial_labels, _ = compute_labels_and_inertia(X, task.centers)
        return replace(lloyd.fit(X, task), labels=initial_labels)

    def add_random_noise(X, task):
        return Fit(lloyd.fit(X, task).centers + np.random.default_rng().random() * 1e-3)

    def modify_input(X, task):
        fit = lloyd.fit(X, task)
        ctypes.memset(X.ctypes.data, 0, X.nbytes)  # Native code ignores the read-only flag.
        return fit

    def use_absolute_tol(X, task):
        return lloyd.fit(X, replace(task, tol=task.tol / X.var(axis=0).mean()))

    def stop_early(X, task):
        return lloyd.fit(X, replace(task, max_iter=min(task.max_iter, 2)))

    def ignore_max_iter(X, task):
        return lloyd.fit(X, replace(task, max_iter=300))

    def ignore_weights(X, task):
        return lloyd.fit(X, replace(task, weights=None))

    def miscount_iterations(X, task):
        fit = lloyd.fit(X, task)
        return replace(fit, n_iter=fit.n_iter - 1)

    def drop_center(X, task):
        return Fit(task.centers[1:])

    def trigger_segfault(X, task):
        if len(X) == task.k == 7:
            ctypes.string_at(0)
        return lloyd.fit(X, task)

    def block_forever(X, task):
        time.sleep(600)

    def patch_reference(X, task):
        lloyd.run_iterations = lambda *arguments: 0
        return lloyd.fit(X, task)

    def run_naive_lloyd(X, task):
        centers = task.centers
        for _ in range(min(task.max_iter, 300)):
            labels = ((centers**2).sum(axis=1) - 2 * X @ centers.T).argmin(axis=1)
            centers = np.array([X[labels == label].mean(axis=0) for label in range(task.k)])
        return Fit(centers)
"""

INITIALIZATION_BACKENDS = """
    from dataclasses import replace
    import numpy as np
    from kbench import Fit, Task, Unsupported
    from kbench.implementations import lloyd
    from kbench.core.assignment import compute_labels_and_inertia

    def seed_randomly(X, task):
        return lloyd.fit(X, replace(task, centers=None))

    def require_native_init(X, task):
        if task.centers is not None:
            raise Unsupported("it accepts no initial centers")
        return lloyd.fit(X, task)

    def seed_with_restarts(X, task):
        from sklearn.cluster import KMeans
        model = KMeans(task.k, n_init=20, random_state=task.seed).fit(X)
        return Fit(np.unique(model.cluster_centers_, axis=0))

    def seed_from_first_center(X, task):
        centers = task.centers[:1]
        while len(centers) < task.k:
            distances = np.linalg.norm(X[:, None] - centers, axis=2).min(axis=1)
            centers = np.vstack([centers, X[distances.argmax()]])
        return lloyd.fit(X, replace(task, centers=centers))

    class InitIgnoringEstimator:
        def __init__(self, n_clusters, init=None):
            self.n_clusters = n_clusters

        def fit(self, X):
            self.cluster_centers_ = lloyd.fit(X, Task(self.n_clusters)).centers

    def search_by_swaps(X, task, tolerance=0):
        rng = np.random.default_rng(task.seed)
        best_centers = task.centers
        _, best_inertia = compute_labels_and_inertia(X, best_centers)
        for _ in range(1000):
            centers = best_centers.copy()
            centers[rng.integers(task.k)] = X[rng.integers(len(X))]
            centers = lloyd.fit(X, replace(task, centers=centers, max_iter=3)).centers
            _, inertia = compute_labels_and_inertia(X, centers)
            if inertia < best_inertia + tolerance:
                best_centers, best_inertia = centers, inertia
        assert best_inertia == 32  # the global optimum, from every start
        return Fit(best_centers[np.lexsort(best_centers.T)])

    def search_across_ties(X, task):
        return search_by_swaps(X, task, tolerance=1e-9)

    def return_initial_centers(X, task):
        return Fit(task.centers)
"""


@pytest.fixture(scope="module")
def backend_directory(tmp_path_factory, write_file):
    directory = tmp_path_factory.mktemp("backends")
    write_file(directory / "invalid_backends.py", INVALID_BACKENDS)
    write_file(directory / "initialization.py", INITIALIZATION_BACKENDS)
    return directory


@pytest.fixture(scope="module")
def worker(backend_directory):
    with (
        closing(SharedArrayStore()) as array_store,
        closing(Worker(array_store, 1, str(backend_directory))) as worker,
    ):
        yield worker


def collect_failures(worker, backend, timeout=300):
    """Return the reason for each failed case, by the name of the case."""
    results = list(verify_backend(worker, backend, timeout))
    assert any(result.verdict != "unsupported" for result in results)
    return {result.case.name: result.reason for result in results if result.verdict == "fail"}


@pytest.mark.parametrize("name", ["numpy", "bbox", "sklearn", "fast", "scipy", "faiss"])
def test_builtin_backends_pass(worker, name):
    assert collect_failures(worker, find_backend(name)) == {}


@pytest.mark.parametrize(
    ("function_name", "expected_reasons"),
    [
        ("return_stale_labels", {"stale labels": "not the nearest center"}),
        ("add_random_noise", {"two dimensions": "not deterministic"}),
        ("modify_input", {"two dimensions": "modified X"}),
        ("use_absolute_tol", {"tol depends on units": "inertia"}),
        ("stop_early", {"stopping early": "inertia"}),
        ("ignore_max_iter", {"stale labels": "exceeds max_iter=1"}),
        ("ignore_weights", {"a weight of zero (random)": "inertia"}),
        ("miscount_iterations", {"worked example": "n_iter=1, not 2"}),
        ("drop_center", {"worked example": "shape"}),
        ("trigger_segfault", {"k=n": "SIGSEGV"}),
        ("run_naive_lloyd", {"empty cluster": "NaN", "cancellation": ""}),
        # The second case would pass if the reference backend shared the patched process.
        ("patch_reference", {"two dimensions": "", "many rows": ""}),
    ],
)
def test_invalid_backends_fail(worker, function_name, expected_reasons):
    backend = BackendSpec(function_name, f"invalid_backends.{function_name}", lloyd=True)
    failures = collect_failures(worker, backend)
    for case_name, expected_reason in expected_reasons.items():
        assert expected_reason in failures[case_name]


@pytest.mark.parametrize(
    ("target", "ignores_centers"),
    [
        ("initialization.seed_randomly", True),
        ("initialization.seed_with_restarts", True),
        ("initialization.seed_from_first_center", True),
        ("initialization.InitIgnoringEstimator", True),
        ("initialization.search_by_swaps", False),
        ("initialization.search_across_ties", False),
        ("initialization.return_initial_centers", False),
        ("sklearn.cluster.MiniBatchKMeans", False),
    ],
)
def test_initial_centers_check(worker, monkeypatch, target, ignores_centers):
    cases = [case for case in build_cases() if case.alternative_centers]
    monkeypatch.setattr("kbench.verify.runner.build_cases", lambda: cases)
    reasons = collect_failures(worker, BackendSpec(target, target)).values()
    expected = ["ignores task.centers"] if ignores_centers else []
    assert [reason.partition(":")[0] for reason in reasons] == expected


def test_cases_skipped_after_two_timeouts(worker):
    backend = BackendSpec("block_forever", "invalid_backends.block_forever")
    reasons = collect_failures(worker, backend, timeout=0.2).values()
    is_skipped = ["not run" in reason for reason in reasons]
    assert is_skipped == [False] * 2 + [True] * (len(reasons) - 2)


def test_lloyd_flag_requires_exact_results(worker):
    assert "worked example" in collect_failures(worker, replace(find_backend("bbox"), lloyd=True))


@pytest.mark.parametrize(
    ("arguments", "status", "expected_output"),
    [
        (["backends=[invalid_backends.ignore_weights]"], 0, "add --lloyd"),
        (
            ["backends=[numpy,invalid_backends.ignore_weights]", "--lloyd"],
            1,
            "input: float64 [0, 4, 100]",
        ),
        (
            ["backends=[initialization.seed_randomly]"],
            1,
            "FAIL initial centers: ignores task.centers",
        ),
        (["backends=[sklearn.cluster.BisectingKMeans]"], 0, "(native)"),
        (
            ["backends=[initialization.require_native_init]", "--lloyd"],
            1,
            "Lloyd's results cannot be verified",
        ),
    ],
)
def test_verify_command(run_cli, backend_directory, arguments, status, expected_output):
    result = run_cli("verify", *arguments, status=status, cwd=backend_directory)
    assert expected_output in result.stdout
