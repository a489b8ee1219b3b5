"""`dataset=sql`: a table or a query in a database."""

from typing import Any

from pydantic import ConfigDict, SecretStr, field_serializer, field_validator

from kbench.datasets.base import Dataset, DatasetSource, convert_memory_error
from kbench.datasets.readers.options import SqlOptions
from kbench.errors import InputError
from kbench.utils.redaction import redact, register_secrets


class SqlSource(SqlOptions, DatasetSource):
    """The keys of conf/dataset/sql.yaml."""

    model_config = ConfigDict(hide_input_in_errors=True)

    @field_validator("url")
    @classmethod
    def _register_password(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None:
            register_secrets(url.get_secret_value())
        return url

    @field_serializer("url", "query", when_used="json-unless-none")
    def _mask_password(self, value: SecretStr | str) -> str:
        return redact(value if isinstance(value, str) else value.get_secret_value())

    def __repr_args__(self) -> Any:
        return self.to_public_dict().items()

    @convert_memory_error()
    def load(self) -> Dataset:
        # Imported lazily, so that a run on generated data does not import pandas or SQLAlchemy.
        from kbench.datasets.readers.sql_query import read_database
        from kbench.datasets.tabular.builder import build_dataset

        if not self.url:
            raise InputError(
                "dataset=sql requires a URL. Set dataset.url=sqlite:///FILE or "
                "dataset.url=postgresql://USER@HOST/DATABASE."
            )
        if bool(self.table) == bool(self.query):
            raise InputError("dataset=sql requires exactly one of dataset.table and dataset.query.")
        table = read_database(self.url.get_secret_value(), self)
        return build_dataset(table, self)

    def get_default_name(self) -> str | None:
        return self.table
