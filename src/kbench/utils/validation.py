"""Pydantic field types for settings, and conversion of validation errors to `InputError`."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from kbench.errors import InputError
from kbench.utils.formatting import format_suggestion

Model = TypeVar("Model", bound=BaseModel)

# Checked before a range is expanded, so that a mistyped bound cannot exhaust the memory.
MAX_RANGE_LENGTH = 100_000
_MAX_LISTED_ITEMS = 8


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


Integer = Annotated[int, BeforeValidator(_reject_boolean)]
Number = Annotated[float, BeforeValidator(_reject_boolean)]
PositiveInteger = Annotated[Integer, Field(ge=1)]
NonNegativeNumber = Annotated[Number, Field(ge=0)]


def parse_inclusive_range(value: object) -> range | None:
    """Return the range for a string such as ``1..49``, or None for any other value."""
    if not isinstance(value, str):
        return None
    match = re.fullmatch(r"(-?\d+) *\.\. *(-?\d+)", value)
    if match is None:
        return None
    first, last = int(match[1]), int(match[2])
    if first > last:
        raise InputError(f"the range {value} is empty. Did you mean {last}..{first}?")
    if last - first >= MAX_RANGE_LENGTH:
        raise InputError(f"the range {value} exceeds the limit of {MAX_RANGE_LENGTH:,} values.")
    return range(first, last + 1)


def expand_ranges(values: Iterable[Any]) -> list[Any]:
    """Return `values` with each string such as ``1..49`` replaced by its integers."""
    expanded: list[Any] = []
    for value in values:
        expanded.extend(parse_inclusive_range(value) or [value])
    return expanded


def validate_model(model: type[Model], values: Mapping[str, Any], prefix: str = "") -> Model:
    """Build `model` from `values`, or raise `InputError` for the first invalid key.

    Args:
        model: The pydantic model class.
        values: The values by field name.
        prefix: What precedes each key on the command line, such as ``dataset.``.
    """
    for key in values:
        if key not in model.model_fields:
            valid_keys = [prefix + name for name in model.model_fields]
            hint = format_suggestion(prefix + str(key), valid_keys)
            raise InputError(f"{prefix}{key} is not a setting. {hint}")
    try:
        return model.model_validate(values)
    except ValidationError as validation_error:
        error = validation_error.errors()[0]
    # Raised outside the handler, because pydantic's error holds the unredacted input.
    if not error["loc"]:
        raise InputError(_format_reason(error))
    key = str(error["loc"][0])
    if error["type"] == "missing":
        raise InputError(f"{prefix}{key} is required.")
    raise InputError(f"{prefix}{key}={_format_value(values.get(key))}: {_format_reason(error)}")


def _format_reason(error: Mapping[str, Any]) -> str:
    """Return the cause of one pydantic error as a sentence."""
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        hint = format_suggestion(str(error["input"]), choices)
        return f"{error['input']} is not a valid choice. {hint}"
    reason: str = error["msg"].removeprefix("Value error, ")
    reason = reason.replace("Input should", "it should")
    reason = reason.partition(", unable to parse")[0]
    return reason if reason.endswith((".", "?")) else f"{reason}."


def _format_value(value: object) -> str:
    """Return `value` in command-line syntax."""
    if value is None:
        return "null"
    if not isinstance(value, list | tuple):
        return str(value)
    items = [_format_value(item) for item in value[:_MAX_LISTED_ITEMS]]
    if len(value) > _MAX_LISTED_ITEMS:
        items.append("...")
    return f"[{','.join(items)}]"
