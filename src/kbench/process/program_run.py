"""Runs a program to its end, times it, and forwards what it prints."""

import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_MAX_KEPT_BYTES = 1 << 16
_MAX_ERROR_LINE_COUNT = 3
_POLL_INTERVAL_SECONDS = 0.01


@dataclass(frozen=True)
class ProgramRun:
    """A finished process.

    Attributes:
        seconds: The wall time from its start to its exit.
        last_line: The last non-empty line of its standard output.
        error_output: The last lines of its standard error.
    """

    return_code: int
    seconds: float
    last_line: str
    error_output: str


def run_program(arguments: Sequence[str], directory: Path) -> ProgramRun:
    """Run `arguments` in `directory`, without a shell, in this process's group.

    Its output goes to this process's standard error, except for a JSON object on the last line.
    """
    output = b""
    error_output = b""
    unforwarded_output = b""
    start_time = time.perf_counter()
    with (
        subprocess.Popen(
            arguments, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process,
        selectors.DefaultSelector() as selector,
    ):
        for stream in filter(None, (process.stdout, process.stderr)):
            selector.register(stream, selectors.EVENT_READ)
        while selector.get_map():
            # A process that the program started can keep the pipes open after it has exited.
            has_exited = process.poll() is not None
            events = selector.select(0 if has_exited else _POLL_INTERVAL_SECONDS)
            if has_exited and not events:
                break
            for key, _ in events:
                chunk = os.read(key.fd, _MAX_KEPT_BYTES)
                if not chunk:
                    selector.unregister(key.fileobj)
                elif key.fileobj is process.stdout:
                    output = (output + chunk)[-_MAX_KEPT_BYTES:]
                    unforwarded_output = _forward_output(unforwarded_output + chunk)
                else:
                    error_output = (error_output + chunk)[-_MAX_KEPT_BYTES:]
                    sys.stderr.buffer.write(chunk)
        return_code = process.wait()
        seconds = time.perf_counter() - start_time
    last_line = _get_last_lines(output, 1)
    error_lines = _get_last_lines(error_output, _MAX_ERROR_LINE_COUNT)
    return ProgramRun(return_code, seconds, last_line, error_lines)


def describe_exit_status(return_code: int) -> str:
    """Return the predicate of a sentence about a process that ended with `return_code`."""
    if return_code >= 0:
        return f"exited with status {return_code}"
    signal_number = -return_code
    signal_names = {member.value: member.name for member in signal.Signals}
    signal_name = signal_names.get(signal_number, f"signal {signal_number}")
    message = f"was killed by {signal_name}"
    if signal_number == signal.SIGKILL:
        message += ", as happens when memory runs out"
    return message


def _forward_output(output: bytes) -> bytes:
    """Print `output`, except for a last line that may be a JSON object. Return that line."""
    line_offset = output.rstrip().rfind(b"\n") + 1
    last_line = output[line_offset:]
    if not last_line.startswith(b"{") or len(last_line) > _MAX_KEPT_BYTES:
        line_offset = len(output)
    sys.stderr.buffer.write(output[:line_offset])
    return output[line_offset:]


def _get_last_lines(output: bytes, line_count: int) -> str:
    lines = output.decode(errors="replace").strip().splitlines()
    return "\n".join(lines[-line_count:])
