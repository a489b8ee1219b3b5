"""`kbench check --against` on backends whose slowdown a median or a cache would hide."""

import re

import pytest

pytestmark = pytest.mark.slow

BACKEND_TEMPLATE = """
    import hashlib
    import itertools
    import pathlib
    import time

    import kbench

    CACHE_DIRECTORY = pathlib.Path({cache_directory!r})
    call_numbers = itertools.count(1)


    def is_cached(*keys):
        paths = [CACHE_DIRECTORY / hashlib.sha256(key).hexdigest() for key in keys]
        has_entry = any(path.exists() for path in paths)
        for path in paths:
            path.touch()
        return has_entry


    def fit(X, task):
        {statement}
        return kbench.Fit(task.centers, 1)
"""
ARGUMENTS = ["backends=[mykm.fit]", "dataset=iris", "seeds=1", "--against", "HEAD"]
# True in the fits that are not timed.
IS_UNROTATED = "X[0].tolist() == [5.1, 3.5, 1.4, 0.2]"
# The last key repeats unless the seed is new. Both revisions get the same seed.
CACHE_KEYS = "X.tobytes(), task.centers.tobytes(), f'{__file__} {task.seed}'.encode()"


@pytest.fixture
def change_backend(write_file, commit_all, tmp_path_factory):
    def change_backend(base_statement, candidate_statement):
        cache_directory = str(tmp_path_factory.mktemp("cache"))
        source = BACKEND_TEMPLATE.format(cache_directory=cache_directory, statement=base_statement)
        write_file("mykm.py", source)
        commit_all()
        source = BACKEND_TEMPLATE.format(
            cache_directory=cache_directory, statement=candidate_statement
        )
        write_file("mykm.py", source)

    return change_backend


@pytest.mark.parametrize(
    "statement",
    [
        "time.sleep(0.001 if next(call_numbers) % 4 else 0.03)",
        "time.sleep(0.001 if next(call_numbers) % 50 else 0.4)",
        f"time.sleep(0 if is_cached({CACHE_KEYS}) else 0.008)",
    ],
    ids=["every 4th call stalls", "every 50th call stalls", "memoizes"],
)
@pytest.mark.usefixtures("early_interim_analysis")
def test_hidden_slowdown_fails(change_backend, run_check, statement):
    change_backend("time.sleep(0.001)", statement)
    assert "SLOWER" in run_check(*ARGUMENTS, "--budget", "600", status=1)


def test_no_hit_in_shared_disk_cache(change_backend, run_check):
    statement = f"assert {IS_UNROTATED} or not is_cached({CACHE_KEYS}), 'cache hit'"
    change_backend(statement, statement)
    output = run_check(*ARGUMENTS, "--budget", "0.01", status=3)
    assert "too noisy" in output
    assert "cache hit" not in output


def test_problems_failing_at_ref_are_skipped(change_backend, run_check):
    change_backend("assert task.seed % 4", "pass")
    output = run_check(*ARGUMENTS, "--budget", "0.01", status=3)
    assert "too noisy" in output
    assert "fewer than 50 calls in each process" in output


def test_failure_on_new_problem_is_regression(change_backend, run_check):
    change_backend("pass", f"assert {IS_UNROTATED}, 'unseen'")
    assert re.search(r"FAILED .* unseen", run_check(*ARGUMENTS, "--budget", "600", status=1))
