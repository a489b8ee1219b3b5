"""Classifies the first lines of a text file or a worksheet as titles, header or data."""

from dataclasses import dataclass
from itertools import takewhile
from statistics import multimode

from kbench.datasets.readers.numeric_header import are_distinct_years, is_numeric_header
from kbench.datasets.tabular.number_parsing import MISSING_MARKERS, is_number
from kbench.errors import InputError

SAMPLE_LINE_COUNT = 200
_COMPARED_ROW_COUNT = 30
# A line with fewer values is a note such as "Rows,150", unless the table is that narrow.
_MIN_DATA_CELL_COUNT = 3
# The number of non-integer values that distinguishes a header 0, 1, 2 from a row of data.
_MIN_FRACTION_COUNT = 10

Row = list[str]
RowsByLineNumber = dict[int, Row]  # the stripped cells of the non-empty lines, numbered from 1


@dataclass(frozen=True)
class Layout:
    """The column names and the position of the data.

    Attributes:
        header: One name for each column. All are empty if there is no header.
        first_data_line: The number of the first line that can hold data.
        numeric_indices: The indices of the columns that are numeric in the sample.
        title_line_numbers: The numbers of the lines above the header.
    """

    header: list[str]
    first_data_line: int
    numeric_indices: list[int]
    title_line_numbers: tuple[int, ...] = ()


def detect_layout(sample: RowsByLineNumber, has_header: bool | None) -> Layout:
    """Return the layout of `sample`, or raise `InputError` if it is ambiguous.

    `has_header` is the value of `dataset.header`, where None requests detection.
    """
    if not sample:
        raise InputError("The file is empty.")
    line_numbers = list(sample)
    rows = list(sample.values())
    width = max(multimode(map(len, rows)))
    numeric_indices = _find_numeric_columns(rows, width)

    leading_rows = takewhile(lambda row: not _is_data_row(row, width, numeric_indices), rows)
    candidate_indices = [
        index
        for index, row in enumerate(leading_rows)
        if _is_header_row(row, width, numeric_indices)
    ]
    header_index = 0
    if candidate_indices:
        header_index = max(candidate_indices, key=lambda index: _count_non_empty(rows[index]))
    elif has_header:
        header_index = next((index for index, row in enumerate(rows) if _is_wide(row, width)), 0)

    if has_header is None and candidate_indices:
        has_header = True
        second_index = candidate_indices[-1]
        if _is_followed_by_years(rows[header_index:], width, numeric_indices):
            second_index = header_index + 1
        if len(numeric_indices) > 1 and second_index > header_index:
            raise _build_two_headers_error(line_numbers[header_index], line_numbers[second_index])
    elif has_header is None:
        has_header = _classify_first_row(line_numbers[0], rows, width, numeric_indices)
    if not has_header:
        return Layout([""] * width, line_numbers[0], numeric_indices)

    header_line = line_numbers[header_index]
    header = _align_header(header_line, rows[header_index], rows[header_index + 1 :], width)
    first_data_line = min(line_numbers[header_index + 1 :], default=header_line + 1)
    return Layout(header, first_data_line, numeric_indices, tuple(line_numbers[:header_index]))


def _find_numeric_columns(rows: list[Row], width: int) -> list[int]:
    """Return the indices of the columns in which at least half of the values are numbers."""
    full_rows = [row for row in rows[1:] or rows if len(row) == width][-_COMPARED_ROW_COUNT:]
    numeric_indices = []
    for index in range(width):
        cells = [row[index] for row in full_rows if row[index] not in MISSING_MARKERS]
        if cells and 2 * sum(map(is_number, cells)) >= len(cells):
            numeric_indices.append(index)
    return numeric_indices


def _is_text(cell: str) -> bool:
    return cell not in MISSING_MARKERS and not is_number(cell)


def _count_non_empty(row: Row) -> int:
    return sum(map(bool, row))


def _is_wide(row: Row, width: int) -> bool:
    """Return whether `row` has too many non-empty cells to be a title."""
    return 2 * _count_non_empty(row) > width or (len(row) == width and all(row[1:]))


def _is_data_row(row: Row, width: int, numeric_indices: list[int]) -> bool:
    if len(row) != width or _count_non_empty(row) < min(width, _MIN_DATA_CELL_COUNT):
        return False
    return any(is_number(row[index]) for index in numeric_indices)


