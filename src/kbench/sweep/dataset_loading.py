"""Loads a dataset into shared memory, and validates the settings that depend on its contents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kbench.config.centers_file import CentersFile
from kbench.config.schema import DatasetConfig, InitialCenters, Settings
from kbench.contract import Array
from kbench.core.array_validation import check_finite
from kbench.core.matrix import compute_matrix_hash, sum_squared_deviations, take_dense_rows
from kbench.core.objectives import prepare_rows
from kbench.core.sampling import count_distinct_rows
from kbench.datasets.base import Dataset
from kbench.datasets.sources.plugin import PluginSource
from kbench.datasets.subsets import sample_dataset, split_holdout
from kbench.errors import InputError
from kbench.initializers.base import SEEDING_VERSION
from kbench.process.memory import release_free_memory
from kbench.process.shared_memory import SharedArrayHandle, SharedArrayStore
from kbench.storage.manifest import DatasetInfo
from kbench.sweep.loader_process import LoaderProcess
from kbench.utils.diagnostics import get_logger
from kbench.utils.formatting import format_count
from kbench.utils.hashing import compute_hash

logger = get_logger(__name__)

# The names are hashed with the values, so a new or renamed entry invalidates every stored job.
_HASHED_SETTINGS = {"n_init", "metrics", "match_iterations"}
_MIN_DOMINANT_VARIANCE_SHARE = 0.9


@dataclass(frozen=True)
class LoadedDataset:
    """A dataset in shared memory.

    Attributes:
        centers: From `init_centers` or `init_rows`, in the units of `X`. None without either.
    """

    info: DatasetInfo
    data: Dataset
    X: SharedArrayHandle
    y: SharedArrayHandle | None
    centers: Array | None
    X_holdout: SharedArrayHandle | None = None


def load_dataset(
    dataset_config: DatasetConfig,
    settings: Settings,
    array_store: SharedArrayStore,
    loader_process: LoaderProcess,
) -> LoadedDataset:
    name = dataset_config.name
    logger.debug("Loading dataset %s of kind %s", name, dataset_config.kind)
    source = dataset_config.source
    if isinstance(source, PluginSource):
        data = loader_process.load_dataset(name, source)
    else:
        data = source.load()
    data = sample_dataset(data, source)
    data = split_holdout(_prepare_rows(data, settings.distance, name), source)
    release_free_memory()  # Returns the parser's buffers to the operating system.
    X = array_store.share(data.X)
    y = None if data.y is None else array_store.share(data.y)
    X_holdout = None if data.X_holdout is None else array_store.share(data.X_holdout)
    # The private copies are freed first, so that the process never holds the points twice.
    data = replace(data, X=np.empty(0), X_holdout=None)
    data = replace(data, X=X.open(), X_holdout=None if X_holdout is None else X_holdout.open())
    n_samples, n_features = data.X.shape

    k_values = settings.k or (_get_default_k(dataset_config, data),)
    max_k = k_values[-1]
    if max_k > n_samples:
        raise InputError(f"k={max_k} is more than the {n_samples:,} rows of {name}.")
    centers = None
    if settings.init_centers:
        centers = _scale_init_centers(settings.init_centers, data, name)
    elif settings.init_rows:
        centers = _select_init_rows(settings.init_rows, data, name)

    content_hash = compute_matrix_hash(data.X, data.y)
    dominant_feature, dominant_variance_share = _find_dominant_feature(data)
    distinct_row_count = count_distinct_rows(data.X, max_k)
    info = DatasetInfo(
        name=name,
        description=data.describe(),
        content_hash=content_hash,
        input_hash="",  # It depends on the output directory: see `compute_input_hash`.
        n_samples=n_samples,
        n_features=n_features,
        k_values=k_values,
        is_labeled=y is not None,
        distinct_row_count=distinct_row_count if distinct_row_count < max_k else None,
        is_private=data.is_private,
        base_name=dataset_config.base_name or name,
        swept_values=dataset_config.swept_values,
        best_known=dataset_config.best_known,
        dominant_feature=dominant_feature,
        dominant_variance_share=dominant_variance_share,
    )
    return LoadedDataset(info, data, X, y, centers, X_holdout)


def compute_input_hash(
    dataset: LoadedDataset, settings: Settings, initial_max_iter: int, initial_tol: float
) -> str:
    """Hash the inputs that all jobs of `dataset` share. `Manifest` describes the initial values."""
    hashed_settings = settings.model_dump(include=_HASHED_SETTINGS)
    hashed_settings |= {"max_iter": initial_max_iter, "tol": initial_tol}
    if settings.time_budget:
        hashed_settings["time_budget"] = settings.time_budget
    if settings.distance != "euclidean":
        hashed_settings["distance"] = settings.distance
    data = dataset.data
    if data.X_holdout is not None:
        hashed_settings["holdout"] = compute_matrix_hash(data.X_holdout)
    data_inputs = (dataset.info.content_hash, data.shift, data.scale, dataset.centers)
    return compute_hash(*data_inputs, SEEDING_VERSION, hashed_settings)


def _prepare_rows(data: Dataset, distance: str, name: str) -> Dataset:
    """Return `data` with the rows that `distance` needs. They overwrite the loaded ones."""
    if distance == "euclidean":
        return data
    # A key column can be a view of X.
    key_columns = {key: column.copy() for key, column in data.key_columns.items()}
    try:
        X = prepare_rows(data.X, distance, data.source_rows, in_place=True)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return replace(data, X=X, key_columns=key_columns)


def _find_dominant_feature(data: Dataset) -> tuple[str, float] | tuple[None, None]:
    """Return the name and the variance share of a feature that has nearly all the variance."""
    feature_count = data.X.shape[1]
    squared_deviations = sum_squared_deviations(data.X)
    total = squared_deviations.sum()
    if feature_count < 2 or not 0 < total < np.inf:
        return None, None
    index = int(squared_deviations.argmax())
    share = float(squared_deviations[index] / total)
    if share < _MIN_DOMINANT_VARIANCE_SHARE:
        return None, None
    return data.features[index], share


def _get_default_k(dataset_config: DatasetConfig, data: Dataset) -> int:
    k = dataset_config.k or len(data.classes)
    if k == 0:
        raise InputError(
            f"{dataset_config.name} has no true labels to take k from. Set it, for example k=3."
        )
    return k


def _scale_init_centers(init_centers: InitialCenters, data: Dataset, name: str) -> Array:
    """Convert `init_centers` from the source's units to those of `data.X`."""
    n_features = data.X.shape[1]
    if isinstance(init_centers, CentersFile):
        points = init_centers.select_centers(data).astype(np.float64)
    elif all(len(center) == n_features for center in init_centers):
        points = np.array(init_centers)
    else:
        raise InputError(
            f"Each of init_centers needs {format_count(n_features, 'number')}, one for each "
            f"feature of {name}: init_centers=[[...],[...]]."
        )
    centers = data.scale_points(points)
    try:
        check_finite(centers.astype(data.X.dtype), data.features)
    except InputError as error:
        raise InputError(f"init_centers: {error}") from None
    return centers


def _select_init_rows(init_rows: Sequence[int], data: Dataset, name: str) -> Array:
    """Return the points at `init_rows`, which index the source, including its dropped rows."""
    n_samples = data.X.shape[0]
    source_row_count = data.source_row_count
    source_rows = np.arange(n_samples) if data.source_rows is None else data.source_rows
    indices = []
    for row in init_rows:
        if init_rows.count(row) > 1:
            raise InputError(f"init_rows names row {row} twice.")
        if row >= source_row_count:
            raise InputError(
                f"init_rows: {name} has no row {row}, only 0 to {source_row_count - 1}."
            )
        matching_indices = np.flatnonzero(source_rows == row)
        if len(matching_indices) == 0:
            cause = "was dropped for a missing value"
            if data.unused_row_count:
                cause = "is not among the fitted rows: see dataset.sample and dataset.holdout"
            raise InputError(f"init_rows: row {row} of {name} {cause}.")
        indices.append(matching_indices[0])
    return take_dense_rows(data.X, np.array(indices))
