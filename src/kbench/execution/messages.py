"""The messages between a worker and its child processes. `jobs` has the larger descriptions.

A backend's process receives a `FitRequest`, and replies with a `TimedFit` or, after a failure,
with a `JobCompleted`. The evaluator process replies with `InitializedStart` and `StartScore`.
"""

from dataclasses import dataclass

from kbench.contract import Task
from kbench.process.shared_memory import SharedArrayHandle


@dataclass(frozen=True)
class FitRequest:
    """One call of a backend.

    Attributes:
        wait_for_idle_threads: Whether the call is delayed until the process uses no CPU time.
    """

    backend_name: str
    X: SharedArrayHandle
    task: Task
    wait_for_idle_threads: bool


@dataclass(frozen=True)
class JobCompleted:
    """The final status of a job, and the error message of a failed one."""

    status: str
    error: str = ""


@dataclass(frozen=True)
class InitializedStart:
    """The task of one start, and the time that selecting its initial centers took."""

    task: Task
    init_time_s: float


@dataclass(frozen=True)
class StartScore:
    """The reference evaluator's result for one start.

    Attributes:
        is_best: Whether `inertia` is lower than that of all earlier starts of the job.
        scores: The metrics of the best start so far, if a trial ends with this start and they
            have not been reported yet.
    """

    inertia: float
    is_best: bool
    scores: dict[str, float | None] | None
