"""Reads selected fixed-size records of a binary file."""

from io import FileIO
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from kbench.contract import Array


def read_mapped_rows(mapped_array: Any, row_indices: Array | None) -> Array:
    """Return these rows of a read-only `numpy.memmap`, or all for None, as a writable array."""
    path, dtype, offset = mapped_array.filename, mapped_array.dtype, mapped_array.offset
    is_row_major = mapped_array.flags.c_contiguous
    if row_indices is None:
        # A copy-on-write mapping needs no memory beside the page cache, and never changes the file.
        order: Literal["C", "F"] = "C" if is_row_major else "F"
        return np.asarray(np.memmap(path, dtype, "c", offset, mapped_array.shape, order))
    if not is_row_major:
        return np.asarray(mapped_array[row_indices])
    rows = np.empty((len(row_indices), *mapped_array.shape[1:]), dtype)
    with open(path, "rb", buffering=0) as file:
        read_records(file, offset, row_indices, rows)
    return rows


def read_records(file: FileIO, offset: int, record_indices: Array, output: Array) -> None:
    """Fill the rows of `output` with these records, of which record 0 is at byte `offset`.

    A memory map would also load the pages around each record, so a sample would need as much
    resident memory as the whole file.
    """
    record_bytes = output[:1].nbytes
    output_bytes = output.reshape(-1).view(np.uint8)
    gap_indices = np.flatnonzero(np.diff(record_indices) != 1) + 1
    for start, end in pairwise([0, *gap_indices.tolist(), len(record_indices)]):
        file.seek(offset + int(record_indices[start]) * record_bytes)
        unfilled_bytes = output_bytes[start * record_bytes : end * record_bytes].data
        while unfilled_bytes:  # One call reads at most 2 GB.
            byte_count = file.readinto(unfilled_bytes)
            if not byte_count:
                raise EOFError("the file ends before its last row")
            unfilled_bytes = unfilled_bytes[byte_count:]
