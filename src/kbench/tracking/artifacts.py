"""Keeps a SQL store's artifact URIs valid when the project directory is moved or copied.

MLflow stores absolute URIs, and has no API that changes them, so this module uses SQL.
"""

import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from kbench.tracking.ownership import RELOCATED_TAG
from kbench.tracking.tracking_uri import PROXIED_ROOT, TrackingStore

if TYPE_CHECKING:
    from sqlalchemy import Connection

# Without this tag the dashboard shows an experiment's pages for generative models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


def relocate_artifacts(connection: "Connection", store: TrackingStore) -> None:
    """Point the experiments that kbench created, and their runs, at `store.artifact_root`."""
    from sqlalchemy import Integer, column, delete, insert, select, table, update

    experiment_id = column("experiment_id", Integer)
    experiments = table("experiments", experiment_id, column("artifact_location"))
    experiment_tags = table("experiment_tags", column("experiment_id"), column("key"))
    runs = table("runs", column("experiment_id"), column("run_uuid"), column("artifact_uri"))
    tags = table("tags", column("run_uuid"), column("key"), column("value"))
    root = str(store.artifact_root)
    tagged_ids = select(experiment_tags.c.experiment_id).where(
        experiment_tags.c.key.in_(EXPERIMENT_TAGS)
    )

    stale_experiments = select(experiment_id).where(
        experiment_id.in_(tagged_ids),
        experiments.c.artifact_location.like("file:%/mlartifacts"),
        experiments.c.artifact_location != root,
    )
    stale_ids = connection.scalars(stale_experiments).all()
    if stale_ids:
        statement = update(experiments).where(experiment_id.in_(stale_ids))
        connection.execute(statement.values(artifact_location=root))

    stale_runs = select(runs.c.run_uuid, runs.c.artifact_uri).where(
        runs.c.experiment_id.in_(tagged_ids),
        runs.c.artifact_uri.like("file:%/mlartifacts/%"),
        ~runs.c.artifact_uri.startswith(f"{root}/", autoescape=True),
    )
    for run_id, old_uri in connection.execute(stale_runs).all():
        if not _should_relocate(store, run_id, old_uri):
            continue
        new_uri = f"{root.rstrip('/')}/{run_id}/artifacts"
        statement = update(runs).where(runs.c.run_uuid == run_id)
        connection.execute(statement.values(artifact_uri=new_uri))
        if root != PROXIED_ROOT:
            is_relocated_tag = (tags.c.run_uuid == run_id, tags.c.key == RELOCATED_TAG)
            connection.execute(delete(tags).where(*is_relocated_tag))
            row = {"run_uuid": run_id, "key": RELOCATED_TAG, "value": "true"}
            connection.execute(insert(tags).values(row))


def _should_relocate(store: TrackingStore, run_id: str, old_uri: str) -> bool:
    """Return whether the run's files are in the current directory rather than at `old_uri`."""
    if not old_uri.endswith(f"/mlartifacts/{run_id}/artifacts"):
        return False
    old_path = Path(unquote(re.sub(r"^file:(//)?", "", old_uri)))
    old_path_exists = old_path.exists()
    new_path_exists = (store.artifact_directory / run_id).exists()
    if store.file:
        return new_path_exists or not old_path_exists
    # In a shared store, a path that is missing here may be valid on its owner's machine.
    return new_path_exists and not old_path_exists
