from types import SimpleNamespace

import pytest

from kbench.execution.circuit_breaker import TimeoutCircuitBreaker


def create_job(k, status="timeout", **fields):
    """Return the attributes of a `JobRecord` and a `JobSpec` that the circuit breaker reads."""
    defaults = {"backend": "a", "dataset": "blobs", "threads": 1, "init": "random", "inertia": []}
    return SimpleNamespace(k=k, status=status, tol=0, **(defaults | {"max_iter": 9} | fields))


@pytest.mark.parametrize(
    ("earlier_jobs", "expected_skipped_k_values"),
    [
        ([create_job(2)], []),
        ([create_job(2), create_job(2)], [2]),
        ([create_job(2), create_job(2, "crash")], []),
        ([create_job(2), create_job(2), create_job(2, inertia=[1.0])], []),
        ([create_job(2), create_job(2), create_job(3, "ok", inertia=[1.0])], [2]),
        ([create_job(2), create_job(2, init="maxmin")], []),
        ([create_job(2), create_job(2, threads=2)], []),
        ([create_job(2), create_job(2, max_iter=300)], []),
        ([create_job(2), create_job(2, backend="b")], []),
        ([create_job(2), create_job(3), create_job(4)], [2, 3, 4, 5]),
        ([create_job(2), create_job(3), create_job(4, dataset="iris")], []),
        ([create_job(1, "ok", inertia=[1.0]), create_job(2), create_job(3), create_job(4)], []),
    ],
)
def test_should_skip_job(earlier_jobs, expected_skipped_k_values):
    circuit_breaker = TimeoutCircuitBreaker()
    for job in earlier_jobs:
        circuit_breaker.record_job(job)
    skipped_k_values = [
        k for k in range(2, 6) if circuit_breaker.should_skip_job(create_job(k), "a")
    ]
    assert skipped_k_values == expected_skipped_k_values
