"""An MLflow run as plain values, which can be built without importing MLflow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kbench.storage.manifest import DatasetInfo


@dataclass(frozen=True)
class RunDataset:
    """An entry of MLflow's Dataset column. It has no row, column name, path or URL."""

    name: str
    content_hash: str
    n_samples: int
    n_features: int


@dataclass(frozen=True)
class RunData:
    """`metrics` maps a name to its (step, value) points. `failed` sets the run's status."""

    name: str
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    failed: bool = False
    datasets: tuple[RunDataset, ...] = ()
    description: str = ""


def describe_datasets(datasets: Iterable["DatasetInfo"]) -> tuple[RunDataset, ...]:
    return tuple(
        RunDataset(dataset.name, dataset.content_hash, dataset.n_samples, dataset.n_features)
        for dataset in datasets
    )
