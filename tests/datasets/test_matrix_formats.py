"""The formats of embeddings and sparse matrices, the size limit, and samples of each format."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from kbench.datasets.size_limit import get_available_bytes
from kbench.datasets.sources.file import FileSource
from kbench.errors import InputError

# Every format holds these values exactly.
X = np.random.default_rng(0).integers(0, 4, (200, 5)).astype(np.float32) * 50
Y = np.arange(200) % 3


def write_vecs(path, values):
    lengths = np.full((len(values), 1), values.shape[1], "<i4")
    np.hstack([lengths.view(values.dtype), values]).tofile(path)


def write_hdf5(path, chunks=None, userblock_size=None, **arrays):
    with h5py.File(path, "w", userblock_size=userblock_size) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, chunks=chunks)


def write_parquet_parts(path):
    Path(path).mkdir(exist_ok=True)
    for index, part in enumerate(np.split(X, 4)):
        pd.DataFrame(part, columns=list("abcde")).to_parquet(f"{path}/{index}.parquet")


SAMPLING_WRITERS = {
    "x.npy": lambda path: np.save(path, X),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(X)),
    "x.fvecs": lambda path: write_vecs(path, X),
    "x.bvecs": lambda path: write_vecs(path, X.astype(np.uint8)),
    "x.hdf5": lambda path: write_hdf5(path, test=X[:7], train=X),
    "offset.h5": lambda path: write_hdf5(path, userblock_size=512, points=X.astype(">f8")),
    "chunked.H5": lambda path: write_hdf5(path, (16, 5), **{"group/points": X}),
    "x.parquet": lambda path: pd.DataFrame(X).add_prefix("f").to_parquet(path, row_group_size=64),
    "parts": write_parquet_parts,
}
SPARSE_WRITERS = {
    "csr.npz": lambda path: scipy.sparse.save_npz(path, scipy.sparse.csr_matrix(X)),
    "csc.npz": lambda path: scipy.sparse.save_npz(path, scipy.sparse.csc_array(X.astype(int))),
    "coo.npz": lambda path: scipy.sparse.save_npz(path, scipy.sparse.coo_array(X)),
    "x.mtx": lambda path: scipy.io.mmwrite(path, scipy.sparse.coo_array(X)),
    "x.svm": lambda path: dump_svmlight_file(X, Y, path, zero_based=False),
    "svmlight.txt": lambda path: dump_svmlight_file(X, Y, path, comment="a comment"),
}
WRITERS = {
    **SAMPLING_WRITERS,
    **SPARSE_WRITERS,
    "dense.mtx": lambda path: scipy.io.mmwrite(path, X),
    "dense.npz": lambda path: np.savez(path, X=X, y=Y),
    "x.csv": lambda path: pd.DataFrame(X).add_prefix("f").to_csv(path, index=False),
}


def load_path(path, **options):
    return FileSource(path=path, **options).load()


def convert_to_dense(matrix):
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


@pytest.mark.parametrize("path", WRITERS)
def test_every_format_gives_same_rows_and_sample(path):
    WRITERS[path](path)
    np.savetxt("labels.txt", Y, "%d")
    dataset = load_path(path)
    assert isinstance(dataset.X, scipy.sparse.csr_array) == (path in SPARSE_WRITERS)
    np.testing.assert_array_equal(convert_to_dense(dataset.X), X)

    np.save("reference.npy", X)
    expected_rows = load_path("reference.npy", sample=30, seed=4).source_rows
    sample = load_path(path, sample=30, seed=4, label="labels.txt")
    np.testing.assert_array_equal(sample.source_rows, expected_rows)
    np.testing.assert_array_equal(convert_to_dense(sample.X), X[expected_rows])
    np.testing.assert_array_equal(sample.y, Y[expected_rows])
    assert "sampled from 200 rows" in sample.describe()


@pytest.mark.parametrize("path", ["x.npy", "x.fvecs", "x.bvecs", "x.hdf5", "csr.npz", "x.mtx"])
@settings(max_examples=12)
@given(fraction=st.floats(0, 0.95))
def test_reject_truncated_file(path, fraction):
    WRITERS[path](path)
    content = Path(path).read_bytes()
    # A whole number of rows is a valid file. They have 24 bytes in .fvecs, and 9 in .bvecs.
    length = int(fraction * len(content)) | 1
    Path(path).write_bytes(content[: length + 2 if length % 9 == 0 else length])
    with pytest.raises(InputError, match="truncated"):
        load_path(path)


def test_reject_inconsistent_files(load_file):
    write_vecs("x.fvecs", X)
    words = np.fromfile("x.fvecs", "<i4")
    words[6 * 9] = 4
    with pytest.raises(InputError, match="row 9 has the dimension 4, but row 0 has 5"):
        load_file(words.tobytes(), "x.fvecs")
    np.savez("x.npz", format="csr", shape=[1, 2], data=[1.0], indices=[7], indptr=[0, 1])
    with pytest.raises(InputError, match=r"indices must be < 2.*inconsistent"):
        load_path("x.npz")
    with pytest.raises(InputError, match="not in the svmlight format"):
        load_file("1 1:0.5 2:1\n2 1:", "x.svm")
    with pytest.raises(InputError, match=r"Row 1 \(from 0\), column 2 is NaN"):
        load_file("1 1:0.5 2:1\n2 3:nan\n", "x.svm")
    write_hdf5("x.h5", train=X)
    with pytest.raises(InputError, match="not in the HDF5 format"):
        load_file(Path("x.h5").read_bytes().replace(b"TREE", b"XXXX"), "x.h5")
    with pytest.raises(InputError, match="Decompress"):
        load_file(gzip.compress(words.tobytes()), "x.fvecs.gz")


def test_matrix_market_entries_are_read_whole(load_file):
    header = "%%MatrixMarket matrix coordinate real general\n% made, by hand\n2 1 2\n1 1 3\n2 1 "
    assert load_file(f"{header}1.5 ", "x.mtx").X.data.tolist() == [3, 1.5]
    for entry, message in [("1,5", "line 5 has ','"), ("1.5D+2", "'D'"), ("1.5E-", "incomplete")]:
        with pytest.raises(InputError, match=message):
            load_file(header + entry, "x.mtx")


def test_svmlight_targets_are_default_label(load_file):
    dataset = load_file(gzip.compress(b"+1 1:0.5 3:1\n-1 2:2\n"), "a1a.gz")
    assert (dataset.classes, dataset.y.tolist()) == (("-1", "1"), [1, 0])
    assert load_file("0 1:0.5 3:1\n0 2:2\n", "x.svm").y is None
    with pytest.raises(InputError, match=r"dataset\.scale does not apply"):
        load_path("x.svm", scale=True)


def test_times_of_day_are_not_svmlight(load_file):
    assert load_file("1.5 9:30 17:00\n2.5 8:15 16:45\n", "x.txt", header=False).X.shape == (2, 1)


def test_select_hdf5_array_and_text_label():
    names = np.array(["oak", "é"], h5py.string_dtype())[Y % 2]
    write_hdf5("x.h5", a=X, b=X + 1, kind=names)
    with pytest.raises(InputError, match=r"a, b.*dataset\.array"):
        load_path("x.h5")
    dataset = load_path("x.h5", array="/b", label="kind", sample=50)
    np.testing.assert_array_equal(dataset.X, X[dataset.source_rows] + 1)
    np.testing.assert_array_equal(np.array(dataset.classes)[dataset.y], names[dataset.source_rows])


def test_scaling_does_not_change_mapped_file():
    np.save("x.npy", X)
    assert abs(load_path("x.npy", scale=True).X).max() < 2
    np.testing.assert_array_equal(np.load("x.npy"), X)


def test_sample_reports_rows_of_source():
    np.save("x.npy", np.column_stack([np.arange(200), X]))
    with pytest.raises(InputError, match="x0 counts the rows"):
        load_path("x.npy", sample=40)
    rows = load_path("x.npy", sample=40, id="x0").source_rows
    np.save("x.npy", np.where(np.arange(200)[:, None] == rows[7], np.nan, X))
    with pytest.raises(InputError, match=f"Row {rows[7]} "):
        load_path("x.npy", sample=40)
    dataset = load_path("x.npy", sample=40, dropna=True)
    assert dataset.source_rows.tolist() == np.delete(rows, 7).tolist()


@pytest.mark.parametrize("path", [*SAMPLING_WRITERS, "x.csv", "dense.npz", "csr.npz", "x.mtx"])
def test_size_limit_follows_available_memory(path, set_available_memory):
    WRITERS[path](path)
    set_available_memory(2)
    with pytest.raises(InputError, match="GB that is available"):
        load_path(path)
    if path in SAMPLING_WRITERS:
        assert load_path(path, sample=10).X.shape == (10, 5)


@pytest.mark.parametrize(
    ("membership", "directory", "limit_name", "statistics"),
    [
        ("0::/a/b", "cgroup", "memory.max", "anon 100\nanon_thp 7\nfile 800\nshmem 50"),
        ("4:memory:/a/b", "cgroup/memory", "memory.limit_in_bytes", "rss 1\ntotal_rss 150"),
    ],
)
def test_limit_of_parent_cgroup_applies(
    set_available_memory, write_file, membership, directory, limit_name, statistics
):
    set_available_memory(10)
    assert get_available_bytes() == 10_240
    write_file("proc/self/cgroup", f"9:cpu:/\n{membership}\n")
    write_file(f"{directory}/a/b/{limit_name}", "max\n")
    write_file(f"{directory}/a/{limit_name}", "1000\n")
    write_file(f"{directory}/a/memory.stat", statistics)
    assert get_available_bytes() == 850
