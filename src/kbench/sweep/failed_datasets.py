"""Records a dataset whose plug-in failed as failed trials, so that the other datasets still run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from kbench.config.schema import DatasetConfig, Settings
from kbench.errors import DatasetLoadError
from kbench.storage.journal import JobRecord
from kbench.storage.manifest import DatasetInfo, Manifest

# Without the data, there are no labels to take k from.
_UNKNOWN_K = 0


@dataclass(frozen=True)
class FailedDataset:
    """A dataset without rows or features, and the error that each of its trials reports."""

    info: DatasetInfo
    error: DatasetLoadError

    @classmethod
    def from_error(cls, config: DatasetConfig, settings: Settings, error: DatasetLoadError) -> Self:
        info = DatasetInfo(
            name=config.name,
            description="failed to load",
            content_hash="",
            input_hash="",
            n_samples=0,
            n_features=0,
            k_values=settings.k or (config.k or _UNKNOWN_K,),
            is_labeled=False,
            distinct_row_count=None,
            is_private=True,
            base_name=config.base_name or config.name,
            swept_values=config.swept_values,
        )
        return cls(info, error)


def iter_failed_records(
    failed_datasets: Sequence[FailedDataset], manifest: Manifest
) -> Iterator[JobRecord]:
    """Yield a record, with the current hashes of `manifest`, for each job of `failed_datasets`."""
    if not failed_datasets:
        return
    errors = {dataset.info.name: dataset.error for dataset in failed_datasets}
    input_hashes = {dataset.name: dataset.input_hash for dataset in manifest.datasets}
    backend_hashes = {backend.name: backend.backend_hashes[0] for backend in manifest.backends}
    for key in manifest.list_job_keys():
        if key.dataset not in errors:
            continue
        yield JobRecord(
            **key._asdict(),
            backend_hash=backend_hashes[key.backend],
            input_hash=input_hashes[key.dataset],
            init_hash=manifest.init_hashes.get(key.init, ""),
            host="",
            status=errors[key.dataset].status,
            error=str(errors[key.dataset]),
            inertia=[],
            n_iter=[],
            time_s=[],
            init_time_s=[],
            scores=[],
        )
