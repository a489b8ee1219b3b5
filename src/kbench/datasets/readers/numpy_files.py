"""Reads .npy and .npz files. Pickled objects are never loaded."""

import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from kbench.contract import Array
from kbench.datasets.readers.array_tables import read_array_table, read_named_arrays
from kbench.datasets.readers.binary_records import read_mapped_rows
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.readers.sparse_files import read_sparse_npz
from kbench.datasets.size_limit import check_memory
from kbench.datasets.tabular.table import Table

# scipy.sparse.save_npz writes an array named format, and one of these.
_SPARSE_INDEX_NAMES = {"indptr", "row", "coords", "offsets"}


def read_npy(path: Path, options: FileOptions) -> Table:
    """Read an array with one row for each point, or with named fields."""
    mapped_array = np.lib.format.open_memmap(path, "r")  # Reads only the header; rejects pickles.
    return read_array_table(mapped_array, path.name, options, read_mapped_rows)


def read_npz(path: Path, options: FileOptions) -> Table:
    """Read a sparse matrix, or else the named arrays."""
    with zipfile.ZipFile(path) as zip_file:
        byte_count = sum(member.file_size for member in zip_file.infolist())
    check_memory(f"{path}, decompressed,", byte_count)
    arrays = {}
    skipped_parts = {}
    with np.load(path) as archive:
        if "format" in archive and _SPARSE_INDEX_NAMES & set(archive):
            return read_sparse_npz(path)
        for name in archive:
            try:
                arrays[name] = np.asarray(archive[name])
            except ValueError:
                skipped_parts[f"array {name}"] = "pickled objects"
    table = read_named_arrays(path, arrays, options, _select_rows)
    return replace(table, skipped_parts=skipped_parts | table.skipped_parts)


def _select_rows(array: Array, row_indices: Array | None) -> Array:
    return array if row_indices is None else array[row_indices]
