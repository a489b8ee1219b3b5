"""Reads a Parquet file, or a directory of Parquet parts."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from kbench.datasets.readers.options import FileOptions
from kbench.datasets.size_limit import check_memory, check_table_size
from kbench.datasets.subsets import draw_sample_indices
from kbench.datasets.tabular.table import ROW_INDEX_REASON, RowSample, Table
from kbench.errors import InputError

# pandas converts integers with a null to float64, which is exact only up to 2**53.
_NULLABLE_DTYPES = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_SAMPLE_BATCH_LENGTH = 8192


def find_parquet_parts(directory: Path) -> list[Path]:
    """Return the Parquet files below `directory`, with part.2 before part.10."""
    if (directory / "_delta_log").exists() or any(directory.glob("metadata/*.metadata.json")):
        raise InputError(
            f"{directory} is a Delta or Iceberg table, whose files can hold deleted rows. "
            "Export it as Parquet, and set dataset.path to the export."
        )
    parts = []
    for path in directory.rglob("*"):
        is_hidden = any(name[0] in "._" for name in path.relative_to(directory).parts)
        if re.search(r"\.(parq|pq$)", path.name.lower()) and path.is_file() and not is_hidden:
            parts.append(path)
    return sorted(parts, key=_get_natural_sort_key)


def _get_natural_sort_key(path: Path) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), str(path))


def read_parquet(path: Path, options: FileOptions) -> Table:
    """Return the columns. Directory names such as `site=north` add a categorical column."""
    read_rows = _read_directory if path.is_dir() else _read_single_file
    arrow_table, sample = read_rows(path, options)
    header = arrow_table.column_names
    index_names = (arrow_table.schema.pandas_metadata or {}).get("index_columns", [])
    columns = [
        array.to_pandas(types_mapper=_NULLABLE_DTYPES.get if array.null_count else None)
        for array in arrow_table.columns
    ]
    del arrow_table
    pa.default_memory_pool().release_unused()
    non_feature_columns = {
        index: ROW_INDEX_REASON for index, name in enumerate(header) if name in index_names
    }
    return Table(header, columns, non_feature_columns=non_feature_columns, sample=sample)


def _draw_sample(row_count: int, column_count: int, options: FileOptions) -> RowSample | None:
    check_table_size(min(row_count, options.sample or row_count), column_count)
    row_indices = draw_sample_indices(row_count, options)
    return None if row_indices is None else RowSample(row_indices, row_count)


def _read_single_file(path: Path, options: FileOptions) -> tuple[Any, RowSample | None]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, pre_buffer=False) as file:
        metadata = file.metadata
        sample = _draw_sample(metadata.num_rows, len(file.schema_arrow), options)
        if sample:
            batches = file.iter_batches(_SAMPLE_BATCH_LENGTH)
            return _take_rows(batches, sample), sample
        # A column of vectors has more values than rows.
        row_groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_memory(str(path), sum(row_group.total_byte_size for row_group in row_groups))
        return file.read(), None


def _take_rows(batches: Iterable[Any], sample: RowSample) -> Any:
    """Return an Arrow table of the sampled rows, holding only one other batch at a time."""
    sampled_batches = []
    start = 0
    for batch in batches:
        first, last = sample.row_indices.searchsorted([start, start + len(batch)])
        sampled_batches.append(batch.take(sample.row_indices[first:last] - start))
        start += len(batch)
    return pa.Table.from_batches(sampled_batches)


def _read_directory(directory: Path, options: FileOptions) -> tuple[Any, RowSample | None]:
    import pyarrow.dataset as ds

    paths = [str(path) for path in find_parquet_parts(directory)]
    dataset_options = {
        "format": "parquet",
        "partitioning": ds.HivePartitioning.discover(infer_dictionary=True),
        "partition_base_dir": str(directory),
    }
    try:
        dataset = ds.dataset(paths, **dataset_options)
        # By default the first part's schema applies, which drops the other parts' extra columns.
        schemas = [fragment.physical_schema for fragment in dataset.get_fragments()]
        schema = pa.unify_schemas([*schemas, dataset.schema], promote_options="permissive")
        sample = _draw_sample(dataset.count_rows(), len(schema), options)
        dataset = ds.FileSystemDataset(
            list(dataset.get_fragments()), schema, dataset.format, dataset.filesystem
        )
        if sample is None:
            return dataset.to_table(), None
        # A scan of the whole dataset would read ahead without a bound.
        batches = (
            batch
            for fragment in dataset.get_fragments()
            for batch in fragment.to_batches(schema, batch_size=_SAMPLE_BATCH_LENGTH)
        )
        return _take_rows(batches, sample), sample
    except (pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"The Parquet files in {directory} differ in type: {error}") from None
