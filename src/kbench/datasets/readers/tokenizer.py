"""Splits text into rows and cells: in blocks with pandas, or line by line to locate an error."""

import csv
import io
import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import IO, Any, TextIO

import numpy as np
import pandas as pd

from kbench.datasets.readers.batches import Batch
from kbench.datasets.readers.layout_detection import Layout
from kbench.datasets.tabular.table import split_columns
from kbench.errors import InputError
from kbench.utils.formatting import format_count

WHITESPACE = r"\s+"
_BLOCK_CHARACTER_COUNT = 5_000_000
# Each column has a fixed cost in each block, so wide tables get larger blocks.
_MIN_BLOCK_CHARACTERS_PER_COLUMN = 2000
# Each thread holds several copies of a block.
_MAX_THREAD_COUNT = 4
# Just below glibc's upper limit on M_MMAP_THRESHOLD (see mallopt(3)).
_MMAP_THRESHOLD_BYTES = 31_000_000


class BlockParser:
    """Parses blocks of lines on several threads.

    pandas has a multithreaded engine too, but it holds the whole file in memory beside the result.

    Attributes:
        separator: The field separator: one character, or `WHITESPACE`.
        may_have_irregular_lines: Whether a line may be empty or have the wrong field count.
            pandas pads a short line with missing values, and truncates a long line if it is the
            first of a block.
        has_quotes: Whether any line contains a double quote.
    """

    def __init__(self, separator: str, width: int, **read_csv_options: Any) -> None:
        self.separator = separator
        self._width = width
        self._read_csv_options = read_csv_options
        self.may_have_irregular_lines = False
        self.has_quotes = False

    def iter_batches(
        self, stream: TextIO, first_line: int, skipped_lines: tuple[int, ...]
    ) -> Iterator[Batch]:
        """Yield the columns of each block, in order, starting at line number `first_line`."""
        thread_count = min(os.cpu_count() or 1, _MAX_THREAD_COUNT)
        block_size = max(_BLOCK_CHARACTER_COUNT, _MIN_BLOCK_CHARACTERS_PER_COLUMN * self._width)
        # Freeing this allocation raises glibc's mmap threshold. The parser's buffers are then
        # reused between blocks without new page faults, which is a third faster.
        np.empty(_MMAP_THRESHOLD_BYTES, np.uint8)
        blocks = _iter_blocks(stream, self.separator, first_line, skipped_lines, block_size)
        pending_batches: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(thread_count) as executor:
            for block in filter(None, blocks):
                pending_batches.append(executor.submit(self._parse_block, block))
                if len(pending_batches) > thread_count:
                    yield pending_batches.popleft().result()
            while pending_batches:
                yield pending_batches.popleft().result()

    def _parse_block(self, block: bytes) -> Batch:
        if b'"' in block:
            self.has_quotes = True
        frame = pd.read_csv(
            io.BytesIO(block),
            sep=self.separator,
            header=None,
            names=range(self._width),
            index_col=False,
            skipinitialspace=self.separator != " " and b" " in block,  # It slows parsing.
            low_memory=False,
            **self._read_csv_options,
        )
        columns = split_columns(frame)
        records = iter_records(io.TextIOWrapper(io.BytesIO(block), "utf-8"), self.separator)
        first_record = next(filter(None, records), [])
        may_be_padded = columns[-1].hasnans and not self._has_only_full_lines(block, columns)
        if len(first_record) > self._width or may_be_padded:
            self.may_have_irregular_lines = True
        return columns

    def _has_only_full_lines(self, block: bytes, columns: list[pd.Series]) -> bool:
        """Return whether the separator count proves that pandas padded no line of `block`."""
        if self.separator == WHITESPACE or (columns[0].isna() & columns[-1].isna()).any():
            return False
        unquoted = b"".join(block.split(b'"')[::2]) if b'"' in block else block
        is_separator = np.frombuffer(unquoted, np.uint8) == ord(self.separator)
        return bool(np.count_nonzero(is_separator) == len(columns[0]) * (self._width - 1))


