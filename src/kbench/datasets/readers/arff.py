"""Reads dense ARFF files.

SciPy's reader rejects string attributes and names in double quotes. liac-arff rejects dates and
values that are separated by spaces, and truncates the fractions of an `integer` attribute.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from kbench.contract import Array
from kbench.datasets.readers.batches import Batch, concatenate_batches
from kbench.datasets.readers.options import FileOptions
from kbench.datasets.readers.text_stream import open_text
from kbench.datasets.tabular.table import Table

_BATCH_VALUE_COUNT = 100_000
_MIN_BATCH_ROW_COUNT = 100
_QUOTED_PATTERN = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*["]"""
_ATTRIBUTE_PATTERN = re.compile(
    rf"@attribute\s+({_QUOTED_PATTERN}|[^\s{{]+)\s*"
    r"(?:\{(.*)\}|(numeric|real|integer)\b|string\b|date\b)",
    re.IGNORECASE,
)
_COMMA_SEPARATED_PATTERN = re.compile(rf"{_QUOTED_PATTERN}|%.*|[^\s,][^,%]*")
_SPACE_SEPARATED_PATTERN = re.compile(rf"{_QUOTED_PATTERN}|%.*|[^\s%]+")

NumberedLines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _Attribute:
    name: str
    is_numeric: bool
    categories: frozenset[str | None] | None


def read_arff(path: Path, options: FileOptions) -> Table:
    """Return one column for each attribute, or raise ValueError that names the invalid line."""
    with open_text(path, options.encoding) as stream:
        stripped_lines = enumerate(map(str.strip, stream), 1)
        lines = ((number, line) for number, line in stripped_lines if line[:1] not in ("", "%"))
        attributes = _parse_header(lines)
        columns = concatenate_batches(_iter_batches(lines, attributes), len(attributes))
    for index, attribute in enumerate(attributes):
        if attribute.categories is not None:
            columns[index] = columns[index].astype("category")
    return Table([attribute.name for attribute in attributes], columns, declares_categories=True)


def _parse_header(lines: NumberedLines) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for line_number, line in lines:
        if line.lower().startswith("@relation"):
            continue
        if line.lower().startswith("@data") and attributes:
            return attributes
        match = _ATTRIBUTE_PATTERN.match(line)
        if match is None:
            raise ValueError(
                f"line {line_number} is not an @attribute of a numeric, nominal, string or date "
                f"type: {line[:60]!r}."
            )
        name, nominal_values, numeric_type = match.groups()
        categories = None if nominal_values is None else frozenset(_split_values(nominal_values))
        attributes.append(_Attribute(_unquote_value(name) or "", bool(numeric_type), categories))
    raise ValueError("it has no @data line.")


def _iter_batches(lines: NumberedLines, attributes: list[_Attribute]) -> Iterator[Batch]:
    batch_size = max(_BATCH_VALUE_COUNT // len(attributes), _MIN_BATCH_ROW_COUNT)
    for batch in iter(lambda: list(islice(lines, batch_size)), []):
        rows = []
        for line_number, line in batch:
            try:
                rows.append(_parse_row(line, attributes))
            except ValueError as error:
                raise ValueError(f"line {line_number}: {error}.") from None
        columns: list[Array] = []
        for attribute, values in zip(attributes, zip(*rows, strict=True), strict=True):
            columns.append(np.array(values, float if attribute.is_numeric else object))
        yield columns


def _parse_row(line: str, attributes: list[_Attribute]) -> list[float | str | None]:
    if line.startswith("{"):
        raise ValueError("sparse rows are not supported; save the file as dense ARFF or CSV")
    values = _split_values(line, is_single_value=len(attributes) == 1)
    if len(values) != len(attributes):
        raise ValueError(f"{len(values)} values for {len(attributes)} attributes")
    row: list[float | str | None] = []
    for attribute, value in zip(attributes, values, strict=True):
        if value is not None and attribute.categories and value not in attribute.categories:
            raise ValueError(f"attribute {attribute.name} does not declare the value {value!r}")
        row.append(float(value) if attribute.is_numeric and value is not None else value)
    return row


def _split_values(line: str, is_single_value: bool = False) -> list[str | None]:
    has_commas = is_single_value or "," in re.sub(f"{_QUOTED_PATTERN}|%.*", "", line)
    pattern = _COMMA_SEPARATED_PATTERN if has_commas else _SPACE_SEPARATED_PATTERN
    return [_unquote_value(token.strip()) for token in pattern.findall(line) if token[0] != "%"]


def _unquote_value(token: str) -> str | None:
    if token[0] in "'\"" and token[-1] == token[0]:
        return re.sub(r"""\\(['"\\%])""", r"\1", token[1:-1])
    return None if token == "?" else token
