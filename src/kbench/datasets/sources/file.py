"""`dataset=file`: a table or an array in a local or downloaded file."""

from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from kbench.datasets.base import Dataset, DatasetSource, convert_memory_error
from kbench.datasets.download import get_file_name, is_url, resolve_file
from kbench.datasets.readers.options import FileOptions
from kbench.errors import InputError

_CHECKSUM_LENGTH = 64


def _validate_checksum(text: str) -> str:
    checksum = text.removeprefix("sha256:")
    if len(checksum) != _CHECKSUM_LENGTH or checksum.strip("0123456789abcdef"):
        raise ValueError(f"it should be {_CHECKSUM_LENGTH} hexadecimal digits")
    return checksum


Checksum = Annotated[str, StringConstraints(to_lower=True), AfterValidator(_validate_checksum)]


class FileSource(FileOptions, DatasetSource):
    """The keys of conf/dataset/file.yaml."""

    sha256: Checksum | None = None
    label_sha256: Checksum | None = None
    public: bool = False

    @convert_memory_error()
    def load(self) -> Dataset:
        # Imported lazily, so that a run on generated data does not import pandas.
        from kbench.datasets.readers.registry import read_file
        from kbench.datasets.sources.label_file import add_label_file
        from kbench.datasets.tabular.builder import build_dataset

        if self.decimal and self.decimal == self.thousands:
            raise InputError(f"dataset.decimal and dataset.thousands are both {self.decimal}.")
        options = self._resolve_files()
        table = add_label_file(read_file(options), options.label)
        dataset = build_dataset(table, options)
        label_name = get_file_name(str(self.label)) if is_url(self.label) else dataset.label_name
        return replace(dataset, label_name=label_name, is_private=not self.public)

    def get_default_name(self) -> str | None:
        file_name = get_file_name(self.path or "")
        return FileOptions(path=file_name).uncompressed_path.stem or None

    def _resolve_files(self) -> FileOptions:
        """Return the options with verified local files in place of any URLs."""
        if not self.path:
            raise InputError("dataset=file requires a path. Set dataset.path=FILE.")
        path = resolve_file(self.path, self.sha256, "sha256")
        label = self.label
        if isinstance(label, str):
            label = resolve_file(label, self.label_sha256, "label_sha256")
        return self.model_copy(update={"path": path, "label": label})
