"""The import and the calls of an initializer or a metric, inside that plug-in's own process."""

import random
import sys
import time
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from kbench.contract import Array
from kbench.core.objectives import label_rows, prepare_centers
from kbench.core.restarts import derive_task_seed
from kbench.errors import InvalidResultError
from kbench.execution.backend_calls import convert_backend_error
from kbench.execution.backend_import import identify_build
from kbench.execution.jobs import BackendProbe, JobSpec
from kbench.execution.messages import JobCompleted
from kbench.initializers.base import InitializerSpec
from kbench.initializers.loader import Initializer, load_initializer, validate_centers
from kbench.metrics.loader import Metric, MetricSpec, load_metric
from kbench.process.shared_memory import map_array
from kbench.utils.hashing import compute_hash
from kbench.utils.plugins import PluginSpec
from kbench.utils.source_files import find_source_dependencies, hash_plugin_code
from kbench.utils.system_info import find_distribution, get_system_info

# A call that imported modules is repeated if it took longer than this.
_MAX_IMPORTING_CALL_SECONDS = 0.005

_initializers: dict[str, Initializer] = {}
_metrics: dict[str, Metric] = {}


@dataclass(frozen=True)
class DrawnCenters:
    """The initial centers of one start, and the wall time of the initializer's call."""

    centers: Array
    seconds: float


def import_plugin(plugin: PluginSpec) -> BackendProbe:
    """Import `plugin` and check its signature, or raise `InputError`."""
    if isinstance(plugin, MetricSpec):
        _metrics[plugin.name] = load_metric(plugin)
    elif isinstance(plugin, InitializerSpec):
        _initializers[plugin.name] = load_initializer(plugin)
        if plugin.version is not None:
            import_module("scipy.spatial.distance")  # so that no `init_time_s` includes it
            return BackendProbe(plugin.compute_version_hash(), (), {})
    dependencies = find_source_dependencies(plugin.module_names, sys.path)
    distributions = filter(None, map(find_distribution, sorted(dependencies.libraries)))
    plugin_hash = compute_hash(
        [plugin.target, plugin.options, hash_plugin_code(plugin, dependencies)],
        [identify_build(distribution) for distribution in distributions],
    )
    return BackendProbe(plugin_hash, (), get_system_info(dependencies.libraries))


def draw_centers(spec: JobSpec, start_index: int) -> DrawnCenters | JobCompleted:
    """Call the initializer of `spec`, and validate its result."""
    X = map_array(spec.X)
    seed = derive_task_seed(spec.seed, start_index)
    try:
        module_count = len(sys.modules)
        drawn = _time_initializer(_initializers[spec.init], X, spec.k, seed)
        # Imports, and Numba's compilation, which imports too, are not part of a start's cost.
        if len(sys.modules) > module_count and drawn.seconds > _MAX_IMPORTING_CALL_SECONDS:
            drawn = _time_initializer(_initializers[spec.init], X, spec.k, seed)
    except BaseException as error:
        return _convert_error(error)
    return drawn


def compute_score(spec: JobSpec, metric_name: str, centers: Array) -> float | JobCompleted | None:
    """Call a metric on the clustering that `centers` define, and validate its result."""
    X = map_array(spec.X)
    y = None if spec.y is None else map_array(spec.y)
    centers = prepare_centers(centers, spec.distance)
    labels = label_rows(X, centers, spec.distance)
    _seed_global_generators(derive_task_seed(spec.seed, 0))
    try:
        return _metrics[metric_name].compute_score(X, y, centers, labels)
    except BaseException as error:
        return _convert_error(error)


def _convert_error(error: BaseException) -> JobCompleted:
    if isinstance(error, InvalidResultError):
        return JobCompleted("error", str(error))
    return convert_backend_error(error)


def _time_initializer(initializer: Initializer, X: Array, k: int, seed: int) -> DrawnCenters:
    _seed_global_generators(seed)
    random_state = np.random.RandomState(seed)
    start_time = time.perf_counter()
    result = initializer.draw_centers(X, k, random_state)
    seconds = time.perf_counter() - start_time
    return DrawnCenters(validate_centers(result, X, k), seconds)


def _seed_global_generators(seed: int) -> None:
    """Make a plug-in that uses `np.random` or `random` give the same result in every process."""
    np.random.seed(seed)
    random.seed(seed)
