"""Opens a read-only connection to a database."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa

from kbench.errors import InputError
from kbench.utils.redaction import redact

_CONNECT_TIMEOUT_SECONDS = 15
_PACKAGES_BY_DRIVER = {
    "postgresql": "'kbench[postgres]'",
    "postgresql+psycopg": "'kbench[postgres]'",
    "postgresql+psycopg2": "psycopg2-binary",
    "mssql": "pyodbc",
    "mysql": "mysqlclient",
    "mariadb": "mysqlclient",
    "oracle": "oracledb",
}
_COMMENT_OR_QUOTED_PATTERN = re.compile(
    r"""--[^\n]* | /\*.*?\*/
    | \b[Ee]'(?:\\.|[^'\\])*' | '[^']*' | "[^"]*" | `[^`]*` | \[[\w ]*\]""",
    re.VERBOSE | re.DOTALL,
)
_WRITE_KEYWORD_PATTERN = re.compile(
    r"\b(insert|update|delete|merge|into|create|alter|drop|truncate|grant|revoke|exec|execute|"
    r"call|commit)\b",
    re.IGNORECASE,
)


@contextmanager
def open_connection(url_text: str) -> Iterator[sa.Connection]:
    """Yield a connection whose transaction is never committed, and read-only where possible."""
    url = _parse_url(url_text)
    try:
        with _create_engine(url).connect() as connection:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
            if connection.dialect.driver == "psycopg":
                _register_date_loaders(connection.connection.driver_connection)
            yield connection
    except sa.exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", None) or error).strip()
        raise InputError(redact(f"Cannot read {url_text}: {reason}")) from None


def validate_select_query(query: str, dialect: str) -> None:
    """Raise `InputError` unless `query` is one SELECT. A second statement could be a COMMIT."""
    unquoted_query = _COMMENT_OR_QUOTED_PATTERN.sub(" ", query).strip("; \t\r\n")
    is_select = re.match(r"[\s(]*(select|with|values|table)\b", unquoted_query, re.IGNORECASE)
    # SQLite and PostgreSQL enforce read-only access, so a column there may be named "call".
    may_write = dialect not in ("sqlite", "postgresql") and _WRITE_KEYWORD_PATTERN.search(
        unquoted_query
    )
    if not is_select or may_write or ";" in unquoted_query:
        raise InputError(
            "dataset.query must be a single SELECT: kbench never writes to a database."
        )


def _register_date_loaders(driver_connection: Any) -> None:
    """Load as text the dates and times that Python cannot represent, such as `infinity`."""
    import psycopg
    from psycopg.adapt import Loader

    class DateOrTextLoader(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            loader_class: Any = psycopg.adapters.get_loader(oid, self.format)
            self._default_loader = loader_class(oid, context)

        def load(self, data: Any) -> Any:
            try:
                return self._default_loader.load(data)
            except psycopg.DataError:
                return bytes(data).decode()

    for type_name in ("date", "time", "timetz", "timestamp", "timestamptz", "interval"):
        driver_connection.adapters.register_loader(type_name, DateOrTextLoader)


def _parse_url(url_text: str) -> sa.URL:
    try:
        url = sa.make_url(url_text)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # After an unescaped @, the rest of the password would be used as the host name.
    if url is None or re.match(r"[^:]*://[^:/]*:[^@]*@[^=]*@", url_text):
        raise InputError(
            "dataset.url must have the form sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DB. "
            "In a password, write @ as %40 and % as %25."
        )
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.drivername.startswith("postgresql+psycopg") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": str(_CONNECT_TIMEOUT_SECONDS)})
    if url.get_backend_name() == "sqlite":
        return _build_read_only_sqlite_url(url)
    return url


def _build_read_only_sqlite_url(url: sa.URL) -> sa.URL:
    file_name = url.database or ""
    if file_name.startswith("file:"):
        file_name = unquote(file_name.removeprefix("file:"))
    path = Path(file_name).expanduser().absolute()
    if not path.is_file():
        raise InputError(
            f"There is no SQLite file {path}. A relative path follows sqlite:///, "
            "so an absolute one has four slashes."
        )
    return sa.URL.create(
        url.drivername, database=path.as_uri(), query={"mode": "ro", "uri": "true"}
    )


def _create_engine(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(url, poolclass=sa.NullPool)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        package = _PACKAGES_BY_DRIVER.get(url.drivername) or url.drivername.partition("+")[2]
        hint = f"pip install {package}" if package else "install its SQLAlchemy dialect"
        raise InputError(
            f"No driver for {url.drivername}:// ({error}). To add one: {hint}"
        ) from None
