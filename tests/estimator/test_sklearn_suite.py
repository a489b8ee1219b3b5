"""Runs test_k_means.py of the installed scikit-learn, with `kbench.KMeans` in place of its own."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn

# In other versions, a test that is not listed here may fail for another reason.
PINNED_VERSION = "1.9.1"
MAX_FAILURE_COUNT = 28
# The number of failing cases of each test, and the reason.
EXPECTED_FAILURES = {
    "test_kmeans_init_auto_with_initial_centroids": (4, "the private attribute _n_init"),
    "test_n_init_auto": (1, "the private attribute _n_init"),
    "test_sample_weight_init": (2, "the private method _init_centroids"),
    "test_sample_weight_zero": (2, "the private method _init_centroids"),
    "test_wrong_params": (5, "the wording of errors"),
    "test_kmeans_warns_less_centers_than_unique_points": (1, "the wording of a warning"),
    "test_kmeans_verbose": (4, "documented: verbose prints a line for each start"),
    "test_float_precision": (3, "documented: cluster_centers_ is always float64"),
}


def pytest_collection_modifyitems(items):
    """In the child process, where this file is a plug-in, keep the cases that use KMeans."""
    items[:] = filter(uses_kmeans, items)


def pytest_pycollect_makemodule():
    """In the child process, replace the class before the test module imports it."""
    import sklearn.cluster

    import kbench

    sklearn.cluster.KMeans = kbench.KMeans


def uses_kmeans(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    classes = [value for value in parameters if inspect.isclass(value)]
    if any(value.__name__.endswith("KMeans") for value in classes):
        return any(value.__module__.startswith("kbench") for value in classes)
    return "KMeans" in item.function.__code__.co_names


@pytest.mark.slow
def test_only_expected_cases_fail():
    Path("pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", "-c", "pytest.ini", "-p", Path(__file__).stem]
    command += ["-p", "sklearn.conftest", "--noconftest", "-p", "no:cacheprovider"]
    command += ["-v", "--tb=no", "-rN", "--pyargs", "sklearn.cluster.tests.test_k_means"]
    environment = {"PYTHONPATH": str(Path(__file__).parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, timeout=600
    )
    outcomes = re.findall(r"::(test_\w+).* (PASSED|FAILED|ERROR)", result.stdout)
    failed_names = [name for name, outcome in outcomes if outcome != "PASSED"]
    assert len(outcomes) - len(failed_names) >= 70, result.stdout + result.stderr
    assert "test_kmeans_verbose" in failed_names, "The class was not replaced."
    if sklearn.__version__ == PINNED_VERSION:
        failure_counts = {name: failed_names.count(name) for name in failed_names}
        assert failure_counts == {name: count for name, (count, _) in EXPECTED_FAILURES.items()}
        assert len(outcomes) == 156
        assert len(failed_names) <= MAX_FAILURE_COUNT
    else:
        unexpected_names = [name for name in failed_names if name not in EXPECTED_FAILURES]
        assert len(unexpected_names) <= len(outcomes) // 10, unexpected_names
