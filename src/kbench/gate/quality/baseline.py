"""The baseline file: JSON with one trial per line and no time, host or date, for small diffs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from kbench.backends.spec import BackendSpec
from kbench.errors import InputError
from kbench.gate.quality.fingerprint import Fingerprint
from kbench.gate.quality.tolerances import Tolerances
from kbench.gate.trials import CaseId, Trial, TrialsByCase
from kbench.storage.manifest import select_swept_options
from kbench.storage.stored_model import StoredModel
from kbench.utils.redaction import MASK, redact_argument

FORMAT_VERSION = 1

# These settings do not affect the trials.
_UNSTORED_SETTINGS = {
    "track",
    "share_points",
    "output_dir",
    "workers",
    "scheduler",
    "experiment_name",
}
# An override of the key invalidates the stored overrides that begin with the prefix.
_INVALIDATED_PREFIXES = {"experiment": "", "dataset": "dataset.", "backends": "backend."}


class TrialRecord(StoredModel, allow_inf_nan=False):
    dataset: str
    backend: str
    k: int
    init: str
    n_init: int
    threads: int
    max_iter: int | None = None
    tol: float | None = None
    seed: int
    starts_hash: Annotated[str, Field(alias="starts")]
    inertia: float
    ari: float | None
    n_iter: int | None


class Baseline(StoredModel):
    """The content of a baseline file.

    Attributes:
        overrides, config_dir: The command line that recorded it, which later checks reuse.
        stopping_settings: The settings that determine when a fit ends.
    """

    format: int = FORMAT_VERSION
    seeding_version: Annotated[int, Field(alias="seeding")]
    overrides: Annotated[tuple[str, ...], Field(alias="settings")]
    config_dir: str | None
    tolerances: Tolerances
    stopping_settings: Annotated[
        dict[str, int | float | str | list[int | float] | None], Field(alias="stopping")
    ]
    distance: str = "euclidean"
    datasets: dict[str, Fingerprint]
    trials: tuple[TrialRecord, ...]

    def group_trials_by_case(self) -> TrialsByCase:
        trials: TrialsByCase = {}
        for record in self.trials:
            case_id = CaseId(*(getattr(record, name) for name in CaseId._fields))
            trial = Trial(record.inertia, record.ari, record.n_iter, record.starts_hash)
            trials.setdefault(case_id, {})[record.seed] = trial
        return trials

    def rename_backends(self, backends: Sequence[BackendSpec]) -> "Baseline":
        """Return a copy in which names that were recorded with a secret are those of `backends`."""
        new_names = {_format_unredacted_name(backend): backend.name for backend in backends}
        trials = tuple(
            record.model_copy(update={"backend": new_names.get(record.backend, record.backend)})
            for record in self.trials
        )
        return self.model_copy(update={"trials": trials})

    def merge_overrides(self, new_overrides: Sequence[str]) -> list[str]:
        """Return the stored overrides that still apply, followed by `new_overrides`."""
        new_keys = {_get_override_key(override) for override in new_overrides}
        invalidated_prefixes = tuple(
            prefix for key, prefix in _INVALIDATED_PREFIXES.items() if key in new_keys
        )
        retained_overrides = []
        for override in self.overrides:
            key = _get_override_key(override)
            if key in new_keys or key.startswith(invalidated_prefixes):
                continue
            if MASK in override:
                raise InputError(f"The baseline stores no secret. Give {key}=... again.")
            retained_overrides.append(override)
        return [*retained_overrides, *new_overrides]


def build_trial_records(trials: TrialsByCase) -> tuple[TrialRecord, ...]:
    """Return the successful trials, rounded so that another machine writes the same lines."""
    records = []
    for case_id in sorted(trials):
        for seed, trial in sorted(trials[case_id].items()):
            if not trial.is_ok:
                continue
            record = TrialRecord(
                **case_id._asdict(),
                seed=seed,
                starts_hash=trial.starts_hash,
                inertia=float(f"{trial.inertia:.9g}"),
                ari=None if trial.ari is None else round(trial.ari, 6),
                n_iter=trial.n_iter,
            )
            records.append(record)
    return tuple(records)


def select_stored_overrides(overrides: Sequence[str]) -> tuple[str, ...]:
    """Return the `overrides` that affect the trials, in the form that a baseline stores."""
    return tuple(
        make_portable(override)
        for override in overrides
        if _get_override_key(override) not in _UNSTORED_SETTINGS
    )


def make_portable(argument: str) -> str:
    """Make a path below the current directory relative, and mask secrets."""
    prefix, current_directory, relative_path = argument.rpartition(f"{Path.cwd()}/")
    is_start_of_value = not prefix or prefix.endswith("=")
    if current_directory and is_start_of_value:
        argument = prefix + relative_path
    return redact_argument(argument)


def read_baseline(path: Path) -> Baseline:
    hint = "Correct the file, or delete it and run `kbench check --update`."
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] <= FORMAT_VERSION:
            return Baseline.model_validate(fields)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))
        raise InputError(
            f"{path} is not a baseline: {location}: {first_error['msg']}. {hint}"
        ) from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is corrupt, or is not a baseline. {hint}") from None
    raise InputError(
        f"{path} has format {fields['format']}, and this version of kbench reads formats up to "
        f"{FORMAT_VERSION}. Upgrade kbench."
    )


def write_baseline(baseline: Baseline, path: Path) -> None:
    """Replace the file at `path` atomically."""
    fields = baseline.model_dump(mode="json")
    del fields["trials"]
    if baseline.distance == "euclidean":  # The default stays implicit, as in earlier baselines.
        del fields["distance"]
    records = [record.model_dump(exclude_defaults=True) for record in baseline.trials]
    trial_lines = ",\n".join(f"    {json.dumps(record)}" for record in records)
    header = json.dumps(fields, indent=2).removesuffix("\n}")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.kbench-partial")
    temporary_path.write_text(f'{header},\n  "trials": [\n{trial_lines}\n  ]\n}}\n')
    temporary_path.replace(path)


def _format_unredacted_name(backend: BackendSpec) -> str:
    swept_options = select_swept_options(backend.name, backend.options)
    options = [f"{key}={value}" for key, value in swept_options.items()]
    return f"{backend.name.partition('[')[0]}[{','.join(options)}]"


def _get_override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+")
