"""Read-only arrays that child processes map into memory without a copy."""

import math
import mmap
import tempfile
import threading
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from kbench.process.scratch_directory import ScratchDirectory


@dataclass(frozen=True)
class SharedArrayHandle:
    """An array's location in a `SharedArrayStore`. Valid in each process that inherited `fd`.

    Attributes:
        csr_components: For a CSR matrix, the handles of its `data`, `indices` and `indptr`.
    """

    fd: int
    offset: int
    shape: tuple[int, ...]
    dtype: str
    csr_components: tuple["SharedArrayHandle", ...] = ()

    def open(self) -> Any:
        """Return the array or CSR matrix, in a new read-only mapping."""
        if self.csr_components:
            from scipy.sparse import csr_array

            return csr_array(tuple(handle.open() for handle in self.csr_components), self.shape)
        byte_count = math.prod(self.shape) * np.dtype(self.dtype).itemsize
        if byte_count == 0:  # To mmap, a length of zero means the whole file.
            return np.empty(self.shape, self.dtype)
        # MAP_POPULATE keeps the page faults of the first access out of timed calls.
        flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)
        mapping = mmap.mmap(self.fd, byte_count, flags, mmap.PROT_READ, offset=self.offset)
        return np.frombuffer(mapping, self.dtype).reshape(self.shape)


@cache
def map_array(handle: SharedArrayHandle) -> Any:
    """Return the array, which stays mapped for the lifetime of this child process."""
    return handle.open()


class SharedArrayStore:
    """Arrays in an unlinked temporary file, so that no copy of them remains after a SIGKILL."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.fd = self._file.fileno()
        self._scratch_directory: ScratchDirectory | None = None
        self._lock = threading.Lock()

    def get_scratch_directory(self) -> str:
        """Return a directory for named copies of the arrays, which is removed with the store."""
        with self._lock:
            self._scratch_directory = self._scratch_directory or ScratchDirectory()
            return self._scratch_directory.path

    def share(self, array: Any) -> SharedArrayHandle:
        """Append a copy of an array or a CSR matrix at the next offset that can be mapped."""
        if not isinstance(array, np.ndarray):
            components = tuple(map(self.share, (array.data, array.indices, array.indptr)))
            return replace(components[0], shape=array.shape, csr_components=components)
        padding = -self._file.tell() % mmap.ALLOCATIONGRANULARITY
        offset = self._file.seek(self._file.tell() + padding)
        self._file.write(np.ascontiguousarray(array).data)
        self._file.flush()
        return SharedArrayHandle(self.fd, offset, array.shape, array.dtype.str)

    def close(self) -> None:
        self._file.close()
        if self._scratch_directory:
            self._scratch_directory.close()
