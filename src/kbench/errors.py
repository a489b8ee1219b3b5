"""Errors that are shown to users as a message, without a traceback."""

from kbench.utils.redaction import redact


class InputError(ValueError):
    """An invalid setting, parameter or dataset. The command exits with status 2.

    Args:
        message: Names the invalid value and its cause. Secrets in it are masked.
    """

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InvalidResultError(Exception):
    """A plug-in returned something that its contract does not allow."""


class DatasetLoadError(Exception):
    """A dataset plug-in raised, crashed, timed out or returned invalid data. The exit status is 1.

    Args:
        status: The status of the dataset's trials.
    """

    def __init__(self, message: str, status: str) -> None:
        super().__init__(redact(message))
        self.status = status


class MeasurementError(Exception):
    """The gate cannot reach a verdict. The message gives the cause and a hint."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM. The message gives the command that resumes the sweep."""
