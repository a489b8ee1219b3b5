"""Reads TEXMEX's .fvecs and .bvecs files: each row is its int32 length, followed by its values."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kbench.contract import Array
from kbench.datasets.readers.array_tables import read_array_table
from kbench.datasets.readers.binary_records import read_records
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.tabular.table import Table

_LENGTH_DTYPE = np.dtype("<i4")
_VALUE_DTYPES: dict[str, np.dtype[np.generic]] = {
    ".fvecs": np.dtype("<f4"),
    ".bvecs": np.dtype("u1"),
}
_BLOCK_BYTES = 1 << 20


@dataclass(frozen=True)
class _VectorFile:
    """The layout of a file, and the attributes of the array that it is read as."""

    path: Path
    record_dtype: np.dtype[np.void]
    shape: tuple[int, int]
    ndim = 2
    dtype = np.dtype(np.float32)


def read_vecs(path: Path, options: FileOptions) -> Table:
    """Read the vectors as float32, which holds both formats' values exactly."""
    value_dtype = _VALUE_DTYPES[options.format_suffix]
    file_bytes = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(_LENGTH_DTYPE.itemsize), "little", signed=True)
    record_bytes = _LENGTH_DTYPE.itemsize + length * value_dtype.itemsize
    if length < 1 or file_bytes % record_bytes:
        raise ValueError(
            f"row 0 has the dimension {length:,}, and the file's {file_bytes:,} bytes are not a "
            "whole number of such rows"
        )
    record_dtype = np.dtype([("length", _LENGTH_DTYPE), ("values", value_dtype, (length,))])
    vector_file = _VectorFile(path, record_dtype, (file_bytes // record_bytes, length))
    return read_array_table(vector_file, path.name, options, _read_rows)


def _read_rows(vector_file: _VectorFile, row_indices: Array | None) -> Array:
    row_count, length = vector_file.shape
    if row_indices is None:
        row_indices = np.arange(row_count)
    X = np.empty((len(row_indices), length), vector_file.dtype)
    block_length = max(_BLOCK_BYTES // vector_file.record_dtype.itemsize, 1)
    buffer = np.empty(block_length, vector_file.record_dtype)
    with vector_file.path.open("rb", buffering=0) as file:
        for start in range(0, len(X), block_length):
            block_indices = row_indices[start : start + block_length]
            records = buffer[: len(block_indices)]
            read_records(file, 0, block_indices, records)
            _check_lengths(records["length"], length, block_indices)
            X[start : start + block_length] = records["values"]
    return X


def _check_lengths(lengths: Array, expected_length: int, row_indices: Array) -> None:
    index = np.argmax(lengths != expected_length)
    if lengths[index] != expected_length:
        raise ValueError(
            f"row {row_indices[index]:,} has the dimension {lengths[index]:,}, but row 0 has "
            f"{expected_length:,}"
        )
