"""A temporary directory that never outlives the process that created it."""

import subprocess
import tempfile

# The second attempt removes what a process wrote just before it was killed.
_WATCHDOG_SCRIPT = 'read line; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }'


class ScratchDirectory:
    """The directory `path`. It is removed by `close` or when this process ends, even by SIGKILL."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="kbench-")
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG_SCRIPT, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def close(self) -> None:
        if self._watchdog.returncode is None:
            self._watchdog.communicate(b"\n")
