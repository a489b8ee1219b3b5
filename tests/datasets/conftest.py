import pytest
import sqlalchemy as sa

from kbench.datasets import size_limit
from kbench.datasets.sources.file import FileSource


@pytest.fixture
def load_file(tmp_path):
    """Write text or bytes to a file, and load it as a dataset."""

    def write_and_load(content, file_name="data.csv", **settings):
        path = tmp_path / file_name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return FileSource(path=str(path), **settings).load()

    return write_and_load


@pytest.fixture
def set_available_memory(tmp_path, monkeypatch, write_file):
    """Replace /proc and /sys/fs/cgroup with the directories proc and cgroup."""

    def set_available_memory(kilobytes):
        write_file(tmp_path / "proc/meminfo", f"MemFree: 1 kB\nMemAvailable:   {kilobytes} kB\n")
        monkeypatch.setattr(size_limit, "_PROC_DIRECTORY", tmp_path / "proc")
        monkeypatch.setattr(size_limit, "_CGROUP_DIRECTORY", tmp_path / "cgroup")

    return set_available_memory


class Database:
    """An empty database. `url` is the value for `dataset.url`."""

    def __init__(self, url):
        self.url = url.render_as_string(hide_password=False)
        self.is_sqlite = url.drivername == "sqlite"
        driver = "sqlite" if self.is_sqlite else "postgresql+psycopg"
        self.engine = sa.create_engine(url.set(drivername=driver), poolclass=sa.NullPool)

    def execute(self, *statements):
        with self.engine.execution_options(no_parameters=True).begin() as connection:
            for statement in statements:
                result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None


@pytest.fixture
def postgres_database(postgres_url):
    empty_database = Database(postgres_url)
    empty_database.execute("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return empty_database


@pytest.fixture
def sqlite_database(tmp_path):
    return Database(sa.URL.create("sqlite", database=str(tmp_path / "data.db")))


@pytest.fixture(
    params=["sqlite_database", pytest.param("postgres_database", marks=pytest.mark.slow)]
)
def database(request):
    return request.getfixturevalue(request.param)
