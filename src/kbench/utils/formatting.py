"""Formats numbers, durations, lists and commands for messages, tables and figures."""

import difflib
import math
import shlex
from collections.abc import Iterable, Sequence

from kbench.utils.redaction import redact_argument

_MAX_LISTED_CHOICES = 30


def format_number(value: float, digits: int = 3) -> str:
    """Return at least `digits` significant digits, or a dash for NaN."""
    if math.isnan(value):
        return "-"
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    if not 1e-4 <= abs(value) < 1e7:
        return scientific
    exponent = int(scientific.partition("e")[2])
    decimal_count = max(0, digits - 1 - exponent)
    return f"{value:,.{decimal_count}f}"


def format_percent(fraction: float) -> str:
    return f"{format_number(100 * fraction, 2)}%"


def format_duration(seconds: float) -> str:
    if seconds < 1:
        return f"{format_number(1000 * seconds)} ms"
    return f"{format_number(seconds)} s"


def format_count(count: int, noun: str) -> str:
    """Return ``1 job`` or ``1,200 jobs``."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def format_range(values: Sequence[object]) -> str:
    """Return values in the syntax of a setting: ``1..49``, ``8`` or ``numpy,bbox``."""
    first = values[0] if len(values) > 2 else None
    if isinstance(first, int) and list(values) == list(range(first, first + len(values))):
        return f"{first}..{values[-1]}"
    return ",".join(map(str, values))


def format_list(items: Sequence[str], max_count: int = 8, conjunction: str = "and") -> str:
    """Return ``a, b and c``, or ``a, b and 7 more`` if there are more than `max_count` items."""
    if len(items) > max_count:
        items = [*items[: max_count - 1], f"{len(items) - max_count + 1:,} more"]
    parts = [", ".join(items[:-1]), *items[-1:]]
    return f" {conjunction} ".join(part for part in parts if part)


def format_command(*arguments: object) -> str:
    """Return a kbench command that can be pasted into a shell, with its secrets masked."""
    return shlex.join(["kbench", *(redact_argument(str(argument)) for argument in arguments)])


def format_suggestion(invalid_name: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the choice closest to `invalid_name`, or lists them all."""
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(invalid_name.lower(), choices_by_lowercase, n=1)
    if matches:
        return f"Did you mean {choices_by_lowercase[matches[0]]}?"
    names = list(choices_by_lowercase.values())
    if not names:
        return "There is none to choose from."
    ending = ", ..." if len(names) > _MAX_LISTED_CHOICES else "."
    return f"Choose from: {', '.join(names[:_MAX_LISTED_CHOICES])}{ending}"


def truncate_middle(text: str, max_length: int) -> str:
    """Remove characters from the middle, because similar names differ at either end."""
    if len(text) <= max_length:
        return text
    head = text[: max_length // 2]
    tail = text[len(text) - (max_length - 1) // 2 :]
    return f"{head}…{tail}"
