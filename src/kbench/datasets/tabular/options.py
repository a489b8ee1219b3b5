"""The settings that file and SQL sources share."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from kbench.datasets.base import SubsetOptions


def _convert_to_name_or_index(value: Any) -> Any:
    # Hydra parses the column names 1.5 and true as a float and a boolean; neither is an index.
    return str(value) if isinstance(value, bool | float) else value


def _convert_number_to_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def wrap_scalar_in_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Text = Annotated[str, BeforeValidator(_convert_number_to_text)]
Column = Annotated[int | str, BeforeValidator(_convert_to_name_or_index)]
Columns = Annotated[tuple[Column, ...], BeforeValidator(wrap_scalar_in_list)]


class TableOptions(SubsetOptions):
    """The column roles and the preprocessing of a table. conf/dataset/file.yaml describes each."""

    label: Column | None = None
    id: Columns | None = None
    columns: Columns | None = None
    exclude: Columns = ()
    scale: bool = False
    dropna: bool = False
    missing: Annotated[tuple[Text, ...], BeforeValidator(wrap_scalar_in_list)] | None = None
