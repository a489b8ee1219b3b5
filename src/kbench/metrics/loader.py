"""Describes a metric, imports it, and calls it with the arguments that it names."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from kbench.contract import Array, Unsupported
from kbench.core.matrix import create_read_only_view
from kbench.errors import InputError, InvalidResultError
from kbench.metrics.registry import BUILTIN_METRICS, MetricInfo
from kbench.utils.plugins import (
    PluginSpec,
    accepts_any_keyword,
    check_call,
    get_parameters,
    load_function,
)

# The targets of the files in kbench's conf/metric/.
BUILTIN_TARGETS = {
    "ari": "kbench.metrics.builtin.compute_adjusted_rand_index",
    "nmi": "kbench.metrics.builtin.compute_normalized_mutual_information",
    "silhouette": "kbench.metrics.builtin.compute_silhouette",
    "centroid_index": "kbench.metrics.builtin.count_misplaced_centers",
}

_ARGUMENT_NAMES = ("X", "labels", "labels_pred", "labels_true", "centers")
_USAGE = f"a function of any of {', '.join(_ARGUMENT_NAMES)}"


@dataclass(frozen=True)
class MetricSpec(PluginSpec):
    """A metric. Its `name` is its column in the results."""

    kind = "metric"

    greater_is_better: bool = True

    @property
    def is_built_in(self) -> bool:
        """Whether this is one of kbench's metrics, under its own name and without options."""
        return not self.options and self.target == BUILTIN_TARGETS.get(self.name)

    def describe(self) -> MetricInfo:
        if self.is_built_in:
            return BUILTIN_METRICS[self.name]
        return MetricInfo(self.name, self.name, self.greater_is_better, is_plugin=True)


@dataclass(frozen=True)
class Metric:
    """An imported metric.

    Attributes:
        argument_names: The parameters of `function` that kbench passes.
        needs_true_labels: Whether `labels_true` is one of them, and has no default.
    """

    function: Callable[..., Any]
    options: dict[str, Any]
    argument_names: tuple[str, ...]
    needs_true_labels: bool

    def compute_score(
        self, X: Array, y: Array | None, centers: Array, labels: Array
    ) -> float | None:
        """Return the score, or None if it is undefined. Raise `InvalidResultError` if invalid."""
        if y is None and self.needs_true_labels:
            return None
        arrays = dict(zip(_ARGUMENT_NAMES, (X, labels, labels, y, centers), strict=True))
        # Even a read-only array can be given another shape, so each call gets new views.
        arguments = {
            name: create_read_only_view(array) if name == "X" else array.view()
            for name, array in arrays.items()
            if name in self.argument_names and array is not None
        }
        try:
            return _validate_score(self.function(**arguments, **self.options))
        except Unsupported:
            return None


def load_metric(spec: MetricSpec) -> Metric:
    """Import `spec`, or raise `InputError`."""
    function, spec = load_function(spec)
    parameters = get_parameters(function)
    takes_all = accepts_any_keyword(function) and parameters.keys().isdisjoint(_ARGUMENT_NAMES)
    argument_names = tuple(name for name in _ARGUMENT_NAMES if takes_all or name in parameters)
    check_call(spec, function, _USAGE, keyword_names=argument_names)
    if not argument_names:
        raise InputError(f"metric {spec.name} cannot be called as {_USAGE}: it takes none.")
    true_labels = parameters.get("labels_true")
    needs_true_labels = true_labels is not None and true_labels.default is true_labels.empty
    return Metric(function, spec.options, argument_names, needs_true_labels)


def _validate_score(result: object) -> float:
    if getattr(result, "shape", None) == ():  # a NumPy scalar, or a tensor of another library
        result = np.asarray(result).item()
    if not isinstance(result, Real) or not math.isfinite(result):
        raise InvalidResultError(f"returned {result!r:.40}, not a finite number")
    return int(result) if isinstance(result, Integral) else float(result)
