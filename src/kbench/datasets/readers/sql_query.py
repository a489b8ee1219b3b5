"""Reads a table or a query, in a row order that does not depend on the database."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from kbench.contract import Array
from kbench.datasets.readers.batches import Batch, concatenate_batches
from kbench.datasets.readers.options import SqlOptions
from kbench.datasets.readers.sql_connection import open_connection, validate_select_query
from kbench.datasets.size_limit import FLOAT64_BYTES, check_table_size, get_available_bytes
from kbench.datasets.tabular.number_parsing import convert_to_text
from kbench.datasets.tabular.table import Table, find_name, resolve_name
from kbench.utils.diagnostics import get_logger

logger = get_logger(__name__)

_BATCH_VALUE_COUNT = 20_000
_MIN_BATCH_ROW_COUNT = 100
_NUMERIC_TYPES = {float, int, Decimal, type(None)}


def read_database(url: str, options: SqlOptions) -> Table:
    """Return the rows, sorted by the id and then by every other column from the left."""
    with open_connection(url) as connection:
        result, key_names = _execute_select(connection, options)
        with result:
            header = [str(name) for name in result.keys()]  # noqa: SIM118
            key_indices = [header.index(name) for name in key_names]
            non_feature_columns = {}
            if options.id != ():
                non_feature_columns = dict.fromkeys(key_indices, "primary key")
            schema = Table(header, [], non_feature_columns=non_feature_columns)
            id_indices = key_indices
            if options.id is not None:
                id_indices = [schema.find_column_index(column, "id") for column in options.id]
            label_indices = []
            if options.label is not None:
                label_indices = [schema.find_column_index(options.label, "label")]
            batches = _iter_batches(result, len(header), [*id_indices, *label_indices])
            columns = concatenate_batches(batches, len(header))
    logger.debug("Fetched %d rows of %d columns", len(columns[0]), len(header))

    for index in set(label_indices) - set(id_indices):
        columns[index] = _convert_to_float_if_exact(columns[index])
    sort_indices = dict.fromkeys([*id_indices, *range(len(header))])
    order = _compute_row_order([columns[index] for index in sort_indices])
    for index in range(len(columns)):  # One at a time, so that only one column is held twice.
        columns[index] = columns[index].take(order).reset_index(drop=True)
    return Table(
        header,
        columns,
        non_feature_columns=non_feature_columns,
        key_indices=key_indices,
        is_ordered=False,
    )


def _execute_select(
    connection: sa.Connection, options: SqlOptions
) -> tuple[sa.CursorResult[Any], list[str]]:
    """Return a streaming result, and the column names of the primary key if there is one."""
    if not options.table:
        query = options.query or ""
        validate_select_query(query, connection.dialect.name)
        connection.execution_options(stream_results=True)
        return connection.exec_driver_sql(query, execution_options={"no_parameters": True}), []
    inspector = sa.inspect(connection)
    table = _find_table(inspector, options.table)
    _check_row_count(connection, table, len(inspector.get_columns(table.name, table.schema)))
    key_names = inspector.get_pk_constraint(table.name, table.schema)["constrained_columns"]
    connection.execution_options(stream_results=True)
    return connection.execute(sa.select(sa.text("*")).select_from(table)), key_names


def _find_table(inspector: sa.Inspector, requested_name: str) -> sa.TableClause:
    """Return the table or view `requested_name`, which may have the form `schema.name`."""
    schema_name = None
    table_name = requested_name
    prefix, dot, suffix = requested_name.partition(".")
    if dot and not inspector.has_table(requested_name):
        schema_names = inspector.get_schema_names()
        schema_index = find_name(schema_names, prefix)
        if schema_index is not None:
            schema_name = schema_names[schema_index]
            table_name = suffix
    listed_names = inspector.get_table_names(schema_name) + inspector.get_view_names(schema_name)
    # Materialized views and foreign tables exist without being listed.
    is_listed = find_name(listed_names, table_name) is not None
    if is_listed or not inspector.has_table(table_name, schema_name):
        table_name = resolve_name(listed_names, table_name, "table")
    return sa.table(table_name, schema=schema_name)


def _check_row_count(connection: sa.Connection, table: sa.TableClause, column_count: int) -> None:
    """Raise `InputError` if `table` is too large. Counting stops at the limit."""
    max_row_count = get_available_bytes() // (column_count * FLOAT64_BYTES)
    rows: sa.Select[Any] = sa.select(sa.literal_column("1").label("one")).select_from(table)
    limited_rows = rows.limit(max_row_count + 1).subquery()
    row_count = connection.scalar(sa.select(sa.func.count()).select_from(limited_rows))
    check_table_size(row_count or 0, column_count)


def _iter_batches(
    result: sa.CursorResult[Any], column_count: int, exact_indices: list[int]
) -> Iterator[Batch]:
    """Fetch in batches, because Python objects take several times the memory of an array."""
    batch_size = max(_BATCH_VALUE_COUNT // column_count, _MIN_BATCH_ROW_COUNT)
    for rows in result.partitions(batch_size):
        columns = enumerate(zip(*rows, strict=True))
        yield [_convert_to_array(cells, index in exact_indices) for index, cells in columns]


def _convert_to_array(cells: Sequence[Any], must_be_exact: bool) -> Array:
    cell_types = set(map(type, cells))
    if cell_types == {int} and max(cells) < 2**63:
        return np.array(cells, np.int64)
    convertible_types = {float} if must_be_exact else _NUMERIC_TYPES
    if cell_types <= convertible_types:
        return np.array(cells, np.float64)
    return np.fromiter(cells, object, len(cells))


def _convert_to_float_if_exact(column: pd.Series) -> pd.Series:
    """Make 1.5 and 1.50 one value, but keep integers that float64 would round."""
    if column.dtype != object or not set(map(type, column)) <= _NUMERIC_TYPES:
        return column
    values = column.astype(float)
    return column if (values.abs() >= 2**53).any() else values


def _compute_row_order(columns: list[pd.Series]) -> Array:
    """Return the lexicographic order of the rows. Databases differ on text and nulls."""
    ranks = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, unique_values = pd.factorize(_convert_to_sortable(column), sort=True)  # null: -1
        ranks, unique_ranks = pd.factorize(ranks * (len(unique_values) + 1) + codes, sort=True)
        if len(unique_ranks) == len(ranks):
            break
    return np.argsort(ranks)


def _convert_to_sortable(column: pd.Series) -> pd.Series:
    if column.dtype != object or pd.api.types.infer_dtype(column) in ("integer", "decimal"):
        return column
    # Whether 1 was stored as 1 or as 1.0 depends on the rest of its batch.
    column = column.map(lambda cell: float(cell) if type(cell) in (int, Decimal) else cell)
    return convert_to_text(column)
