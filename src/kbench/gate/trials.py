"""Trials as the gate compares them, from a baseline or from an output directory."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from kbench.storage.journal import FAILED_STATUSES

if TYPE_CHECKING:  # Workers import this module, and do not need pandas.
    from kbench.storage.manifest import Manifest
    from kbench.storage.results import SweepResults

# The settings that determine when a fit ends.
STOPPING_SETTINGS = {"max_iter", "tol", "match_iterations"}
SWEPT_STOPPING_SETTINGS = ("max_iter", "tol")

# The value of each of `STOPPING_SETTINGS`. A swept one has a list.
StoppingSettings = Mapping[str, Any]


class CaseId(NamedTuple):
    """Identifies a case: the trials that differ only in their seed.

    `max_iter` and `tol` are None unless they are swept.
    """

    dataset: str
    backend: str
    k: int
    init: str
    n_init: int
    threads: int
    max_iter: int | None = None
    tol: float | None = None

    def __str__(self) -> str:
        text = f"{self.dataset} k={self.k} {self.init}"
        if self.n_init != 1:
            text += f" n_init={self.n_init}"
        if self.threads != 1:
            text += f" threads={self.threads}"
        if self.max_iter is not None:
            text += f" max_iter={self.max_iter}"
        if self.tol is not None:
            text += f" tol={self.tol}"
        return text

    @property
    def key_without_threads(self) -> tuple[object, ...]:
        """A key that is equal for all thread limits."""
        return self._replace(threads=0)


@dataclass(frozen=True)
class Trial:
    """The result of one seed. `starts_hash` identifies its initial centers, if they are known."""

    inertia: float = 0.0
    ari: float | None = None
    n_iter: int | None = None
    starts_hash: str = ""
    status: str = "ok"
    error: str = ""
    time_s: float = 0.0

    @property
    def is_ok(self) -> bool:
        return self.status == "ok"

    @property
    def has_failed(self) -> bool:
        """An unsupported trial is neither ok nor failed."""
        return self.status in FAILED_STATUSES

    @property
    def failure_message(self) -> str:
        return f"{self.status}: {self.error}"


# The inner key is the seed.
TrialsByCase = dict[CaseId, dict[int, Trial]]


def get_stopping_settings(manifest: "Manifest") -> StoppingSettings:
    settings: dict[str, Any] = {"match_iterations": manifest.match_iterations}
    for name, values in (("max_iter", manifest.max_iters), ("tol", manifest.tols)):
        settings[name] = values[0] if len(values) == 1 else list(values)
    return settings


def align_case_ids(
    trials: TrialsByCase, settings: StoppingSettings, other_settings: StoppingSettings
) -> TrialsByCase:
    """Add to the case IDs each value of `settings` that only `other_settings` sweeps."""
    fixed_values: dict[str, Any] = {
        name: settings.get(name)
        for name in SWEPT_STOPPING_SETTINGS
        if is_swept(other_settings, name) and not is_swept(settings, name)
    }
    return {case_id._replace(**fixed_values): by_seed for case_id, by_seed in trials.items()}


def is_swept(settings: StoppingSettings, name: str) -> bool:
    return isinstance(settings.get(name), list)


def extract_trials(sweep: "SweepResults") -> TrialsByCase:
    settings = get_stopping_settings(sweep.manifest)
    fixed_names = [name for name in SWEPT_STOPPING_SETTINGS if not is_swept(settings, name)]
    table = sweep.results.assign(**dict.fromkeys(fixed_names)).astype(object)
    table = table.where(table.notna(), None)
    trials: TrialsByCase = {}
    row: dict[Any, Any]
    for row in table.to_dict("records"):
        trial = Trial(status=row["status"], error=row["error"])
        if trial.is_ok:
            trial = Trial(row["inertia"], row["ari"], row["n_iter"], time_s=row["time_s"])
        case_id = CaseId(*(row[name] for name in CaseId._fields))
        trials.setdefault(case_id, {})[row["seed"]] = trial
    return trials
