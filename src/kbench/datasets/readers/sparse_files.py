"""Reads SciPy's sparse .npz, Matrix Market and svmlight files."""

import io
import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from kbench.core.matrix import is_sparse
from kbench.datasets.readers.array_tables import convert_to_table
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.readers.text_stream import open_binary
from kbench.datasets.size_limit import check_memory
from kbench.datasets.sparse_matrix import convert_to_csr
from kbench.datasets.tabular.table import Table

# A float64 value and two int32 indices.
_COORDINATE_ENTRY_BYTES = 16
_MAX_HEADER_BYTES = 1 << 20
_COMMENTS_PATTERN = re.compile(rb"(\s*%.*)*")
_SNIFFED_BYTES = 1 << 16
# A line that starts with a label and two INDEX:VALUE pairs, unless both could be times like 12:30.
_SVMLIGHT_LINE_PATTERN = re.compile(
    rb"^[-+.\d]+([ \t]+qid:\d+)?(?![ \t]+\d+:[0-5]\d[ \t]+\d+:[0-5]\d\s)"
    rb"([ \t]+\d+:[-+.\deE]+(?=\s)){2}",
    re.MULTILINE,
)


def read_sparse_npz(path: Path) -> Table:
    from scipy.sparse import load_npz

    return Table([], [], sparse_features=convert_to_csr(load_npz(path)))


def read_matrix_market(path: Path, options: FileOptions) -> Table:
    """Read a file in the coordinate format as sparse data, and one in the array format as dense."""
    from scipy.io import mminfo, mmread

    with ExitStack() as stack, open_binary(path, stack) as stream:
        content = stream.read()
    has_final_newline = content.endswith(b"\n")
    if not has_final_newline:
        content += b"\n"  # Without it, SciPy's parser can crash on the last line.
    _, _, entry_count, _, value_type, _ = mminfo(io.BytesIO(content[:_MAX_HEADER_BYTES]))
    _check_entry_characters(content, value_type)
    check_memory(f"{path}, with {entry_count:,} entries,", entry_count * _COORDINATE_ENTRY_BYTES)
    # SciPy reads a file faster than a Python stream.
    is_unchanged = path == options.uncompressed_path.expanduser() and has_final_newline
    matrix = mmread(path if is_unchanged else io.BytesIO(content))
    if not is_sparse(matrix):
        return convert_to_table(matrix, path.name)
    return Table([], [], sparse_features=convert_to_csr(matrix))


def _check_entry_characters(content: bytes, value_type: str) -> None:
    """Reject the numbers of which SciPy would read only the start, as in 1,5 or 1.5D+02."""
    comments = _COMMENTS_PATTERN.match(content)
    start = comments.end() if comments else 0
    invalid_characters = ",dD\0." if value_type == "integer" else ",dD\0"
    for character in invalid_characters:
        offset = content.find(character.encode(), start)
        if offset >= 0:
            line_number = content.count(b"\n", 0, offset) + 1
            raise ValueError(
                f"line {line_number:,} has {character!r} in an entry of the type {value_type}"
            )
    if content[-_SNIFFED_BYTES:].rstrip().endswith((b"e", b"E", b"+", b"-")):
        raise ValueError("the last number is incomplete")


def read_svmlight(path: Path, options: FileOptions) -> Table:
    """Read the features, and the targets as the column y: the default label if they are classes."""
    from sklearn.datasets import load_svmlight_file

    with ExitStack() as stack, open_binary(path, stack) as stream:
        matrix, targets = load_svmlight_file(stream, zero_based=True)
    # As in scikit-learn, the indices start at 1 unless 0 occurs. `kbench predict` needs to know.
    first_index = int(matrix.nnz > 0 and matrix.indices.min() > 0)
    matrix.indices -= first_index
    matrix.resize(matrix.shape[0], matrix.shape[1] - first_index)
    X = convert_to_csr(matrix)
    has_classes = np.ptp(targets) > 0 and not (targets % 1).any()
    default_label = "y" if has_classes else None
    return Table(
        ["y"],
        [pd.Series(targets)],
        sparse_features=X,
        default_label=default_label,
        first_feature_index=first_index,
    )


def has_svmlight_content(path: Path) -> bool:
    """Return whether a text file starts like svmlight, whose files often have no suffix."""
    with ExitStack() as stack, open_binary(path, stack) as stream:
        return _SVMLIGHT_LINE_PATTERN.search(stream.read(_SNIFFED_BYTES)) is not None
