"""Detects the decimal and thousands separators of numbers that are stored as text."""

import re
from collections import Counter
from itertools import filterfalse, product

from kbench.datasets.readers.options import SEPARATOR_CHARACTERS, FileOptions
from kbench.datasets.tabular.number_parsing import NumberFormat
from kbench.errors import InputError

# A number such as 1.037 or 1,037, whose separator can be a decimal or a thousands separator.
_AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,])\d{3}")
_DIGITS_TO_ONES = str.maketrans("23456789", "11111111")


def detect_number_format(
    cells: list[str], options: FileOptions, field_separator: str = ""
) -> NumberFormat:
    """Return the format that parses the most `cells`, or raise `InputError` if it is ambiguous."""
    # Cells that differ only in nonzero digits match the same formats, so each is tested once.
    counts = Counter(cell.translate(_DIGITS_TO_ONES) for cell in cells)
    matches = {
        candidate: list(filter(re.compile(candidate.pattern).fullmatch, counts))
        for candidate in _list_candidate_formats(options)
    }
    best_format = max(
        matches, key=lambda candidate: sum(counts[cell] for cell in matches[candidate])
    )
    if options.decimal or options.thousands in ("comma", "point"):
        return best_format

    # 0.5 or 1.250,5 determines what the point in 1.037 means, but 2,5 does not.
    unambiguous_cells = filterfalse(_AMBIGUOUS_NUMBER_PATTERN.fullmatch, matches[best_format])
    determined_characters = set("".join(unambiguous_cells))
    # Between commas, 1.037 is a fraction: files with decimal commas use another field separator.
    if field_separator == "," and best_format.decimal == ".":
        determined_characters.add(".")
    for cell in cells:
        match = _AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell)
        if match and match[1] not in determined_characters:
            raise InputError(
                f"{cell} can be a fraction or an integer. Set dataset.decimal or "
                "dataset.thousands to the separator that this file uses: comma or point."
            )
    return best_format


def _list_candidate_formats(options: FileOptions) -> list[NumberFormat]:
    decimal_separators = [SEPARATOR_CHARACTERS[options.decimal]] if options.decimal else [".", ","]
    thousands_separators = [None, ",", ".", " ", "'"]
    if options.thousands:
        thousands_separators = [SEPARATOR_CHARACTERS[options.thousands]]
    return [
        NumberFormat(decimal, thousands)
        for decimal, thousands in product(decimal_separators, thousands_separators)
        if decimal != thousands
    ]
