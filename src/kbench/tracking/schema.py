"""Creates a SQL store's schema, and refuses one that MLflow would migrate. Runs in the child."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlalchemy import Connection


def format_sqlite_uri(file: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file)).render_as_string()


def create_sqlite_store(file: Path) -> None:
    """Build the store under a temporary name, so that a kill never leaves an incomplete one.

    MLflow's migrations take a second, so their result is cached for each version of MLflow.
    """
    from mlflow import __version__ as mlflow_version
    from platformdirs import user_cache_path

    template_path = user_cache_path("kbench") / f"empty-mlflow-{mlflow_version}.db"
    partial_path = file.with_name(f"{file.name}.partial")
    partial_path.unlink(missing_ok=True)
    try:
        shutil.copyfile(template_path, partial_path)
    except OSError:
        partial_path.unlink(missing_ok=True)
        _create_tables(partial_path)
        with suppress(OSError):  # The cache directory may be read-only.
            _save_template(partial_path, template_path)
    _replace_durably(partial_path, file)


def _save_template(source_path: Path, template_path: Path) -> None:
    template_path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=template_path.parent) as directory:
        copied_path = shutil.copyfile(source_path, Path(directory, template_path.name))
        _replace_durably(copied_path, template_path)


def _replace_durably(source_path: Path, target_path: Path) -> None:
    with source_path.open("rb") as source_file:
        os.fsync(source_file.fileno())
    source_path.replace(target_path)


def _create_tables(file: Path) -> None:
    from mlflow import MlflowClient
    from sqlalchemy import Engine, event

    connections = []

    def disable_syncs(connection: Any, _: object) -> None:
        connection.executescript("PRAGMA synchronous=OFF; PRAGMA journal_mode=MEMORY")
        connections.append(connection)

    event.listen(Engine, "connect", disable_syncs)
    try:
        MlflowClient(format_sqlite_uri(file))
    finally:
        event.remove(Engine, "connect", disable_syncs)
        for connection in connections:
            connection.close()
    # The experiment "Default" has this project's path. MLflow adds it again on opening the store.
    with closing(sqlite3.connect(file)) as database:
        database.executescript("PRAGMA secure_delete=ON; DELETE FROM experiments")


def check_schema_version(connection: "Connection") -> None:
    """Raise if MLflow would migrate the store in place: its owner's MLflow may then refuse it."""
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from sqlalchemy import inspect

    actual_version = MigrationContext.configure(connection).get_current_revision()
    migrations = ScriptDirectory(str(files("mlflow.store.db_migrations")))
    expected_version = migrations.get_current_head()
    if actual_version != expected_version and inspect(connection).has_table("experiments"):
        raise RuntimeError(
            f"The store has schema version {actual_version}, and the installed MLflow needs "
            f"{expected_version}. Install the MLflow version that created it, or back it up and "
            "run `mlflow db upgrade <database_uri>`."
        )
