"""Detects the field separator of a text file."""

import csv

from kbench.datasets.readers.options import SEPARATOR_CHARACTERS, FileOptions
from kbench.datasets.readers.tokenizer import WHITESPACE

_SNIFFED_LINE_COUNT = 10
_SEPARATORS_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}


def detect_separator(sample_lines: list[str], options: FileOptions, candidates: str) -> str:
    """Return `options.sep` as a character, or else one of `candidates`. The first wins a tie."""
    if options.sep:
        return SEPARATOR_CHARACTERS.get(options.sep, WHITESPACE)
    lines = [line for line in sample_lines if line.strip(candidates + "\n")]
    lines_below_titles = lines[len(lines) // 2 :]
    sample = "".join(lines_below_titles[:_SNIFFED_LINE_COUNT])
    sniffer = csv.Sniffer()
    sniffer.preferred = list(candidates)
    try:
        separator = sniffer.sniff(sample.replace("'", ""), candidates).delimiter
    except csv.Error:  # There is one column, or the lines have different field counts.
        separator = _SEPARATORS_BY_SUFFIX.get(options.format_suffix, candidates[-1])
    if separator == " " or (separator == "\t" and _is_aligned_with_tabs(lines[1:])):
        return WHITESPACE
    return separator


def _is_aligned_with_tabs(lines: list[str]) -> bool:
    """Return whether `lines` differ in their number of tabs, but not in their number of values."""
    rows = [line.rstrip("\n").split("\t") for line in lines]
    field_counts = {len(row) for row in rows}
    value_counts = {len(row) - row.count("") for row in rows}
    return len(field_counts) > 1 and len(value_counts) == 1
