"""A process group that never outlives the process that started it."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Sequence
from typing import Any

# Kills the process group $0 once standard input has a line or is closed.
_WATCHDOG_SCRIPT = 'read line; kill -s KILL -- "-$0"'


class ProcessGroup:
    """A command and its descendants. They are killed by `close`, or when this process exits.

    Args:
        command: The program and its arguments.
        popen_options: Keyword arguments for `subprocess.Popen`.
    """

    def __init__(self, command: Sequence[str], **popen_options: Any) -> None:
        self.leader = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, start_new_session=True, **popen_options
        )
        # The watchdog's read returns when this end of the pipe closes, even after SIGKILL. A
        # thread in the child could not react while native code holds the GIL.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG_SCRIPT, str(self.leader.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._lock = threading.Lock()

    def send_signal(self, signal_number: int) -> None:
        """Signal every process of the group, unless the group was closed."""
        with self._lock, contextlib.suppress(ProcessLookupError, PermissionError):
            if self._watchdog.returncode is None:
                os.killpg(self.leader.pid, signal_number)

    def close(self) -> None:
        """Kill the group and wait for its leader. Idempotent and thread-safe."""
        with self._lock:
            if self._watchdog.returncode is None:
                self._watchdog.communicate(b"\n")
                self.leader.wait()
