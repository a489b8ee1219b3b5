"""The base class and the format version of the records in the journal and the manifest."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from kbench.errors import InputError

# A release reads every earlier format.
FORMAT_VERSION = 1


class StoredModel(BaseModel):
    """A field's alias is its key in the file. Renaming a field must not change that key."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    @classmethod
    def parse_versioned_json(cls, text: bytes, path: Path) -> Self:
        """Validate `text`, a JSON object with a `format` key that was read from `path`.

        Raises:
            InputError: If the format is newer than `FORMAT_VERSION`, or `text` is invalid.
        """
        try:
            fields = json.loads(text)
            version = fields["format"]
            if version <= FORMAT_VERSION:
                return cls.model_validate(fields)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged, or was not written by kbench.") from None
        raise InputError(
            f"{path} has format {version}, and this kbench reads formats up to {FORMAT_VERSION}. "
            "Upgrade kbench."
        )
