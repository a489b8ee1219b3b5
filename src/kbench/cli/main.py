"""Selects the command, and converts its errors to a message and an exit status."""

import argparse
import errno
import gc
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NoReturn

from kbench.errors import DatasetLoadError, InputError
from kbench.utils.diagnostics import get_logger, log_to_stderr
from kbench.utils.formatting import format_suggestion
from kbench.utils.redaction import redact

logger = get_logger(__name__)

# A command's module imports slow libraries inside `run`, so that --help returns immediately.
COMMAND_DESCRIPTIONS = {
    "fit": "cluster one dataset, and write its labels and centers",
    "predict": "label the rows of a file with the centers of a fit",
    "check": "run the regression gate, against a baseline or a git ref",
    "compare": "compare the output directories of two sweeps",
    "verify": "test backends against the contract",
    "report": "rebuild the results and the report of an output directory",
    "track": "log an output directory to MLflow",
    "ui": "open the MLflow dashboard",
    "list": "show experiments, datasets, backends and past sweeps",
}

_EXIT_FAILURE = 1
_EXIT_INVALID_INPUT = 2
_EXIT_INTERRUPTED = 128 + signal.SIGINT
_EXIT_BROKEN_PIPE = 128 + signal.SIGPIPE


class _RedactingParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(redact(message))


def main() -> int:
    # Garbage collection during the libraries' imports and at exit would take a fifth of a short
    # sweep's time.
    gc.set_threshold(200_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        return run_command(sys.argv[1:])
    except Exception:
        # The interpreter would print the traceback without masking the secrets in it.
        logger.exception("kbench: unexpected error")
        return 1
    finally:
        gc.freeze()


def run_command(argv: Sequence[str]) -> int:
    """Run the command that `argv` names, or a sweep if it names none. Return the exit status."""
    command_arguments = list(argv)
    command_name = "sweep"
    if command_arguments and command_arguments[0] in COMMAND_DESCRIPTIONS:
        command_name = command_arguments.pop(0)
    command = import_module(f"kbench.cli.{command_name}")
    parser = _build_parser(command_name, command)
    arguments, unknown_arguments = parser.parse_known_intermixed_args(command_arguments)
    # CI cancels a job with SIGTERM, which should clean up as Ctrl-C does.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with log_to_stderr(arguments.verbose):
        try:
            if unknown_arguments:
                _reject_unknown_argument(parser, unknown_arguments[0])
            if command_name == "sweep":
                _reject_unknown_command(arguments.settings)
            return int(command.run(arguments))
        except (InputError, DatasetLoadError, MemoryError, KeyboardInterrupt, OSError) as error:
            return _report_error(error)
        finally:
            signal.signal(signal.SIGTERM, previous_handler)


def _build_parser(command_name: str, command: ModuleType) -> argparse.ArgumentParser:
    parser = _RedactingParser(
        prog="kbench" if command_name == "sweep" else f"kbench {command_name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    parser.add_argument("--verbose", action="store_true", help="print debug messages on stderr")
    if command_name == "sweep":
        lines = ["other commands:"]
        for name, description in COMMAND_DESCRIPTIONS.items():
            lines.append(f"  kbench {name:<9} {description}")
        parser.epilog = "\n".join([*lines, "", parser.epilog or ""])
    return parser


def _reject_unknown_argument(parser: argparse.ArgumentParser, argument: str) -> NoReturn:
    flags = re.findall(r"--[\w-]+", parser.format_usage())
    hint = format_suggestion(argument.partition("=")[0], [*flags, "--help"])
    raise InputError(f"{argument} is not an option. {hint}")


def _reject_unknown_command(settings: Sequence[str]) -> None:
    if settings and "=" not in settings[0]:
        hint = format_suggestion(settings[0], COMMAND_DESCRIPTIONS)
        raise InputError(f"{settings[0]} is neither a command nor KEY=VALUE. {hint}")


def _report_error(error: BaseException) -> int:
    """Log the message for `error`, and return its exit status."""
    logger.debug("The command raised %s.", type(error).__name__, exc_info=error)
    if isinstance(error, KeyboardInterrupt):
        logger.error("\n%s", str(error) or "Interrupted.")
        return _EXIT_INTERRUPTED
    if isinstance(error, OSError) and error.errno == errno.EPIPE:  # as in `kbench list | head`
        return _EXIT_BROKEN_PIPE
    if isinstance(error, MemoryError):
        reason = str(error) or "an allocation failed"
        logger.error("kbench: out of memory (%s). Use a smaller dataset.", reason)
    else:
        notes = getattr(error, "__notes__", [])
        logger.error("kbench: %s", "\n".join([str(error), *notes]))
    return _EXIT_FAILURE if isinstance(error, DatasetLoadError) else _EXIT_INVALID_INPUT
