"""Builds a `MetricSpec` for each value of the setting `metrics`."""

import re
from collections.abc import Sequence

from kbench.config.plugins import PluginFile, check_plugin_name, read_plugin
from kbench.config.search_path import ConfigSearchPath
from kbench.errors import InputError
from kbench.metrics.loader import MetricSpec
from kbench.utils.plugins import is_dotted_path

# A column's name is also a figure's file name and an MLflow key.
_COLUMN_NAME_PATTERN = re.compile(r"\w[\w-]{0,99}")
# scikit-learn's convention for functions whose lower values are better, and its one exception.
_LOSS_SUFFIXES = ("_loss", "_error", "davies_bouldin_score")


class _MetricFile(PluginFile):
    """The keys of conf/metric/NAME.yaml."""

    greater_is_better: bool | None = None


def select_metrics(search_path: ConfigSearchPath, names: Sequence[str]) -> tuple[MetricSpec, ...]:
    """Return the metric for each of `names`, or raise `InputError` if two share a column."""
    names_by_column: dict[str, str] = {}
    metrics = []
    for name in names:
        metric = find_metric(name, search_path)
        other_name = names_by_column.setdefault(metric.name, name)
        if other_name != name:
            raise InputError(
                f"metrics: {other_name} and {name} would share the column {metric.name}. "
                "Give one of them another name, with a file conf/metric/NAME.yaml."
            )
        metrics.append(metric)
    return tuple(metrics)


def find_metric(name: str, search_path: ConfigSearchPath) -> MetricSpec:
    """Return the metric for `name`: a dotted path, or a file in conf/metric/ without .yaml."""
    check_plugin_name(search_path, "metric", name, setting="metrics")
    file = read_plugin(search_path, "metric", name, _MetricFile)
    is_path = is_dotted_path(name) and name == file.target
    column_name = name.rpartition(".")[2] if is_path else name
    if not _COLUMN_NAME_PATTERN.fullmatch(column_name):
        raise InputError(
            f"metrics: {column_name} cannot name a column. Use at most 100 letters, digits, "
            "_ and -."
        )
    greater_is_better = file.greater_is_better
    if greater_is_better is None:
        function_name = file.target.rpartition(".")[2]
        greater_is_better = not any(
            f"_{text}".endswith(_LOSS_SUFFIXES) for text in (function_name, column_name)
        )
    return MetricSpec(
        column_name,
        file.target,
        file.options or {},
        greater_is_better,
        pickled_target=file.pickled_target,
    )
