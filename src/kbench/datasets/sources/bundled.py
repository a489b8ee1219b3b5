"""The real datasets that are bundled with scikit-learn."""

from dataclasses import replace
from typing import Literal

import numpy as np

from kbench.datasets.base import Dataset, DatasetSource
from kbench.datasets.preprocessing import standardize_columns
from kbench.datasets.subsets import sample_dataset

_PHOTO_NAMES = ("china", "flower")
_CHANNEL_NAMES = ("red", "green", "blue")


class BundledSource(DatasetSource):
    """The dataset named `which`. With `scale`, each feature gets mean 0 and variance 1."""

    which: Literal["iris", "wine", "digits", "breast_cancer", "china", "flower"]
    scale: bool = False

    def load(self) -> Dataset:
        dataset = self._load_pixels() if self.which in _PHOTO_NAMES else self._load_table()
        dataset = sample_dataset(dataset, self)
        shift, scale = standardize_columns(dataset.X) if self.scale else (None, None)
        return replace(dataset, shift=shift, scale=scale)

    def get_default_name(self) -> str:
        return self.which

    def _load_table(self) -> Dataset:
        from sklearn import datasets

        bunch = getattr(datasets, f"load_{self.which}")()
        return Dataset(
            np.array(bunch.data, dtype=np.float64, order="C"),
            features=tuple(map(str, bunch.feature_names)),
            y=bunch.target,
            classes=tuple(map(str, bunch.target_names)),
            label_name="class",
        )

    def _load_pixels(self) -> Dataset:
        from sklearn.datasets import load_sample_image

        pixels = load_sample_image(f"{self.which}.jpg").reshape(-1, len(_CHANNEL_NAMES))
        return Dataset(pixels.astype(np.float64), _CHANNEL_NAMES)
