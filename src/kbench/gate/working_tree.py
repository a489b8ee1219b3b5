"""Runs the trials of the working tree, which every `kbench check` begins with."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from kbench.config.schema import Config
from kbench.execution.executor import Executor
from kbench.execution.numba_cache import CACHE_ROOT_VARIABLE
from kbench.gate.quality.baseline import (
    Baseline,
    build_trial_records,
    make_portable,
    select_stored_overrides,
)
from kbench.gate.quality.fingerprint import compute_fingerprint
from kbench.gate.quality.tolerances import Tolerances
from kbench.gate.starts import add_starts_hashes
from kbench.gate.trials import STOPPING_SETTINGS, TrialsByCase, extract_trials
from kbench.initializers.base import SEEDING_VERSION
from kbench.process.shared_memory import SharedArrayStore
from kbench.storage.output_directory import OutputDirectory
from kbench.storage.results import read_sweep
from kbench.sweep.planning import Plan, build_plan
from kbench.sweep.recording import run_pending_jobs
from kbench.sweep.runner import create_configured_executor
from kbench.utils.console import print_message


@dataclass(frozen=True)
class WorkingTreeRun:
    """The `trials` of the working tree. `baseline` is what `--update` would write for them."""

    array_store: SharedArrayStore
    plan: Plan
    trials: TrialsByCase
    baseline: Baseline
    temporary_directory: Path

    @property
    def min_inertias(self) -> dict[str, float]:
        """For each dataset, the inertia below which differences are rounding error."""
        return {
            name: fingerprint.checksum_tolerance**2
            for name, fingerprint in self.baseline.datasets.items()
        }


@contextmanager
def run_working_tree(
    config: Config, overrides: Sequence[str], config_dir: str | None
) -> Iterator[WorkingTreeRun]:
    """Run the trials of `config`. The datasets stay loaded until the context exits."""
    settings = config.settings
    with _create_temporary_directory() as directory, closing(SharedArrayStore()) as array_store:
        with closing(create_configured_executor(config, array_store)) as executor:
            plan = build_plan(config, array_store)
            for dataset in plan.datasets:
                print_message(f"{dataset.info.name}: {dataset.info.description}")
            print_message(f"{config.experiment}: {plan.describe_size()}")
            trials = run_trials(plan, executor, directory / "candidate")
            trials = add_starts_hashes(plan, trials, array_store)
        baseline = Baseline(
            seeding_version=SEEDING_VERSION,
            overrides=select_stored_overrides(overrides),
            config_dir=config_dir and make_portable(config_dir),
            tolerances=Tolerances(),
            stopping_settings=settings.model_dump(include=STOPPING_SETTINGS),
            distance=settings.distance,
            datasets={
                dataset.info.name: compute_fingerprint(dataset.data) for dataset in plan.datasets
            },
            trials=build_trial_records(trials),
        )
        yield WorkingTreeRun(array_store, plan, trials, baseline, directory)


def run_trials(plan: Plan, executor: Executor, output_path: Path) -> TrialsByCase:
    with OutputDirectory(output_path) as output_directory:
        run_pending_jobs(plan, executor, output_directory)
    return extract_trials(read_sweep(output_path))


@contextmanager
def _create_temporary_directory() -> Iterator[Path]:
    """Yield a temporary directory, which also holds an empty Numba cache for this check.

    Numba's own cache misses an edit to a callee in another file, and would run the old code. After
    its import, a backend switches to a persistent cache that covers such edits.
    """
    previous_environment = os.environ.copy()
    with tempfile.TemporaryDirectory(prefix="kbench-") as directory:
        os.environ["NUMBA_CACHE_DIR"] = f"{directory}/numba"
        os.environ[CACHE_ROOT_VARIABLE] = str(platformdirs.user_cache_path("kbench") / "numba")
        try:
            yield Path(directory)
        finally:
            del os.environ["NUMBA_CACHE_DIR"]
            del os.environ[CACHE_ROOT_VARIABLE]
            os.environ.update(previous_environment)
