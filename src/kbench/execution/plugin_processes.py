"""The processes of one worker's initializers and metrics: one for each, with a timeout on calls.

A plug-in that crashes, hangs or patches a library therefore affects no other result.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from kbench.contract import Array
from kbench.errors import InputError
from kbench.execution.jobs import BackendProbe, JobSpec
from kbench.execution.messages import JobCompleted
from kbench.execution.plugin_calls import DrawnCenters, compute_score, draw_centers, import_plugin
from kbench.execution.process_registry import IMPORT_TIMEOUT_SECONDS, ProcessRegistry
from kbench.initializers.base import InitializerSpec
from kbench.metrics.loader import MetricSpec
from kbench.process.supervisor import ProcessError, ProcessTimeoutError, SupervisedProcess
from kbench.utils.diagnostics import get_logger
from kbench.utils.plugins import PluginSpec
from kbench.utils.redaction import register_secrets

logger = get_logger(__name__)

T = TypeVar("T")

# After this many consecutive timeouts on a dataset and k, a metric is no longer called for them.
_MAX_METRIC_TIMEOUTS = 2
_SKIPPED_METRIC = JobCompleted("timeout", "not called, because its earlier calls timed out")


class PluginProcesses:
    """Starts each plug-in's process when it is first needed, and again after a failure.

    Each has one thread, as the evaluator does, and is suspended between calls.
    """

    def __init__(self, registry: ProcessRegistry) -> None:
        self._registry = registry
        self._children: dict[str, SupervisedProcess] = {}
        self._probes: dict[str, BackendProbe] = {}
        self._starts_key: object = None
        self._starts: dict[int, DrawnCenters | JobCompleted] = {}
        self._metric_timeout_counts: Counter[tuple[str, str, int]] = Counter()

    def probe_plugin(self, plugin: PluginSpec) -> BackendProbe:
        """Import `plugin` in its process, unless that was done before, or raise `InputError`."""
        if plugin.key not in self._probes:
            self._get_child(plugin)
        return self._probes[plugin.key]

    def draw_centers(
        self, spec: JobSpec, initializer: InitializerSpec, start_index: int
    ) -> DrawnCenters | JobCompleted:
        """Return a start's centers or its failure. Consecutive jobs on the same starts share it."""
        starts_key = (spec.X, spec.k, spec.init, spec.seed)
        if starts_key != self._starts_key:
            self._starts_key = starts_key
            self._starts = {}
        if start_index not in self._starts:
            self._starts[start_index] = self._call(initializer, draw_centers, spec, start_index)
        return self._starts[start_index]

    def compute_score(
        self, spec: JobSpec, metric: MetricSpec, centers: Array
    ) -> float | JobCompleted | None:
        """Return the metric's value for `centers`, None if it is undefined, or its failure."""
        key = (metric.name, spec.dataset, spec.k)
        if self._metric_timeout_counts[key] >= _MAX_METRIC_TIMEOUTS:
            return _name_plugin(metric, _SKIPPED_METRIC)
        reply = self._call(metric, compute_score, spec, metric.name, centers)
        if isinstance(reply, JobCompleted) and reply.status == "timeout":
            self._metric_timeout_counts[key] += 1
        else:
            del self._metric_timeout_counts[key]
        return reply

    def _call(
        self, plugin: PluginSpec, function: Callable[..., T], spec: JobSpec, *arguments: object
    ) -> T | JobCompleted:
        child = self._get_child(plugin)
        reply: T | JobCompleted
        spec = replace(spec, initializer=None, plugin_metrics=())  # Their pickles can be large.
        try:
            reply = child.call(function, spec, *arguments, timeout=spec.timeout)
            child.suspend()
            output = child.take_output()
            if output:
                logger.debug("%s printed: %s", plugin.key, output)
        except ProcessError as error:
            self._registry.close_child(self._children.pop(plugin.key))
            status = "timeout" if isinstance(error, ProcessTimeoutError) else "crash"
            reply = JobCompleted(status, str(error))
        if isinstance(reply, JobCompleted):
            return _name_plugin(plugin, reply)
        return reply

    def _get_child(self, plugin: PluginSpec) -> SupervisedProcess:
        if plugin.key in self._children:
            return self._children[plugin.key]
        register_secrets(plugin.options)
        try:
            child = self._registry.start_user_process(thread_count=1)
            probe = child.call(import_plugin, plugin, timeout=IMPORT_TIMEOUT_SECONDS)
        except (ProcessError, RuntimeError) as error:
            raise InputError(f"{plugin.key} cannot be imported: {error}.") from None
        child.suspend()
        first_probe = self._probes.setdefault(plugin.key, probe)
        if probe.backend_hash != first_probe.backend_hash:
            raise InputError(
                f"The code of {plugin.key} changed during the sweep, and its results would mix "
                "two versions. Run the command again."
            )
        self._children[plugin.key] = child
        return child


def _name_plugin(plugin: PluginSpec, failure: JobCompleted) -> JobCompleted:
    return JobCompleted(failure.status, f"{plugin.key}: {failure.error}")
