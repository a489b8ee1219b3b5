"""The one table of metrics. The results table, the analysis, the report and MLflow read it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

EXTRA_PREFIX = "extra."


@dataclass(frozen=True)
class MetricInfo:
    """How a numeric column of the results is shown and compared. The manifest stores these fields.

    Attributes:
        name: The column. It is also valid as a file name and as an MLflow key.
        label: Its name in sentences, tables and figures.
        greater_is_better: None if it has no direction, and so is not ranked.
        unit: Follows the label on an axis.
        is_log_scale: Whether its axis may be logarithmic.
        is_required: Whether it has a figure even without a result.
        is_reported: Whether it has a figure and a column in the report's tables.
        is_plugin: Whether a user's function computes it.
    """

    name: str
    label: str
    greater_is_better: bool | None
    unit: str = ""
    is_log_scale: bool = False
    is_required: bool = False
    is_reported: bool = True
    is_plugin: bool = False


# In the order of the report's columns and figures.
_BUILTIN_METRICS = (
    MetricInfo("ari", "ARI", True, is_required=True),
    MetricInfo("inertia", "inertia", False, is_log_scale=True, is_required=True),
    MetricInfo("holdout_inertia", "held-out inertia", False, is_log_scale=True),
    MetricInfo("n_iter", "iterations", False, is_log_scale=True, is_required=True),
    MetricInfo("time_s", "time", False, unit="s", is_log_scale=True, is_required=True),
    MetricInfo("init_time_s", "initialization time", False, unit="s", is_reported=False),
    MetricInfo("peak_memory_mb", "peak memory", False, unit="MB", is_reported=False),
    MetricInfo("nmi", "NMI", True),
    MetricInfo("silhouette", "silhouette", True),
    MetricInfo("centroid_index", "centroid index", False),
    MetricInfo("success", "success rate", True),
)
BUILTIN_METRICS = {metric.name: metric for metric in _BUILTIN_METRICS}


def select_metrics(
    columns: Collection[str], plugin_metrics: Iterable[MetricInfo] = (), distance: str = "euclidean"
) -> dict[str, MetricInfo]:
    """Return the metrics among `columns`: the built-in ones, `plugin_metrics`, then the extras."""
    metrics = BUILTIN_METRICS | {metric.name: metric for metric in plugin_metrics}
    if distance == "cosine":
        for name in ("inertia", "holdout_inertia"):
            label = metrics[name].label.replace("inertia", "cosine inertia")
            metrics[name] = replace(metrics[name], label=label)
    for name in columns:
        if name.startswith(EXTRA_PREFIX):
            metrics[name] = MetricInfo(name, label=name, greater_is_better=None)
    return {name: metric for name, metric in metrics.items() if name in columns}
