"""Selects the reader for a file by its suffix."""

import csv
import errno
import lzma
import os
import tarfile
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kbench.datasets.readers.arff import read_arff
from kbench.datasets.readers.delimited import DEFAULT_SEPARATORS, read_delimited
from kbench.datasets.readers.excel import read_workbook
from kbench.datasets.readers.hdf5 import read_hdf5
from kbench.datasets.readers.numpy_files import read_npy, read_npz
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.readers.parquet import find_parquet_parts, read_parquet
from kbench.datasets.readers.sparse_files import (
    has_svmlight_content,
    read_matrix_market,
    read_svmlight,
)
from kbench.datasets.readers.vecs import read_vecs
from kbench.datasets.size_limit import check_memory
from kbench.datasets.tabular.table import Table
from kbench.errors import InputError
from kbench.utils.diagnostics import get_logger

logger = get_logger(__name__)


@dataclass(frozen=True)
class _FileFormat:
    """A reader, and the names of the format-specific settings that it accepts.

    Attributes:
        name: If it is set, an error says that the file is truncated or is not of this format.
        reads_sample: Whether the reader holds only the rows of `dataset.sample` in memory.
    """

    reader: Callable[[Path, FileOptions], Table]
    settings: tuple[str, ...] = ()
    name: str = ""
    reads_sample: bool = False


_LAYOUT_SETTINGS = ("header", "skip", "footer", "decimal", "thousands")
_DELIMITED_FORMAT = _FileFormat(read_delimited, (*_LAYOUT_SETTINGS, "sep", "encoding"))
_SVMLIGHT_FORMAT = _FileFormat(read_svmlight, name="svmlight")
_HDF5_FORMAT = _FileFormat(read_hdf5, ("array",), "HDF5", reads_sample=True)
_FORMATS_BY_SUFFIX = {
    ".parquet": _FileFormat(read_parquet, reads_sample=True),
    ".pq": _FileFormat(read_parquet, reads_sample=True),
    ".xlsx": _FileFormat(read_workbook, (*_LAYOUT_SETTINGS, "sheet")),
    ".xlsm": _FileFormat(read_workbook, (*_LAYOUT_SETTINGS, "sheet")),
    ".arff": _FileFormat(read_arff, ("encoding",)),
    ".npy": _FileFormat(read_npy, name=".npy", reads_sample=True),
    ".npz": _FileFormat(read_npz, ("array",), ".npz"),
    ".fvecs": _FileFormat(read_vecs, name=".fvecs", reads_sample=True),
    ".bvecs": _FileFormat(read_vecs, name=".bvecs", reads_sample=True),
    ".mtx": _FileFormat(read_matrix_market, name="Matrix Market"),
    ".mm": _FileFormat(read_matrix_market, name="Matrix Market"),
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), _HDF5_FORMAT),
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), _SVMLIGHT_FORMAT),
}
# A float64 takes at most about 26 characters as text.
_MAX_FILE_BYTES_PER_MEMORY_BYTE = 4
_FORMAT_SPECIFIC_SETTINGS = sorted([*_DELIMITED_FORMAT.settings, "sheet", "array"])
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_UNSUPPORTED_SUFFIXES = (
    ".xls .xlsb .ods .json .jsonl .pkl .pickle .feather .mat .ivecs .rds .rdata .sav .dta .zst"
)
_INVALID_FILE_ERRORS = (
    OSError,
    ValueError,
    LookupError,
    EOFError,
    OverflowError,
    RuntimeError,  # from h5py and zipfile
    tokenize.TokenError,  # from the header of a .npy file
    SyntaxError,
    csv.Error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


def read_file(options: FileOptions, separators: str = DEFAULT_SEPARATORS) -> Table:
    """Read `options.path` in the format of its suffix.

    A file with an unknown suffix is read as text whose field separator is one of `separators`.
    """
    path = Path(options.path or "").expanduser()
    _check_suffix(path, options.format_suffix)
    file_format = _get_file_format(options)
    for name in _FORMAT_SPECIFIC_SETTINGS:
        is_default = getattr(options, name) == FileOptions.model_fields[name].default
        if not is_default and name not in file_format.settings:
            raise InputError(f"dataset.{name} does not apply to the format of {path.name}.")
    logger.debug("Reading %s with %s", path, file_format.reader.__name__)
    try:
        file_bytes = sum(file.stat().st_size for file in _list_files(path))
        if not file_format.reads_sample:
            check_memory(str(path), file_bytes // _MAX_FILE_BYTES_PER_MEMORY_BYTE)
        elif path.is_file() and path.name != options.uncompressed_path.name:
            raise InputError(f"{path} is compressed. Decompress it first.")
        if file_format is _DELIMITED_FORMAT:
            if not options.sep and has_svmlight_content(path):
                file_format = _SVMLIGHT_FORMAT
            else:
                return read_delimited(path, options, separators)
        return file_format.reader(path, options)
    except InputError:
        raise
    except _INVALID_FILE_ERRORS as error:
        if isinstance(error, OSError) and error.errno == errno.ENOMEM:  # a failed memory mapping
            raise MemoryError(f"{path} cannot be mapped") from None
        message = f"Cannot read {path}: {str(error).strip()}"
        is_system_error = isinstance(error, OSError) and error.errno is not None
        if file_format.name and not is_system_error:
            message = (
                f"{message.rstrip('.')}. The file is truncated, inconsistent, or not in the "
                f"{file_format.name} format."
            )
        raise InputError(message) from None


def needs_header_detection(options: FileOptions) -> bool:
    """Return whether the format of `options.path` does not distinguish a header from data."""
    return "header" in _get_file_format(options).settings


def _get_file_format(options: FileOptions) -> _FileFormat:
    if os.path.isdir(os.path.expanduser(options.path or "")):
        return _FORMATS_BY_SUFFIX[".parquet"]
    return _FORMATS_BY_SUFFIX.get(options.format_suffix, _DELIMITED_FORMAT)


def _check_suffix(path: Path, suffix: str) -> None:
    if suffix in _DATABASE_SUFFIXES:
        raise InputError(
            f"{path} is a database. Read it with dataset=sql dataset.url=sqlite:///{path}"
        )
    if suffix in _UNSUPPORTED_SUFFIXES.split():
        raise InputError(f"kbench does not read {suffix} files. Save {path} as CSV or Parquet.")


def _list_files(path: Path) -> list[Path]:
    """Return the file `path`, or the Parquet parts in the directory `path`."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"There is no file {path.absolute()}. Check dataset.path.")
    part_paths = find_parquet_parts(path)
    if not part_paths:
        raise InputError(f"There is no file *.parquet in {path.absolute()}. Check dataset.path.")
    return part_paths
