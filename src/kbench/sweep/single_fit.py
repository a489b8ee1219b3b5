"""Runs the one job of `kbench fit`, and builds its output files."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kbench.contract import Array
from kbench.core.objectives import label_rows, prepare_centers
from kbench.datasets.base import Dataset
from kbench.datasets.feature_schema import FeatureSchema
from kbench.datasets.projection import Projection2D, compute_projection
from kbench.execution.executor import Executor
from kbench.execution.jobs import JobGroup
from kbench.report.plots.scatter import render_clusters_png
from kbench.storage.csv_export import format_csv
from kbench.storage.journal import JobRecord
from kbench.storage.samples import build_sample
from kbench.sweep.fitted_model import (
    CENTERS_NAME,
    FORMAT_KEYS,
    LABELS_NAME,
    MODEL_NAME,
    VALUE_KEYS,
    FittedModel,
    ModelMetadata,
)
from kbench.sweep.planning import Plan

FIGURE_NAME = "clusters.png"
FIT_FILE_NAMES = (LABELS_NAME, CENTERS_NAME, MODEL_NAME, FIGURE_NAME)


@dataclass(frozen=True)
class SingleFit:
    """The best start of a job: its `centers`, and a label for each row of `data`."""

    data: Dataset
    centers: Array
    labels: Array
    metadata: ModelMetadata

    def build_centers_table(self) -> pd.DataFrame:
        """Return each cluster's size and its center, in the units of the source."""
        k = len(self.centers)
        output_columns = {"cluster": np.arange(k), "size": np.bincount(self.labels, minlength=k)}
        unscaled_centers = self.data.unscale_points(self.centers)
        source_columns = dict(zip(self.data.features, unscaled_centers.T, strict=True))
        return _join_columns(output_columns, source_columns)

    def build_files(self, title: str, draws_boxes: bool) -> dict[str, bytes | str]:
        """Return the content of each of `FIT_FILE_NAMES`.

        Args:
            title: Of the figure.
            draws_boxes: Whether the figure shows each cluster's bounding box.
        """
        projection = compute_projection(self.data)
        sample = build_sample(self.data, projection)
        sample_labels = self.labels[projection.row_indices]
        centers = projection.project(self.centers)
        boxes = self._compute_bounding_boxes(projection) if draws_boxes else None
        model = FittedModel(self.metadata, self.centers, self.data.shift, self.data.scale)
        return {
            LABELS_NAME: format_csv(build_labels_table(self.data, self.labels)),
            CENTERS_NAME: format_csv(self.build_centers_table()),
            MODEL_NAME: model.to_bytes(),
            FIGURE_NAME: render_clusters_png(sample, sample_labels, centers, title, boxes),
        }

    def _compute_bounding_boxes(self, projection: Projection2D) -> Array:
        """Return each cluster's lower and upper projected corner, or NaN if it is empty."""
        boxes = []
        for label in range(len(self.centers)):
            points = projection.project(self.data.X[self.labels == label])
            if len(points):
                boxes.append(np.array([points.min(axis=0), points.max(axis=0)]))
            else:
                boxes.append(np.full((2, points.shape[1]), np.nan))
        return np.array(boxes)


def run_single_fit(plan: Plan, executor: Executor, seed: int) -> tuple[JobRecord, SingleFit | None]:
    """Run the plan's one job with `seed`. Return its record and, if it succeeded, its fit."""
    spec = next(plan.iter_job_specs())
    # Its time matters only under a budget, so it otherwise needs no warm-up.
    spec = replace(spec, seed=seed, warm_up=bool(spec.time_budgets), measure_memory=False)
    (result,) = executor.run_job_groups([JobGroup(spec, plan.config.backends)])
    if result.record.status != "ok" or result.centers is None:
        return result.record, None
    data = plan.datasets[0].data
    centers = prepare_centers(result.centers, spec.distance)
    labels = label_rows(data.X, centers, spec.distance)
    source = plan.config.datasets[0].source
    metadata = ModelMetadata(
        distance=plan.config.settings.distance,
        columns=FeatureSchema.from_dataset(data),
        format_suffix=getattr(source, "format_suffix", None),
        dataset_keys=source.model_dump(include={*VALUE_KEYS, *FORMAT_KEYS}, exclude_defaults=True),
    )
    return result.record, SingleFit(data, centers, labels, metadata)


def build_labels_table(data: Dataset, labels: Array) -> pd.DataFrame:
    """Return each row's index in the source, its cluster and its id."""
    source_rows = np.arange(len(labels)) if data.source_rows is None else data.source_rows
    return _join_columns({"row": source_rows, "cluster": labels}, data.key_columns)


def _join_columns(
    output_columns: Mapping[str, Array], source_columns: Mapping[str, Array]
) -> pd.DataFrame:
    """Append `source_columns`, with the prefix ``source_`` on a name that is already in use."""
    columns = dict(output_columns)
    for name, column in source_columns.items():
        unique_name = name
        while unique_name in columns or (unique_name != name and unique_name in source_columns):
            unique_name = f"source_{unique_name}"
        columns[unique_name] = column
    return pd.DataFrame(columns)
