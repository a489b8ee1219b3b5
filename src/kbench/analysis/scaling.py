"""Fits the growth of time or memory with the size of the data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kbench.contract import Array

_SIZE_KEY_PREFIXES = ("dataset.n_", "dataset.sample")


@dataclass(frozen=True)
class PowerLaw:
    """The curve ``coefficient * size**exponent``."""

    exponent: float
    coefficient: float


def is_size_setting(setting: str, values: Sequence[object]) -> bool:
    """Return whether `setting` counts rows, features or clusters, as dataset.n_samples does."""
    are_counts = all(type(value) is int and value > 0 for value in values)
    return are_counts and setting.startswith(_SIZE_KEY_PREFIXES)


def fit_power_law(sizes: Sequence[float] | Array, means: Array) -> PowerLaw | None:
    """Fit a line to the logarithms by least squares, if at least two of `means` are positive."""
    is_positive = means > 0
    if is_positive.sum() < 2:
        return None
    log_sizes = np.log(np.asarray(sizes, float)[is_positive])
    exponent, intercept = np.polyfit(log_sizes, np.log(means[is_positive]), 1)
    return PowerLaw(float(exponent), math.exp(intercept))
