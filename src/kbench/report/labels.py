"""The names of sweeps, settings and candidates in sentences, tables and figures."""

from collections.abc import Sequence

from kbench.analysis.result_arrays import ResultArrays
from kbench.analysis.runtime_comparison import RuntimeComparison
from kbench.storage.manifest import Manifest
from kbench.utils.formatting import format_count, format_list, format_range, truncate_middle

_MAX_GROUP_NAMES = 4
_MAX_TITLE_DATASETS = 4
_MAX_RANGE_LENGTH = 80


def format_title(manifest: Manifest) -> str:
    """Return ``k-means on iris and wine``, after `experiment_name` if that is set."""
    names = dict.fromkeys(dataset.base_name or dataset.name for dataset in manifest.datasets)
    title = f"k-means on {format_list(list(names), _MAX_TITLE_DATASETS)}"
    if len(manifest.datasets) == 1:
        dataset = manifest.datasets[0]
        points = format_count(dataset.n_samples, "point")
        title += f" ({points}, {format_count(dataset.n_features, 'feature')})"
    return f"{manifest.experiment_name}: {title}" if manifest.experiment_name else title


def format_truncated_range(values: Sequence[object]) -> str:
    return truncate_middle(format_range(values), _MAX_RANGE_LENGTH)


def format_setting(axis: str, value: object) -> str:
    """Return ``threads=4``, or only the name for a backend."""
    if axis == "backend":
        return str(value)
    return f"{axis}={value}"


def format_swept_settings(arrays: ResultArrays, **indices: int) -> list[str]:
    """Format the settings at `indices`, omitting those that have one value in the sweep."""
    return [
        format_setting(axis, arrays.axes[axis][index])
        for axis, index in indices.items()
        if arrays.is_swept(axis)
    ]


def format_group(names: Sequence[str]) -> str:
    """Return the name of a group of candidates with identical results, such as ``a/b``."""
    if len(names) > _MAX_GROUP_NAMES:
        names = [*names[: _MAX_GROUP_NAMES - 1], "…"]
    return "/".join(names)


def format_comparison_settings(arrays: ResultArrays, comparison: RuntimeComparison) -> list[str]:
    """Format what distinguishes `comparison` from the sweep's other runtime comparisons."""
    settings = format_swept_settings(arrays, **comparison.setting_indices)
    if comparison.group.has_fixed_iterations:
        settings.append("among those that always reach max_iter")
    return settings
