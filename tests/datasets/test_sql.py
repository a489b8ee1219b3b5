"""Tables and queries, on SQLite and on a real PostgreSQL."""

import random
import sys
import traceback

import pytest
import sqlalchemy as sa

from kbench.datasets.readers import sql_query
from kbench.datasets.readers.sql_connection import validate_select_query
from kbench.datasets.sources.sql import SqlSource
from kbench.errors import InputError


def load_sql(database, **settings):
    return SqlSource(url=database.url, **settings).load()


@pytest.fixture
def points_database(database):
    database.execute(
        "CREATE TABLE points (n INTEGER PRIMARY KEY, a NUMERIC(9, 2), b INTEGER, kind TEXT)",
        "INSERT INTO points VALUES (10, 1.25, 7, 'NA'), (2, 8.5, 3, 'oak'), (7, 4, 5, 'oak')",
    )
    return database


def test_table_is_sorted_by_primary_key(points_database):
    dataset = load_sql(points_database, table="Points", label="kind")
    assert dataset.X.tolist() == [[8.5, 3], [4, 5], [1.25, 7]]
    assert (dataset.y.tolist(), dataset.classes) == ([1, 1, 0], ("NA", "oak"))
    assert {name: key.tolist() for name, key in dataset.key_columns.items()} == {"n": [2, 7, 10]}
    assert dataset.excluded_columns == {"n": "id"}


def test_primary_key_as_feature(points_database):
    assert load_sql(points_database, table="points", id="a").features == ("b",)
    assert load_sql(points_database, table="points", id=[]).features == ("n", "a", "b")


def test_query_without_id_uses_features_as_keys(points_database):
    query = "-- all\nSELECT a, b FROM points WHERE kind NOT LIKE '%:x;' ORDER BY b;"
    dataset = load_sql(points_database, query=query, scale=True)
    assert {name: key.tolist() for name, key in dataset.key_columns.items()} == {
        "a": [1.25, 4, 8.5],
        "b": [7, 5, 3],
    }


@pytest.mark.parametrize("id_columns", [None, "g", ["name", "g"]])
def test_row_order_invariance(database, id_columns, monkeypatch):
    monkeypatch.setattr(sql_query, "_BATCH_VALUE_COUNT", 1)
    rng = random.Random(0)
    choices = (
        ["'b'", "'B'", "'a'", "NULL"],
        ["2", "10", "NULL"],
        ["1", "2.5", "3"],
        ["'x'", "'y'"],
    )
    rows = [f"({', '.join(map(rng.choice, choices))})" for _ in range(250)]
    rows.append("('c', 1, NULL, 'x')")
    database.execute(
        "CREATE TABLE t (name TEXT, g INTEGER, a NUMERIC, kind TEXT)",
        f"INSERT INTO t VALUES {', '.join(rows)}",
    )
    results = set()
    for order in ("a", "g DESC, kind", "name, a DESC", "kind DESC"):
        dataset = load_sql(
            database,
            query=f"SELECT * FROM t ORDER BY {order}",
            id=id_columns,
            columns="a",
            label="kind",
            dropna=True,
        )
        results.add((dataset.X.tobytes(), dataset.y.tobytes(), dataset.source_rows.tobytes()))
        assert "a" in dataset.key_columns  # The id alone is not unique.
    assert len(results) == 1


def test_large_ids_are_exact(postgres_database):
    postgres_database.execute(
        "CREATE TABLE t (n NUMERIC(30) PRIMARY KEY, a REAL)",
        f"INSERT INTO t VALUES ({10**25 + 1}, 1), ({10**25}, 2), (9, 3)",
    )
    dataset = load_sql(postgres_database, table="public.t")
    assert (dataset.key_columns["n"].tolist(), dataset.X.tolist()) == (
        [9, 10**25, 10**25 + 1],
        [[3], [2], [1]],
    )


def test_large_integers_with_null_are_exact(database, monkeypatch):
    monkeypatch.setattr(sql_query, "_BATCH_VALUE_COUNT", 1)
    rows = [f"({2**60 + index}, {2**60 + index % 3}, {index}.5)" for index in range(150)]
    database.execute(
        "CREATE TABLE t (n BIGINT, kind BIGINT, a REAL)",
        f"INSERT INTO t VALUES {', '.join(rows)}, (NULL, NULL, 0.25)",
    )
    dataset = load_sql(database, table="t", id="n", label="kind", dropna=True)
    assert dataset.key_columns["n"].tolist() == [2**60 + index for index in range(150)]
    assert dataset.classes == tuple(str(2**60 + index) for index in range(3))
    assert dataset.y.tolist() == [0, 1, 2] * 50


@pytest.mark.parametrize(
    "value",
    [
        "'infinity'::timestamp",
        "'-infinity'::timestamptz",
        "'0044-03-15 BC'::date",
        "'24:00'::time",
        "ARRAY['infinity'::date]",
    ],
)
def test_date_outside_python_range_in_unused_column(postgres_database, value):
    dataset = load_sql(
        postgres_database, query=f"SELECT {value} AS expiry, 1.5 AS a UNION ALL SELECT NULL, 2.5"
    )
    assert (dataset.X.tolist(), list(dataset.excluded_columns)) == ([[2.5], [1.5]], ["expiry"])


def test_non_numeric_postgres_types_are_excluded(postgres_database):
    other_columns = (
        "now() t, current_date d, true ok, '{\"a\": 1}'::jsonb j, ARRAY['a', 'b'] v, "
        "gen_random_uuid() u, '\\x31'::bytea raw, interval '1 day' i"
    )
    dataset = load_sql(
        postgres_database, query=f"SELECT {other_columns}, 1.5 a FROM generate_series(1, 3)"
    )
    assert (dataset.features, len(dataset.excluded_columns)) == (("a",), 8)