def _iter_blocks(
    stream: TextIO, separator: str, first_line: int, skipped_lines: tuple[int, ...], block_size: int
) -> Iterator[bytes]:
    """Yield the data lines as UTF-8, in blocks that end outside quotes."""
    consumed_lines: list[str] = []

    def iter_lines() -> Iterator[str]:
        for line in iter(stream.readline, ""):
            consumed_lines.append(line)
            yield line

    # The first block extends to the last excluded record. One record can span several lines.
    last_excluded_line = max(first_line - 1, *skipped_lines, 1)
    leading_records = islice(iter_records(iter_lines(), separator), last_excluded_line)
    data_lines = []
    record_start = 0
    for line_number, _ in enumerate(leading_records, 1):
        if line_number >= first_line and line_number not in skipped_lines:
            data_lines += consumed_lines[record_start:]
        record_start = len(consumed_lines)
    yield "".join(data_lines).encode()

    remainder: IO[Any] = stream
    if stream.encoding == "utf-8-sig" and stream.newlines in ("\n", "\r\n"):
        remainder = stream.buffer  # Decoding and encoding again would take a fifth of the time.
        remainder.seek(0)
        for _ in consumed_lines:
            remainder.readline()
    while True:
        block = _encode_text(remainder.read(block_size) + remainder.readline())
        if not block:
            return
        yield _extend_to_closing_quote(block, remainder)


def _extend_to_closing_quote(block: bytes, stream: IO[Any]) -> bytes:
    parts = [block]
    quote_count = block.count(b'"') if b'"' in block else 0  # `in` is faster than `count`.
    while quote_count % 2:
        line = _encode_text(stream.readline())
        if not line:
            break
        parts.append(line)
        quote_count += line.count(b'"')
    return b"".join(parts)


def _encode_text(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def iter_records(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Split `lines` into cells as pandas does, without reading ahead."""
    is_whitespace = separator == WHITESPACE
    delimiter = " " if is_whitespace else separator
    for line in lines:
        if '"' in line:
            first_line = line.strip().replace("\t", " ") if is_whitespace else line
            record_lines = chain([first_line], lines)
            reader = csv.reader(
                record_lines, delimiter=delimiter, skipinitialspace=separator != " "
            )
            yield next(reader)
        elif is_whitespace:
            yield [cell for cell in line.rstrip("\n").replace("\t", " ").split(" ") if cell]
        elif separator in line or line.strip(" \t\n"):
            yield line.split(separator)
        else:
            yield []


def find_empty_rows(
    stream: TextIO,
    separator: str,
    layout: Layout,
    skipped_lines: set[int],
    checked_row_count: float,
) -> list[int]:
    """Return the indices of the rows that consist only of separators.

    Raise `InputError` if one of the first `checked_row_count` rows has the wrong field count.
    """
    width = len(layout.header)
    empty_indices = []
    row_index = 0
    for line_number, cells in enumerate(iter_records(stream, separator), 1):
        if line_number < layout.first_data_line or line_number in skipped_lines or not cells:
            continue
        if width > 1 and not cells[0].strip() and not "".join(cells).strip():
            empty_indices.append(row_index)
        elif len(cells) != width and row_index < checked_row_count:
            _check_field_count(cells, layout.header, line_number)
        row_index += 1
    return empty_indices


def _check_field_count(cells: list[str], header: list[str], line_number: int) -> None:
    """Raise `InputError` unless `cells` and `header` differ only by trailing separators."""
    width = len(header)
    if len(cells) == width - 1 and not header[-1] and any(header):
        return
    if len(cells) < width or "".join(cells[width:]).strip():
        raise InputError(
            f"Line {line_number} has {format_count(len(cells), 'field')}, but the table has "
            f"{width:,}. Correct the line, exclude it with dataset.skip=[{line_number}], or set "
            "dataset.sep to comma, semicolon, tab, pipe, space or whitespace."
        )
