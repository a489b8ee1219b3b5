"""Reads an array of an HDF5 file."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from kbench.contract import Array
from kbench.datasets.readers.array_tables import read_named_arrays
from kbench.datasets.readers.binary_records import read_mapped_rows
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.tabular.table import Table
from kbench.errors import InputError

# The array of the points in the files of ann-benchmarks.
_DEFAULT_ARRAY_NAME = "train"


def read_hdf5(path: Path, options: FileOptions) -> Table:
    """Read `options.array`, or else ``train``, or else the only 2-D array."""
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        names: list[str] = []
        file.visit(names.append)
        if any("pandas_type" in file[name].attrs for name in names):
            raise InputError(f"{path} is in the HDF5 layout of pandas. Save it with to_parquet.")
        arrays = {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}
        array_name = (options.array or "").lstrip("/")
        if not array_name and _DEFAULT_ARRAY_NAME in arrays:
            array_name = _DEFAULT_ARRAY_NAME
        options = options.model_copy(update={"array": array_name})
        return read_named_arrays(path, arrays, options, _read_rows)


def _can_be_mapped(array: Any) -> bool:
    """Return whether the file holds `array` as one aligned block of standard floats."""
    import h5py

    if array.dtype.kind != "f" or array.id.get_type() != h5py.h5t.py_create(array.dtype):
        return False
    offset = array.id.get_offset()  # None if the array is chunked, or is stored in another file
    is_written = array.id.get_storage_size() == array.nbytes > 0
    return bool(offset is not None and is_written and offset % array.dtype.itemsize == 0)


def _read_rows(array: Any, row_indices: Array | None) -> Array:
    import h5py

    if _can_be_mapped(array):
        offset = array.id.get_offset()
        mapped_array = np.memmap(array.file.filename, array.dtype, "r", offset, array.shape)
        return read_mapped_rows(mapped_array, row_indices)
    is_text = h5py.check_string_dtype(array.dtype) is not None
    reader = array.asstr("utf-8", "replace") if is_text else array
    if row_indices is None:
        return np.asarray(reader[:])
    if array.ndim == 1:
        return np.asarray(reader[:][row_indices])
    # One read for each chunk that has a sampled row, because HDF5 decompresses whole chunks.
    chunk_indices = row_indices // (array.chunks[0] if array.chunks else 1)
    boundaries = np.flatnonzero(np.diff(chunk_indices)) + 1
    rows = np.empty((len(row_indices), *array.shape[1:]), object if is_text else array.dtype)
    for start, end in pairwise([0, *boundaries.tolist(), len(rows)]):
        indices = row_indices[start:end]
        rows[start:end] = reader[indices[0] : indices[-1] + 1][indices - indices[0]]
    return rows
