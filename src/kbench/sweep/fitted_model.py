"""model.npz, which holds what `kbench predict` needs of a fit, at full precision."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kbench.contract import Array
from kbench.core.objectives import Distance
from kbench.datasets.feature_schema import FeatureSchema
from kbench.errors import InputError
from kbench.storage.stored_model import FORMAT_VERSION, StoredModel

LABELS_NAME = "labels.csv"
CENTERS_NAME = "centers.csv"
MODEL_NAME = "model.npz"

# The dataset keys that say what the values of a file mean, and those that describe its format.
VALUE_KEYS = ("missing", "dropna")
FORMAT_KEYS = ("header", "sep", "decimal", "thousands", "encoding", "sheet", "array")


class ModelMetadata(StoredModel):
    """The JSON text in the array ``metadata``.

    Attributes:
        format_suffix: Of the fitted file, or None if the source was no file.
        dataset_keys: Those of `VALUE_KEYS` and `FORMAT_KEYS` that were not at their default.
    """

    format: int = FORMAT_VERSION
    distance: Distance
    columns: FeatureSchema
    format_suffix: str | None
    dataset_keys: dict[str, Any]


@dataclass(frozen=True)
class FittedModel:
    """`centers` is in the units of the scaled rows. `Dataset` describes `shift` and `scale`."""

    metadata: ModelMetadata
    centers: Array
    shift: Array | None
    scale: Array | None

    def to_bytes(self) -> bytes:
        metadata = np.frombuffer(self.metadata.model_dump_json().encode(), np.uint8)
        arrays: dict[str, Any] = {"metadata": metadata, "centers": self.centers}
        if self.scale is not None:
            arrays |= {"shift": self.shift, "scale": self.scale}
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        return buffer.getvalue()


def read_model(fit_directory: Path) -> FittedModel:
    """Read the model in an output directory of `kbench fit`, or raise `InputError`."""
    path = fit_directory / MODEL_NAME
    centers_path = fit_directory / CENTERS_NAME
    if not path.is_file() and centers_path.is_file():
        raise InputError(
            f"{fit_directory} has no {MODEL_NAME}, and {CENTERS_NAME} does not record whether the "
            "fit was scaled. To write the model with the same centers, repeat that kbench fit "
            "command with its file and dataset settings, and with "
            f"init_centers={centers_path} max_iter=0."
        )
    if not path.is_file():
        raise InputError(
            f"{fit_directory} is not an output directory of kbench fit: it has no {MODEL_NAME}."
        )
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            metadata_bytes = arrays["metadata"].tobytes()
            centers, shift, scale = arrays["centers"], arrays.get("shift"), arrays.get("scale")
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is damaged, or was not written by kbench.") from None
    metadata = ModelMetadata.parse_versioned_json(metadata_bytes, path)
    return FittedModel(metadata, centers, shift, scale)
