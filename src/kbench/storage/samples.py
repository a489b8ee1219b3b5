"""samples.json: a bounded 2-D sample of each dataset, so that scatter plots need no data source."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kbench.contract import Array
from kbench.datasets.base import Dataset
from kbench.datasets.projection import Projection2D
from kbench.storage.file_names import SAMPLES_NAME


@dataclass(frozen=True)
class Sample:
    """The projected rows of a dataset.

    Attributes:
        points: Has a column for each of `axes`.
        axes: The names of the one or two axes.
        y: For each point, the index of its true label in `classes`. None without true labels.
    """

    points: Array
    axes: tuple[str, ...]
    y: Array | None
    classes: tuple[str, ...]


def build_sample(dataset: Dataset, projection: Projection2D) -> Sample:
    points = projection.project(dataset.X[projection.row_indices])
    if dataset.y is None:
        return Sample(points, projection.axis_names, None, ())
    class_indices, y = np.unique(dataset.y[projection.row_indices], return_inverse=True)
    classes = tuple(dataset.classes[index] for index in class_indices)
    return Sample(points, projection.axis_names, y, classes)


def serialize_samples(samples: Mapping[str, Sample]) -> str:
    stored_samples = {
        name: {
            "points": sample.points,
            "axes": sample.axes,
            "y": sample.y,
            "classes": sample.classes,
        }
        for name, sample in samples.items()
    }
    return json.dumps(stored_samples, default=np.ndarray.tolist, separators=(",", ":"))


def read_samples(output_directory: Path) -> dict[str, Sample]:
    """Return the samples by dataset name. A directory from a remote store may have none."""
    path = output_directory / SAMPLES_NAME
    if not path.exists():
        return {}
    samples = {}
    for name, fields in json.loads(path.read_bytes()).items():
        y = None if fields["y"] is None else np.array(fields["y"])
        points = np.array(fields["points"])
        samples[name] = Sample(points, tuple(fields["axes"]), y, tuple(fields["classes"]))
    return samples
