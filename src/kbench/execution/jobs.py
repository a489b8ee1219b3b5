"""The input and the output of an executor."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kbench.backends.spec import BackendSpec
from kbench.contract import Array
from kbench.process.shared_memory import SharedArrayHandle

if TYPE_CHECKING:  # Backend processes import this module, and must not import pydantic.
    from kbench.initializers.base import InitializerSpec
    from kbench.metrics.loader import MetricSpec
    from kbench.storage.journal import JobRecord

# The number of backend processes that a worker keeps alive, unless one job group needs more.
MAX_BACKEND_PROCESSES = 16

# Receives the completed fraction of the calling thread's job between its fits, and 0 at its end.
ProgressCallback = Callable[[float], None]


def ignore_progress(fraction: float) -> None:
    """The default `ProgressCallback`."""


@dataclass(frozen=True)
class JobSpec:
    """The starts that all backends of a job group share, and how to run and score them.

    Attributes:
        X, y: The points and their true classes.
        X_holdout: The points that are scored but not fitted.
        n_inits: The ascending start counts at which the best start is scored.
        time_budgets: Ascending, in seconds. If there are any, they replace `n_inits`.
        distance: The objective, for which the rows of `X` and `X_holdout` are prepared.
        centers: The initial centers under ``init="given"``.
        iteration_reference_backend: Its `n_iter` is the `max_iter` of backends that ignore `tol`.
        metrics: The built-in metrics to compute besides ARI, or None for only the inertia.
        warm_up: Whether an untimed fit precedes a process's first fit for this X and k.
        measure_memory: Whether to measure peak memory.
        local_worker_count: The number of jobs that share the machine's cores, if it is known.
        initializer: What `init` names. Without it, `init` is a strategy, ``native`` or ``given``.
        plugin_metrics: The metrics that each need a process of their own.
        uses_compiled_seeding: Whether the evaluator imports Numba, if it is installed. All jobs
            of a sweep agree on it, so that their `init_time_s` are comparable.
    """

    dataset: str
    X: SharedArrayHandle
    y: SharedArrayHandle | None
    k: int
    init: str
    seed: int
    threads: int
    n_inits: tuple[int, ...]
    max_iter: int
    tol: float
    timeout: float
    centers: Array | None = None
    iteration_reference_backend: BackendSpec | None = None
    metrics: tuple[str, ...] | None = ()
    warm_up: bool = True
    measure_memory: bool = False
    local_worker_count: int | None = None
    time_budgets: tuple[float, ...] = ()
    distance: str = "euclidean"
    X_holdout: SharedArrayHandle | None = None
    initializer: "InitializerSpec | None" = None
    plugin_metrics: "tuple[MetricSpec, ...]" = ()
    uses_compiled_seeding: bool = False

    @property
    def array_handles(self) -> tuple[SharedArrayHandle | None, ...]:
        return self.X, self.y, self.X_holdout

    @property
    def evaluator_init(self) -> str:
        """`init` for the evaluator: a strategy, ``native``, or ``given`` if it gets the centers."""
        if self.initializer is None:
            return self.init
        return self.initializer.strategy or "given"


@dataclass(frozen=True)
class JobGroup:
    """The jobs of several backends on the same starts, in execution order."""

    spec: JobSpec
    backends: tuple[BackendSpec, ...]


@dataclass(frozen=True)
class JobResult:
    """A job's journal record, and the centers of its best start if any start finished."""

    record: "JobRecord"
    centers: Array | None


@dataclass(frozen=True)
class BackendProbe:
    """What a worker determines by importing a backend.

    Attributes:
        backend_hash: A hash of the backend's options, source and libraries, and the CPU model.
        ignores: The settings that the backend does not support.
        system_info: The worker's host, CPU and library versions.
        software: The versions of the backend's own interpreter and libraries, or its program.
    """

    backend_hash: str
    ignores: tuple[str, ...]
    system_info: dict[str, str]
    software: dict[str, str] = field(default_factory=dict)
