"""The functions that `DaskExecutor` submits. They run on a Dask worker.

A `_dependency` parameter takes the future of an earlier task, so that Dask runs that task first.
"""

from distributed import get_worker

from kbench.contract import Array
from kbench.execution.dask_session import BackendBundle, RemoteSession
from kbench.execution.jobs import BackendProbe, JobGroup, JobResult

_sessions: dict[str, RemoteSession] = {}


def open_session(session_id: str, bundle: BackendBundle) -> dict[str, BackendProbe]:
    """Open a session that lasts as long as this task's future. Its key must be `session_id`."""
    tasks = get_worker().state.tasks

    def is_active() -> bool:
        # Dask releases this task when the client drops its future or disconnects.
        task = tasks.get(session_id)
        if task is not None and task.state in ("executing", "memory"):
            return True
        _sessions.pop(session_id, None)
        return False

    session = RemoteSession(bundle, is_active)
    _sessions[session_id] = session
    return session.probe_backends()


def add_dataset(
    session_id: str, name: str, arrays: tuple[Array | None, ...], _dependency: object
) -> None:
    _sessions[session_id].add_dataset(name, arrays)


def run_job_group(session_id: str, job_group: JobGroup, _dependency: object) -> list[JobResult]:
    return _sessions[session_id].run_job_group(job_group)
