"""The validated settings of a sweep. Their defaults are in conf/config.yaml."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    field_serializer,
    field_validator,
)

from kbench.backends.spec import BackendSpec
from kbench.config.centers_file import CentersFile
from kbench.core.objectives import Distance
from kbench.datasets.base import DatasetSource
from kbench.initializers.base import InitializerSpec
from kbench.metrics.loader import MetricSpec
from kbench.utils.plugins import PluginSpec
from kbench.utils.redaction import redact
from kbench.utils.validation import (
    Integer,
    NonNegativeNumber,
    Number,
    PositiveInteger,
    expand_ranges,
)

# The settings of which each value gives other trials.
SWEPT_SETTINGS = ("k", "n_init", "time_budget", "init", "max_iter", "tol", "threads")

MAX_THREADS = 1024
MAX_WORKERS = 256
MAX_TIMEOUT_SECONDS = 1_000_000


def _parse_list(value: Any) -> list[Any]:
    """Convert a scalar, a list or a comma-separated string to a list, and expand its ranges."""
    if isinstance(value, str):
        value = [item.strip() for item in value.split(",")]
    return expand_ranges(value if isinstance(value, list | tuple) else [value])


ListParser = BeforeValidator(_parse_list)
PositiveIntegers = Annotated[tuple[PositiveInteger, ...], ListParser]
RowIndex = Annotated[Integer, Field(ge=0)]
Point = Annotated[tuple[Number, ...], ListParser]
# Only points are validated: the loader reads a file, and replaces them with it.
InitialCenters = Annotated[
    tuple[Point, ...] | CentersFile,
    GetPydanticSchema(lambda _, handler: handler(tuple[Point, ...])),
]
ThreadCount = Annotated[PositiveInteger, Field(le=MAX_THREADS)]
Seconds = Annotated[Number, Field(gt=0, le=MAX_TIMEOUT_SECONDS)]


class Settings(BaseModel):
    """All settings except the datasets and the backends. docs/settings.md describes each.

    The field names are stored in config.yaml and are part of the input hash.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    k: PositiveIntegers | None
    n_init: PositiveIntegers
    time_budget: Annotated[tuple[Seconds, ...], ListParser] | None
    init: Annotated[tuple[str, ...], ListParser]
    init_rows: Annotated[tuple[RowIndex, ...], ListParser] | None
    init_centers: InitialCenters | None
    seeds: PositiveInteger
    max_iter: Annotated[tuple[Integer, ...], ListParser]
    tol: Annotated[tuple[NonNegativeNumber, ...], ListParser]
    distance: Distance
    match_iterations: str | None
    metrics: Annotated[tuple[str, ...], ListParser]
    threads: Annotated[tuple[ThreadCount, ...], ListParser]
    workers: Annotated[PositiveInteger, Field(le=MAX_WORKERS)]
    scheduler: str | None
    timeout: Seconds
    output_dir: str | None
    figure_formats: Annotated[tuple[Literal["png", "svg", "pdf"], ...], ListParser]
    track: bool
    experiment_name: str | None
    share_points: bool

    @field_validator(*SWEPT_SETTINGS, "init_rows", "init_centers")
    @classmethod
    def _check_not_empty(cls, values: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        if values == ():
            raise ValueError("it is empty, so nothing would run")
        return values

    @field_validator("k", "n_init", "time_budget", "tol", "threads", "metrics")
    @classmethod
    def _sort_distinct_values(cls, values: tuple[Any, ...] | None) -> tuple[Any, ...] | None:
        return None if values is None else tuple(sorted(set(values)))

    @field_validator("init", "figure_formats")
    @classmethod
    def _remove_duplicates(cls, values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(values))

    @field_validator("max_iter")
    @classmethod
    def _sort_iteration_limits(cls, values: tuple[int, ...]) -> tuple[int, ...]:
        if min(values) < -1:
            raise ValueError("it should be at least 0, or -1 for no limit")
        return tuple(sorted(set(values), key=lambda value: (value == -1, value)))

    @field_serializer("init_centers")
    def _replace_file_content(self, centers: InitialCenters | None) -> Any:
        return centers.to_dict() if isinstance(centers, CentersFile) else centers

    @field_serializer("max_iter", "tol")
    def _unwrap_single_value(self, values: tuple[float, ...]) -> Any:
        """One value is stored and hashed as a scalar, in config.yaml and in baselines."""
        return values[0] if len(values) == 1 else list(values)


@dataclass(frozen=True)
class DatasetConfig:
    """One dataset of a sweep.

    Attributes:
        k: Applies if the setting `k` is null.
        best_known: The lowest known inertia, by k.
        base_name: `name` without the suffix that lists `swept_values`.
        swept_values: This dataset's value of each swept key.
    """

    name: str
    kind: str
    source: DatasetSource
    k: int | None = None
    best_known: dict[int, float] = field(default_factory=dict)
    base_name: str | None = None
    swept_values: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    """The validated input of one command.

    Attributes:
        experiment: The experiment's name, or ``default``.
        settings: All settings except the datasets and the backends.
        datasets: One for each dataset and combination of swept dataset keys.
        backends: One for each backend and combination of swept options.
        iteration_reference_backend: The backend that `match_iterations` names, if any.
        arguments: The command-line arguments that reproduce this config.
        initializers: One for each value of `init` except ``native`` and ``given``.
        metrics: One for each value of the setting `metrics`.
    """

    experiment: str
    settings: Settings
    datasets: tuple[DatasetConfig, ...]
    backends: tuple[BackendSpec, ...]
    iteration_reference_backend: BackendSpec | None
    arguments: tuple[str, ...]
    initializers: tuple[InitializerSpec, ...] = ()
    metrics: tuple[MetricSpec, ...] = ()

    @property
    def required_backends(self) -> list[BackendSpec]:
        """The backends that a worker must be able to import."""
        if self.iteration_reference_backend is None:
            return list(self.backends)
        return [*self.backends, self.iteration_reference_backend]

    @property
    def plugin_metrics(self) -> tuple[MetricSpec, ...]:
        """The metrics that are not kbench's own."""
        return tuple(metric for metric in self.metrics if not metric.is_built_in)

    @property
    def required_plugins(self) -> list[PluginSpec]:
        """The backends, initializers and metrics that each need a process on a worker."""
        initializers = [spec for spec in self.initializers if not spec.strategy]
        return [*self.required_backends, *initializers, *self.plugin_metrics]

    def get_arguments_without_output_dir(self) -> list[str]:
        return [
            argument
            for argument in self.arguments
            if not argument.lstrip("+").startswith("output_dir=")
        ]

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.to_dict(), sort_keys=False, allow_unicode=True)

    def to_dict(self) -> dict[str, Any]:
        """Return plain values with the structure of an experiment file. Secrets are masked."""
        datasets = []
        for dataset in self.datasets:
            common_keys: dict[str, Any] = {
                "name": dataset.name,
                "kind": dataset.kind,
                "k": dataset.k,
            }
            if dataset.best_known:
                common_keys["best_known"] = dataset.best_known
            datasets.append(common_keys | redact(dataset.source.to_public_dict()))
        unused_settings = {"n_init"} if self.settings.time_budget else None
        return {
            "dataset": datasets,
            "backends": [backend.name for backend in self.backends],
            "backend": {backend.name: redact(backend.options) for backend in self.backends},
            **self.settings.model_dump(mode="json", exclude=unused_settings),
            "scheduler": redact(self.settings.scheduler),
        }
