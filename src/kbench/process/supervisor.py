"""A Python child process that runs functions, with timeouts and captured output."""

import contextlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, TypeVar

from kbench.process import bootstrap
from kbench.process.group import ProcessGroup
from kbench.process.program_run import describe_exit_status
from kbench.process.rpc_messages import CallRequest, ErrorReply, ValueReply, serialize_message

T = TypeVar("T")

# What another interpreter imports from this one's environment. threadpoolctl is one Python file.
_PARENT_MODULE_NAMES = ("kbench", "kbench.implementations", "threadpoolctl")
_MAX_OUTPUT_BYTES = 4000
_POLL_INTERVAL_SECONDS = 0.25
_EXIT_TIMEOUT_SECONDS = 2
# The first token of the output, if another token follows it.
_FIRST_TOKEN_PATTERN = re.compile(rb"^[^\s\0]*(?=[\s\0]+\S)")


class ProcessError(Exception):
    """The child process is no longer running, and sent no reply."""


class ProcessExitedError(ProcessError):
    """The child process exited before it replied."""


class ProcessTimeoutError(ProcessError):
    """The child process did not reply within the timeout, and was killed."""


class SupervisedProcess:
    """Calls module-level functions in a child process, and captures what it prints.

    Args:
        environment: The child's environment variables.
        pass_fds: File descriptors that the child inherits.
        interpreter: A Python that has NumPy. By default the child is this interpreter, with this
            process's `sys.path`.
    """

    def __init__(
        self,
        environment: Mapping[str, str],
        pass_fds: Sequence[int] = (),
        interpreter: Path | None = None,
    ) -> None:
        self._connection, child_connection = Pipe()
        self._output_file = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._output_tail = b""
        program = str(interpreter or sys.executable)
        self._group = ProcessGroup(
            [program, "-u", bootstrap.__file__, str(child_connection.fileno())],
            env={**environment, **_get_import_variables(environment, interpreter)},
            pass_fds=[child_connection.fileno(), *pass_fds],
            stdout=self._output_file,
            stderr=self._output_file,
        )
        child_connection.close()
        self.pid = self._group.leader.pid
        self._is_suspended = False

    def suspend(self) -> None:
        """Stop the child and its subprocesses from using any CPU time until the next `send`."""
        if not self._is_suspended:
            self._is_suspended = True
            self._group.send_signal(signal.SIGSTOP)

    def send(self, function: Callable[..., object], *arguments: object) -> None:
        """Start a call. Its return value, or each value that it yields, takes one `receive`."""
        if self._is_suspended:
            self._is_suspended = False
            self._group.send_signal(signal.SIGCONT)
        # If the child has exited, the next `receive` reports that.
        with contextlib.suppress(OSError):
            self._connection.send_bytes(serialize_message(CallRequest(function, arguments)))

    def receive(self, timeout: float | None = None) -> Any:
        """Return the next value that the child sends.

        Raises:
            InputError: The function raised it.
            RuntimeError: The function raised any other exception.
            ProcessExitedError: The child exited.
            ProcessTimeoutError: No reply arrived within `timeout` seconds.
        """
        try:
            self._wait_for_reply(timeout)
            reply: ValueReply | ErrorReply = self._connection.recv()
        except (EOFError, OSError):
            raise ProcessExitedError(self._describe_exit()) from None
        if isinstance(reply, ErrorReply):
            raise reply.error
        return reply.value

    def call(
        self, function: Callable[..., T], *arguments: object, timeout: float | None = None
    ) -> T:
        """Return `function(*arguments)`, computed in the child. Raises as `receive` does."""
        self.send(function, *arguments)
        result: T = self.receive(timeout)
        return result

    def take_output(self) -> str:
        """Return the end of what the child has printed, and clear it."""
        self._drain_output()
        output = self._output_tail.decode(errors="replace")
        self._output_tail = b""
        return output

    def kill(self) -> None:
        """Kill the child, from any thread. A pending `receive` raises `ProcessExitedError`."""
        self._group.close()

    def close(self) -> None:
        self.kill()
        self._connection.close()
        self._output_file.close()

    def _wait_for_reply(self, timeout: float | None) -> None:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        while True:
            remaining_seconds = max(deadline - time.monotonic(), 0)
            if self._connection.poll(min(_POLL_INTERVAL_SECONDS, remaining_seconds)):
                return
            self._drain_output()
            # A process that the child forked can keep the connection open after the child exits.
            if self._group.leader.poll() is not None:
                raise EOFError
            if time.monotonic() >= deadline:
                self.kill()
                raise ProcessTimeoutError(f"no result within {timeout:g} s")

    def _drain_output(self) -> None:
        """Keep only the end of the output, so that endless printing cannot fill the disk."""
        if self._output_file.closed:
            return
        output_fd = self._output_file.fileno()
        byte_count = os.fstat(output_fd).st_size
        if byte_count == 0:
            return
        offset = max(0, byte_count - _MAX_OUTPUT_BYTES)
        output = self._output_tail + os.pread(output_fd, _MAX_OUTPUT_BYTES, offset)
        self._output_tail = output[-_MAX_OUTPUT_BYTES:]
        if offset > 0 or len(output) > _MAX_OUTPUT_BYTES:
            # The first token may be the rest of a secret, which could not be redacted.
            self._output_tail = _FIRST_TOKEN_PATTERN.sub(b"", self._output_tail)
        self._output_file.truncate(0)

    def _describe_exit(self) -> str:
        """Wait for the child to exit, and return a message with its exit status or signal."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._group.leader.wait(_EXIT_TIMEOUT_SECONDS)
        self.kill()
        return f"the process {describe_exit_status(self._group.leader.returncode)}"


def _get_import_variables(
    environment: Mapping[str, str], interpreter: Path | None
) -> dict[str, str]:
    """Return the environment variables by which the child finds its modules."""
    file_names = {}
    if interpreter is None:
        # Without the current directory, a user's random.py cannot shadow the standard library's.
        search_path = [entry for entry in sys.path if Path(entry).resolve() != Path.cwd()]
    else:
        user_entries = environment.get("PYTHONPATH", "").split(os.pathsep)
        search_path = [entry for entry in user_entries if Path(entry).name != "site-packages"]
        specs = filter(None, map(find_spec, _PARENT_MODULE_NAMES))
        file_names = {spec.name: spec.origin for spec in specs}
    return {
        "PYTHONPATH": os.pathsep.join(search_path),
        bootstrap.MODULES_VARIABLE: json.dumps(file_names),
    }
