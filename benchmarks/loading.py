"""Times loading against the bare call of the format's library, and measures its peak memory.

    python benchmarks/loading.py [CASE ...] [--rows N ...] [--url URL] [--keep DIRECTORY]

Each load runs in a fresh process, after the imports; the two readers alternate. Memory is the
peak resident size above that of the imports, as a multiple of the loaded array (Linux only).
"""

import argparse
import multiprocessing
import re
import statistics
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
import sqlalchemy as sa
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from kbench.datasets.sources.file import FileSource
from kbench.datasets.sources.sql import SqlSource

FEATURE_COUNT = 20
ROW_COUNTS_BY_CASE = {
    "csv": [100_000, 1_000_000],  # full-precision numbers
    "mixed": [100_000, 1_000_000],  # short numbers, a row index, a label and a sparse text column
    "sql": [50_000, 500_000],
    "npy": [500_000],
    "fvecs": [500_000],
    "bvecs": [500_000],
    "h5": [500_000],
    "npz": [50_000],  # These three are sparse.
    "mtx": [50_000],
    "svm": [20_000],
}
VECTOR_LENGTH = 128
SPARSE_FEATURE_COUNT = 50_000
NONZEROS_PER_ROW = 50


def write_matrix(case: str, row_count: int, path: Path) -> None:
    rng = np.random.default_rng(0)
    if case in ("npz", "mtx", "svm"):
        shape = (row_count, SPARSE_FEATURE_COUNT)
        density = NONZEROS_PER_ROW / SPARSE_FEATURE_COUNT
        matrix = scipy.sparse.random(*shape, density, "csr", random_state=rng)
        if case == "svm":
            dump_svmlight_file(matrix, np.arange(row_count) % 20, str(path))
        else:
            {"npz": scipy.sparse.save_npz, "mtx": scipy.io.mmwrite}[case](path, matrix)
        return
    X = 255 * rng.random((row_count, VECTOR_LENGTH), np.float32)
    if case == "npy":
        np.save(path, X)
    elif case == "h5":
        with h5py.File(path, "w") as file:
            file["train"] = X
    else:
        values = X if case == "fvecs" else X.astype(np.uint8)
        lengths = np.full((row_count, 1), VECTOR_LENGTH, np.int32)
        np.hstack([lengths.view(values.dtype), values]).tofile(path)


def read_vecs(path: str, dtype: type) -> np.ndarray:
    """Return the float32 matrix. These formats have no library, and users read them with NumPy."""
    prefix_length = 4 // np.dtype(dtype).itemsize
    records = np.fromfile(path, dtype).reshape(-1, prefix_length + VECTOR_LENGTH)
    return records[:, prefix_length:].astype(np.float32)


BARE_READERS = {
    ".csv": pd.read_csv,
    ".npy": np.load,
    ".fvecs": lambda path: read_vecs(path, np.float32),
    ".bvecs": lambda path: read_vecs(path, np.uint8),
    ".h5": lambda path: h5py.File(path)["train"][:],
    ".npz": scipy.sparse.load_npz,
    ".mtx": lambda path: scipy.io.mmread(path).tocsr(),
    ".svm": load_svmlight_file,
}


def make_frame(case: str, row_count: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(row_count, FEATURE_COUNT))).add_prefix("f")
    if case == "mixed":
        frame = frame.round(4)
        frame["kind"] = rng.choice(["red", "green", "blue"], row_count)
        frame["note"] = rng.choice(["", "checked"], row_count)
    return frame


def prepare_source(
    case: str, row_count: int, directory: Path, url: str | None
) -> FileSource | SqlSource:
    """Write the data, unless an earlier run has."""
    if case == "sql":
        url = url or f"sqlite:///{directory / 'points.db'}"
        table = f"kbench_loading_{row_count}"
        engine = sa.create_engine(url)
        if not sa.inspect(engine).has_table(table):
            make_frame(case, row_count).to_sql(table, engine, index=False, chunksize=10_000)
        return SqlSource(url=url, table=table)
    if f".{case}" in BARE_READERS and case != "csv":
        path = directory / f"points_{row_count}.{case}"
        if not path.exists():
            write_matrix(case, row_count, path)
        return FileSource(path=str(path))
    path = directory / f"{case}_{row_count}.csv"
    if not path.exists():
        make_frame(case, row_count).to_csv(path, index=case == "mixed")
    return FileSource(path=str(path), label="kind" if case == "mixed" else None)


def read_memory_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024


def measure_load(source: FileSource | SqlSource, is_bare: bool) -> tuple[float, int, int]:
    """Return the seconds, the peak bytes and, unless `is_bare`, the bytes of the loaded array."""
    # `load` imports these lazily, and imports are not part of the measurement.
    import kbench.datasets.readers.sql_query
    import kbench.datasets.sources.label_file
    import kbench.datasets.tabular.builder  # noqa: F401

    arrays = []
    initial_bytes = read_memory_bytes("VmRSS")
    start = time.perf_counter()
    if not is_bare:
        X = source.load().X
        arrays = [X.data, X.indices, X.indptr] if scipy.sparse.issparse(X) else [X]
    elif isinstance(source, SqlSource):
        X = pd.read_sql(f"SELECT * FROM {source.table}", source.url.get_secret_value())
    else:
        X = BARE_READERS[Path(source.path).suffix](source.path)
    seconds = time.perf_counter() - start
    peak_bytes = read_memory_bytes("VmHWM") - initial_bytes
    return seconds, peak_bytes, sum(array.nbytes for array in arrays)


def summarize_runs(runs: list[tuple[float, int, int]], array_bytes: int) -> tuple[float, float]:
    """Return the median seconds, and the largest peak memory as a multiple of the array."""
    durations, peak_bytes, _ = zip(*runs, strict=True)
    return statistics.median(durations), max(peak_bytes) / array_bytes


def compare_loaders(case: str, row_count: int, source: FileSource | SqlSource, repeats: int) -> str:
    bare_runs = []
    kbench_runs = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for _ in range(repeats):
            bare_runs.append(pool.apply(measure_load, (source, True)))
            kbench_runs.append(pool.apply(measure_load, (source, False)))
    array_bytes = kbench_runs[0][2]
    bare_seconds, bare_peak = summarize_runs(bare_runs, array_bytes)
    kbench_seconds, kbench_peak = summarize_runs(kbench_runs, array_bytes)
    return (
        f"{case:5} {row_count:>9,} rows: kbench {kbench_seconds:.2f} s, "
        f"library {bare_seconds:.2f} s, ratio {kbench_seconds / bare_seconds:.2f}; "
        f"peak memory {kbench_peak:.1f}x the array, library {bare_peak:.1f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(ROW_COUNTS_BY_CASE))
    parser.add_argument("--rows", type=int, nargs="+")
    parser.add_argument("--repeats", type=int, default=3, help="0 only writes the data")
    parser.add_argument("--url", help="a scratch database, which gets tables (default: SQLite)")
    parser.add_argument("--keep", type=Path, help="a directory that keeps the data between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for case in arguments.cases or ROW_COUNTS_BY_CASE:
            for row_count in arguments.rows or ROW_COUNTS_BY_CASE[case]:
                source = prepare_source(
                    case, row_count, arguments.keep or Path(temporary_directory), arguments.url
                )
                if arguments.repeats:
                    print(compare_loaders(case, row_count, source, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