def _is_header_row(row: Row, width: int, numeric_indices: list[int]) -> bool:
    if len(row) < width - 1 or any(row[width:]) or not _is_wide(row, width):
        return False
    cells = [row[index] for index in numeric_indices if index < len(row)]
    if any(map(is_number, cells)):
        return False
    if not numeric_indices or any(map(_is_text, cells)):
        return True
    return numeric_indices == [0] and not row[0]  # Only an unnamed row index is numeric.


def _is_followed_by_years(rows: list[Row], width: int, numeric_indices: list[int]) -> bool:
    """Return whether the numeric columns hold years in `rows[1]`, but not in `rows[2]`."""
    has_years = [
        len(row) == width and are_distinct_years([row[index] for index in numeric_indices])
        for row in rows[1:3]
    ]
    return has_years == [True, False]


def _build_two_headers_error(first_line: int, second_line: int) -> InputError:
    return InputError(
        f"Lines {first_line} and {second_line} can both be the header. Exclude the one with a "
        f"title or units: dataset.skip=[{first_line}] or dataset.skip=[{second_line}]. If the "
        "second is data, set dataset.header=true."
    )


def _classify_first_row(
    line_number: int, rows: list[Row], width: int, numeric_indices: list[int]
) -> bool:
    """Return True for the header 0, 1, 2 that pandas writes for unnamed columns, False for data.

    Any other first row raises `InputError`, because column names can be numbers such as years.
    """
    first_row = rows[0]
    if len(first_row) != width or not any(first_row[index] for index in numeric_indices):
        raise _build_ambiguous_row_error(line_number, first_row, width)
    number_indices = [index for index in numeric_indices if is_number(first_row[index])]
    cells = [first_row[index] for index in number_indices]
    data_rows = []
    has_integer = False
    for row in rows[1 : _COMPARED_ROW_COUNT + 1]:
        if len(row) == width:
            data_rows.append([row[index] for index in number_indices])
            has_integer |= any(cell.lstrip("-").isdigit() for cell in data_rows[-1])
    has_only_fractions = len(data_rows) * len(cells) >= _MIN_FRACTION_COUNT and not has_integer

    if cells and cells == [str(index) for index in range(len(cells))]:
        has_unnamed_index = not first_row[0]
        if has_unnamed_index or (len(cells) > 1 and has_only_fractions):
            return True
        if len(cells) > 1 or has_only_fractions:
            raise _build_ambiguous_row_error(line_number, first_row, width)
    has_text = any(_is_text(first_row[index]) for index in numeric_indices)
    if has_text or is_numeric_header(cells, data_rows):
        raise _build_ambiguous_row_error(line_number, first_row, width)
    return False


def _build_ambiguous_row_error(line_number: int, row: Row, width: int) -> InputError:
    description = f"Line {line_number} ({', '.join(row[:6])[:80]})"
    hint = "With dataset.header=false, dataset.dropna=true drops a row with a non-numeric value."
    if len(row) != width:
        description += f", with {len(row)} of the table's {width} fields,"
        hint = "If the lines below are split incorrectly, as at a decimal comma, set dataset.sep."
    return InputError(
        f"{description} could be a header, data or a title. Set dataset.header=true, "
        f"dataset.header=false or dataset.skip=[{line_number}]. {hint}"
    )


def _align_header(line_number: int, names: Row, data_rows: list[Row], width: int) -> list[str]:
    """Return exactly `width` column names."""
    if len(names) >= width and not any(names[width:]):
        return names[:width]
    if len(names) == width - 1:
        if not any(any(row[width - 1 :]) for row in data_rows):
            return [*names, ""]  # The rows end with a separator.
        first_cells = [row[0] for row in data_rows]
        has_fraction = any(is_number(cell) and not cell.isdigit() for cell in first_cells)
        if len(set(first_cells)) == len(first_cells) and not has_fraction:
            return ["", *names]  # The first column holds R's row names.
    raise InputError(
        f"The header on line {line_number} has {len(names)} names, but most lines have {width} "
        "fields. Check dataset.sep, or ignore the header with dataset.header=false "
        f"dataset.skip=[{line_number}]."
    )
