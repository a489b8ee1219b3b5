"""The two revisions of a speed check: the base is the git ref, the candidate the working tree."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from kbench.backends.spec import BackendSpec
from kbench.config.backends import select_backends
from kbench.config.hydra_adapter import compose_experiment, parse_override, resolve_interpolations
from kbench.config.schema import Config
from kbench.config.search_path import ConfigSearchPath
from kbench.errors import InputError
from kbench.execution.worker import Worker
from kbench.gate.speed.git_checkout import Checkout
from kbench.gate.speed.import_hooks import SetupStep, redirect_imports, run_setup_steps
from kbench.process.shared_memory import SharedArrayStore

BASE = 0
CANDIDATE = 1


@dataclass(frozen=True)
class Revision:
    """One version of the code.

    Attributes:
        backends: The backends by name, as this revision's config files define them.
        setup_steps: Picklable functions that each process calls before it imports its backend.
        config_errors: The error message for each backend that the config files do not define.
    """

    array_store: SharedArrayStore
    backends: Mapping[str, BackendSpec]
    setup_steps: tuple[SetupStep, ...] = ()
    config_errors: Mapping[str, str] = field(default_factory=dict)

    def add_setup_step(self, step: SetupStep) -> "Revision":
        """Return a copy whose processes also call `step`."""
        return replace(self, setup_steps=(*self.setup_steps, step))

    def create_worker(self, thread_count: int) -> Worker:
        setup = partial(run_setup_steps, self.setup_steps)
        return Worker(self.array_store, thread_count, setup=setup)


def load_base_revision(
    checkout: Checkout, config: Config, config_dir: str | None, array_store: SharedArrayStore
) -> Revision:
    """Return the revision of `checkout`, with its definitions of the backends of `config`."""
    search_path = ConfigSearchPath.from_config_dir(config_dir)
    revision = Revision(array_store, {}, (partial(redirect_imports, checkout),))
    backend_names = [backend.name for backend in config.backends]
    config_directory = checkout.map_to_copy(search_path.user_directory)
    default_options = _read_backend_options(search_path, config.experiment)
    overrides = _filter_overrides(config.arguments, "backend.")
    # This runs in a worker, because the built-in files also come from the ref if kbench checks
    # its own repository.
    with closing(revision.create_worker(1)) as worker, worker.acquire_process() as process:
        backends, config_errors = process.call(
            _read_backends,
            backend_names,
            config_directory,
            config.experiment,
            default_options,
            overrides,
        )
    return replace(revision, backends=backends, config_errors=config_errors)


def _read_backend_options(search_path: ConfigSearchPath, experiment: str) -> Any:
    return resolve_interpolations(compose_experiment(search_path, experiment))["backend"]


def _filter_overrides(overrides: Sequence[str], key_prefix: str) -> list[str]:
    return [override for override in overrides if override.lstrip("+").startswith(key_prefix)]


def _read_backends(
    backend_names: list[str],
    config_directory: Path,
    experiment: str,
    default_options: Any,
    overrides: list[str],
) -> tuple[dict[str, BackendSpec], dict[str, str]]:
    """Return the backends that `config_directory` defines, and an error for each of the others.

    `default_options` are the backend options to use if it does not define `experiment`.
    """
    search_path = ConfigSearchPath(config_directory)
    backends = {}
    errors = {}
    for variant_name in backend_names:
        name = variant_name.partition("[")[0]
        backend_overrides = [
            parse_override(override)
            for override in _filter_overrides(overrides, f"backend.{name}.")
        ]
        try:
            options = default_options
            if experiment in search_path.list_files("experiment"):
                options = _read_backend_options(search_path, experiment)
            backend_options = {name: options.get(name, {})}
            variants = select_backends(search_path, [name], backend_options, backend_overrides)
            backends[variant_name] = next(
                variant for variant in variants if variant.name == variant_name
            )
        except InputError as error:
            errors[variant_name] = str(error)
    return backends, errors