def test_null_error_has_row_and_column(points_database):
    points_database.execute("INSERT INTO points VALUES (5, 1, NULL, 'oak')")
    with pytest.raises(InputError, match=r"Row 1 .*reads 5, .* column b.*dropna"):
        load_sql(points_database, table="points")
    assert load_sql(points_database, table="points", dropna=True).source_rows.tolist() == [0, 2, 3]


def test_text_in_a_numeric_sqlite_column(sqlite_database):
    sqlite_database.execute(
        "CREATE TABLE t (a REAL, b TEXT)",
        "INSERT INTO t VALUES (1.5, '2'), ('oops', '3'), (4, '5')",
    )
    with pytest.raises(InputError, match="column a: 'oops'"):
        load_sql(sqlite_database, table="t")
    assert load_sql(sqlite_database, table="t", dropna=True).X.tolist() == [[1.5, 2], [4, 5]]


@pytest.mark.parametrize("name", ['x"; DROP TABLE points; --', "a.b", "100% :x", "order", 2024])
def test_table_name_is_quoted(points_database, name):
    quoted = str(name).replace('"', '""')
    points_database.execute(f'CREATE VIEW "{quoted}" AS SELECT a FROM points')
    assert load_sql(points_database, table=name).X.tolist() == [[1.25], [4], [8.5]]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM points RETURNING a",
        "WITH deleted AS (DELETE FROM points RETURNING a) SELECT * FROM deleted",
        "WITH one AS (SELECT 1) DELETE FROM points RETURNING a",
        "SELECT 1; COMMIT; DELETE FROM points; COMMIT",
        "SELECT $$'$$; COMMIT; DELETE FROM points; COMMIT; --'",
        "SELECT a INTO copied FROM points",
        "DROP TABLE points",
        "VACUUM INTO 'copy.db'",
    ],
)
def test_query_cannot_write(points_database, query, tmp_path):
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError):
        load_sql(points_database, query=query)
    assert points_database.execute("SELECT count(*) FROM points") == [(3,)]
    assert sa.inspect(points_database.engine).get_table_names() == ["points"]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_function_cannot_write(postgres_database):
    postgres_database.execute("CREATE SEQUENCE s")
    with pytest.raises(InputError, match="read-only"):
        load_sql(postgres_database, query="SELECT nextval('s') AS a")


def test_write_keywords_without_read_only_mode():
    validate_select_query("SELECT [update], 'delete' FROM t", "mssql")
    with pytest.raises(InputError, match="single SELECT"):
        validate_select_query("SELECT 1 DELETE FROM t COMMIT", "mssql")


@pytest.mark.parametrize("url_template", ["sqlite:///{}", "sqlite:///file:{}?mode=rwc&uri=true"])
def test_missing_sqlite_file_is_not_created(tmp_path, url_template):
    with pytest.raises(InputError, match="no SQLite file"):
        SqlSource(url=url_template.format(tmp_path / "no.db"), table="t").load()
    assert not list(tmp_path.iterdir())


def test_sqlite_path_with_special_characters(sqlite_database, tmp_path):
    sqlite_database.execute("CREATE TABLE t AS SELECT 1.5 AS a")
    path = (tmp_path / "data.db").rename(tmp_path / "my é #1 (x).db")
    assert SqlSource(url=f"sqlite:///{path}", table="t").load().X.tolist() == [[1.5]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "exactly one"),
        ({"table": "points", "query": "SELECT 1"}, "exactly one"),
        ({"table": "pionts"}, "Did you mean points"),
        ({"query": "SELECT nothing_here FROM points"}, "nothing_here"),
        ({"query": "SELECT a FROM points WHERE a < 0"}, "no rows"),
    ],
)
def test_invalid_settings(points_database, settings, message):
    with pytest.raises(InputError, match=message):
        load_sql(points_database, **settings)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (None, r"dataset\.url="),
        ("data.db", "must have the form"),
        ("nosuch://ann:pa@ss@host/db", "%40"),
        ("nosuch+thing://", "pip install thing"),
    ],
)
def test_invalid_url(url, message):
    with pytest.raises(InputError, match=message):
        SqlSource(url=url, table="t").load()


def test_missing_driver_error_names_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyodbc", None)
    with pytest.raises(InputError, match="pip install pyodbc"):
        SqlSource(url="mssql://", table="t").load()


@pytest.mark.parametrize("settings", [{"table": "points"}, {"query": "SELECT * FROM points"}])
def test_size_limit(points_database, settings, set_available_memory):
    set_available_memory(0)
    with pytest.raises(InputError, match="GB that is available"):
        load_sql(points_database, **settings)


def test_password_is_redacted(postgres_url):
    url = postgres_url.set(password="wr0ng p@ss").render_as_string(hide_password=False)
    source = SqlSource(url=url, table="t")
    with pytest.raises(InputError, match="authentication failed") as error_info:
        source.load()
    with pytest.raises(ValueError, match="tabel") as validation_error_info:
        SqlSource.model_validate({"url": [url], "tabel": url})
    outputs = [
        source,
        repr(source),
        vars(source),
        source.to_public_dict(),
        validation_error_info.value,
        traceback.format_exception(error_info.value)[-1],
    ]
    assert "wr0ng" not in " ".join(map(str, outputs))
    assert source.to_public_dict()["url"] == postgres_url.render_as_string()
