"""The settings that the readers take. This module does not import pandas."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    NonNegativeInt,
    PositiveInt,
    SecretStr,
    field_validator,
)

from kbench.datasets.tabular.options import TableOptions, Text, wrap_scalar_in_list

SEPARATOR_CHARACTERS = {
    "comma": ",",
    "point": ".",
    "semicolon": ";",
    "tab": "\t",
    "pipe": "|",
    "space": " ",
    "apostrophe": "'",
}
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")


class FileOptions(TableOptions):
    """The location and the format of a file. conf/dataset/file.yaml describes each field."""

    path: Text | None = None
    header: bool | None = None
    skip: Annotated[tuple[PositiveInt, ...], BeforeValidator(wrap_scalar_in_list)] = ()
    footer: NonNegativeInt | None = None
    sep: Literal["comma", "semicolon", "tab", "pipe", "space", "whitespace"] | None = None
    decimal: Literal["point", "comma"] | None = None
    thousands: Literal["comma", "point", "space", "apostrophe"] | None = None
    encoding: str = "utf-8"
    sheet: Text | None = None
    array: Text | None = None

    @field_validator("sep", "decimal", "thousands", mode="before")
    @classmethod
    def _convert_character_to_name(cls, value: Any) -> Any:
        for name, character in SEPARATOR_CHARACTERS.items():
            if value == character:
                return name
        return value

    @property
    def uncompressed_path(self) -> Path:
        """`path` without its compression suffix, if it has one."""
        path = Path(self.path or "")
        return path.with_suffix("") if path.suffix.lower() in _COMPRESSION_SUFFIXES else path

    @property
    def format_suffix(self) -> str:
        """The lowercase suffix that determines the format: .csv for data.CSV.gz."""
        return self.uncompressed_path.suffix.lower()


class SqlOptions(TableOptions):
    """The database, and the table or query to read. conf/dataset/sql.yaml describes each field."""

    url: SecretStr | None = None
    table: Text | None = None
    query: str | None = None
