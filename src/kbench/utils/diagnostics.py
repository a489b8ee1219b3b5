"""Warnings and debug messages, through `logging`. Results are printed by `console` instead."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from kbench.utils.redaction import redact

_VERBOSE_FORMAT = "%(asctime)s.%(msecs)03d %(levelname)s %(name)s: %(message)s"


def get_logger(module_name: str) -> logging.Logger:
    """Return a module's logger. Its records are redacted before any handler receives them."""
    logger = logging.getLogger(module_name)
    logger.addFilter(_redact_record)
    return logger


@contextmanager
def log_to_stderr(verbose: bool) -> Iterator[None]:
    """Print warnings and errors. With `verbose`, print all records, with their time and module."""
    handler = logging.StreamHandler(sys.stderr)
    if verbose:
        handler.setFormatter(logging.Formatter(_VERBOSE_FORMAT, "%H:%M:%S"))
    logger = logging.getLogger("kbench")
    previous_level = logger.level
    logger.setLevel(logging.DEBUG if verbose else logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


def _redact_record(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if record.exc_info:
        message += "\n" + logging.Formatter().formatException(record.exc_info)
    record.msg = redact(message)
    record.args = None
    record.exc_info = None
    return True
