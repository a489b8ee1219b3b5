"""Maps each kind of dataset to its `DatasetSource` subclass."""

import pkgutil
from typing import Literal

from kbench.datasets.base import DatasetSource

DatasetKind = Literal["blobs", "uniform", "bundled", "file", "sql", "plugin", "memory"]

# Import paths, so that a command imports only the sources that it uses.
_SOURCE_CLASS_PATHS: dict[DatasetKind, str] = {
    "blobs": "kbench.datasets.sources.synthetic:BlobsSource",
    "uniform": "kbench.datasets.sources.synthetic:UniformSource",
    "bundled": "kbench.datasets.sources.bundled:BundledSource",
    "file": "kbench.datasets.sources.file:FileSource",
    "sql": "kbench.datasets.sources.sql:SqlSource",
    "plugin": "kbench.datasets.sources.plugin:PluginSource",
    "memory": "kbench.datasets.sources.memory:MemorySource",
}


def get_source_class(kind: DatasetKind) -> type[DatasetSource]:
    """Import and return the class that validates the settings of `kind` and loads its data."""
    source_class: type[DatasetSource] = pkgutil.resolve_name(_SOURCE_CLASS_PATHS[kind])
    return source_class
