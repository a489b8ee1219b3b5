"""Concatenates batches of rows into columns, without holding the numbers in memory twice."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from kbench.contract import Array
from kbench.datasets.size_limit import FLOAT64_BYTES, check_table_size, get_available_bytes

Batch = Sequence[Array | pd.Series]  # one chunk for each column


def concatenate_batches(
    batches: Iterable[Batch], column_count: int, expected_row_count: int = 0
) -> list[pd.Series]:
    """Return the full columns, or raise `InputError` as soon as they exceed the size limit.

    Memory for `expected_row_count` rows is allocated in advance.
    """
    builders = [_ColumnBuilder() for _ in range(column_count)]
    available_bytes = get_available_bytes()  # Read once, because the columns use it up.
    capacity = min(expected_row_count, available_bytes // (column_count * FLOAT64_BYTES))
    row_count = 0
    for batch in batches:
        end = row_count + len(batch[0])
        if end == row_count:
            continue
        check_table_size(end, column_count, available_bytes=available_bytes)
        if row_count == 0:
            # The float columns share one matrix, which becomes X if they are the features.
            matrix_indices = [
                index for index, chunk in enumerate(batch) if chunk.dtype == np.float64
            ]
            matrix = np.empty((capacity, len(matrix_indices)))
            for index, matrix_column in zip(matrix_indices, matrix.T, strict=True):
                builders[index].buffer = matrix_column
        if end > capacity or any(batch[index].dtype != np.float64 for index in matrix_indices):
            matrix_indices = []
        if matrix_indices:
            # One copy for all columns: a copy for each would load the same cache lines again.
            chunks = [np.asarray(batch[index]) for index in matrix_indices]
            matrix[row_count:end] = np.array(chunks).T
        copied_indices = set(matrix_indices)
        for index, (builder, chunk) in enumerate(zip(builders, batch, strict=True)):
            if index in copied_indices:
                builder.buffer_length += len(chunk)
            else:
                builder.append_chunk(chunk, capacity - row_count)
        row_count = end
    # Each builder is released as soon as its column is built.
    return [builders.pop(0).build_column() for _ in range(column_count)]


class _ColumnBuilder:
    """Accumulates the chunks of one column.

    Numbers go into one growing buffer, because the allocator does not return the memory of many
    small arrays to the operating system.
    """

    def __init__(self) -> None:
        self._segments: list[pd.Series] = []
        self.buffer: Array = np.empty(0)
        self.buffer_length = 0

    def append_chunk(self, chunk: Array | pd.Series, expected_length: int) -> None:
        if chunk.dtype != self.buffer.dtype:
            self._flush_buffer()
        if chunk.dtype.kind == "O":
            self._segments.append(pd.Series(chunk, dtype=chunk.dtype, copy=False))
            return
        values = np.asarray(chunk)
        start = self.buffer_length
        end = start + len(values)
        if end > len(self.buffer):
            min_capacity = 0 if self._segments else expected_length
            larger_buffer = np.empty(max(end, 2 * start, min_capacity), values.dtype)
            larger_buffer[:start] = self.buffer[:start]
            self.buffer = larger_buffer
        self.buffer[start:end] = values
        self.buffer_length = end

    def build_column(self) -> pd.Series:
        self._flush_buffer()
        segments = self._segments or [pd.Series(dtype=float)]
        if len(segments) == 1:
            return segments[0]
        # Concatenated with numbers, True would become 1.
        segments = [
            segment.astype(object) if segment.dtype == bool else segment for segment in segments
        ]
        return pd.concat(segments, ignore_index=True)

    def _flush_buffer(self) -> None:
        if self.buffer_length:
            self._segments.append(pd.Series(self.buffer[: self.buffer_length], copy=False))
        self.buffer = np.empty(0)
        self.buffer_length = 0
