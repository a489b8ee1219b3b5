"""Sparse data and `distance=cosine` through the commands."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, save_npz
from scipy.spatial.distance import cdist

from kbench.contract import Task
from kbench.gate.speed.variants import Problem, create_variant
from kbench.process.shared_memory import SharedArrayStore

pytestmark = pytest.mark.slow

SETTINGS = ["dataset=file", "k=3", "n_init=2", "seeds=1", "track=false", "figure_formats=[png]"]


@pytest.fixture
def X():
    rng = np.random.default_rng(0)
    rows = rng.random((150, 30)) * (rng.random((150, 30)) < 0.5)
    np.save("rows.npy", rows)
    save_npz("sparse.npz", csr_array(rows))
    return rows


def test_sparse_cosine_sweep_equals_dense_sweep(X, run_cli):
    run_cli(
        *SETTINGS,
        "dataset.path=rows.npy,sparse.npz",
        "dataset.holdout=0.2",
        "distance=cosine",
        "backends=[numpy,bbox]",
        "output_dir=out",
    )
    dense, sparse = (
        trials.set_index("backend")
        for _, trials in pd.read_csv("out/results.csv").groupby("dataset")
    )
    for column in ("inertia", "holdout_inertia", "silhouette", "n_iter"):
        assert sparse.loc["numpy", column] == pytest.approx(dense.loc["numpy", column])
    assert (dense.loc["bbox", "status"], sparse.loc["bbox", "status"]) == ("ok", "unsupported")
    assert dense["ignores"].fillna("").to_dict() == {"numpy": "", "bbox": "distance"}
    assert "cosine inertia" in Path("out/report.html").read_text()
    assert np.array_equal(np.load("rows.npy"), X)


def test_fit_writes_cosine_labels(X, run_cli):
    arguments = ["k=3", "distance=cosine", "backends=[sklearn]", "output_dir=out"]
    output = run_cli("fit", "sparse.npz", *arguments).stdout
    centers = pd.read_csv("out/centers.csv").to_numpy()[:, 2:]
    distances = cdist(X, centers, "cosine")
    assert np.linalg.norm(centers, axis=1) == pytest.approx(1)
    assert pd.read_csv("out/labels.csv")["cluster"].tolist() == distances.argmin(axis=1).tolist()
    assert f"{distances.min(axis=1).sum():.10g}"[:8] in output


def test_zero_row_error_names_the_source_row(X, run_cli):
    X[140] = 0
    np.save("rows.npy", X)
    arguments = ["dataset.path=rows.npy", "dataset.holdout=0.5", "distance=cosine"]
    assert "Row 140 " in run_cli(*SETTINGS, *arguments, status=2).stderr


def test_baseline_records_the_distance(X, run_cli):
    arguments = ["dataset.path=sparse.npz", "backends=[numpy]", "distance=cosine"]
    run_cli("check", "--update", *SETTINGS, *arguments)
    assert json.loads(Path("reports/baseline.json").read_text())["distance"] == "cosine"
    run_cli("check", "track=false")
    result = run_cli("check", "track=false", "distance=euclidean", status=3)
    assert "the baseline has distance=cosine" in result.stdout + result.stderr


def test_speed_gate_variant_permutes_sparse_rows(X):
    with closing(SharedArrayStore()) as array_store:
        problem = Problem(array_store.share(csr_array(X)), 5, Task(3, X[:3]), seed=0)
        variant, _ = create_variant(problem, np.random.default_rng(0))
    assert variant.toarray().tolist() != X.tolist()
    assert sorted(variant.toarray().tolist()) == sorted(X.tolist())


def test_verify_rejects_false_declarations(run_cli, write_file):
    write_file(
        "conf/backend/dense.yaml", "target: dense.fit\nsparse: true\ndistances: [euclidean, cosine]"
    )
    write_file(
        "dense.py",
        """
        from dataclasses import replace
        from kbench import Fit
        from kbench.implementations import lloyd

        def fit(X, task):
            return Fit(lloyd.fit(X.view(), replace(task, distance="euclidean")).centers)
        """,
    )
    output = run_cli("verify", "backends=[dense]", status=1).stdout
    assert "FAIL sparse:" in output
    assert "FAIL cosine optimum:" in output
