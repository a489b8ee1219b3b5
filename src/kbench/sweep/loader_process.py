"""Runs dataset plug-ins in a child process, where a crash or a hang cannot end the sweep."""

import os

from kbench.datasets.base import Dataset
from kbench.datasets.sources.plugin import PluginSource
from kbench.errors import DatasetLoadError, InputError
from kbench.execution.backend_import import initialize_process
from kbench.process.supervisor import ProcessError, ProcessTimeoutError, SupervisedProcess
from kbench.utils.diagnostics import get_logger

logger = get_logger(__name__)

_IMPORT_TIMEOUT_SECONDS = 120


class LoaderProcess:
    """One process for all loaders of a sweep. It starts on first use, and again after a failure."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._child: SupervisedProcess | None = None

    def load_dataset(self, name: str, source: PluginSource) -> Dataset:
        """Return the loader's data.

        Raises:
            InputError: The loader cannot be imported, or its signature or an option is invalid.
            DatasetLoadError: It raised, crashed, timed out or returned invalid data.
        """
        child = self._import_loader(name, source)
        try:
            return child.call(source.load, timeout=self._timeout)
        except (ProcessError, RuntimeError, InputError) as error:
            logger.debug("Output of dataset %s:\n%s", name, child.take_output())
            self.close()
            reason = str(error).removeprefix("InvalidResultError: ")
            message = f"dataset {source.target}: {reason}"
            raise DatasetLoadError(message, _get_trial_status(error)) from None

    def close(self) -> None:
        if self._child is not None:
            self._child.close()
            self._child = None

    def _import_loader(self, name: str, source: PluginSource) -> SupervisedProcess:
        try:
            if self._child is None:
                # A fixed hash seed keeps the order of a loader's sets the same in every run.
                self._child = SupervisedProcess({"PYTHONHASHSEED": "0", **os.environ})
                self._child.call(initialize_process, os.getcwd())
            self._child.call(source.validate_loader, timeout=_IMPORT_TIMEOUT_SECONDS)
        except (ProcessError, RuntimeError) as error:
            raise InputError(f"dataset {name} cannot be imported: {error}.") from None
        return self._child


def _get_trial_status(error: Exception) -> str:
    if isinstance(error, ProcessTimeoutError):
        return "timeout"
    return "crash" if isinstance(error, ProcessError) else "error"
