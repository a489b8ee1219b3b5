"""`+experiment=embeddings`, which runs on a user's file."""

import numpy as np
import pytest


def test_path_is_required(run_cli):
    assert "dataset.path" in run_cli("+experiment=embeddings", status=2).stderr


@pytest.mark.slow
def test_every_backend_has_holdout_inertia(run_cli, read_results, monkeypatch):
    for module_name in ("numba", "faiss", "superkmeans"):
        pytest.importorskip(module_name)
    monkeypatch.setattr("kbench.sweep.publishing.build_report", lambda *_, **__: {})
    np.save("x.npy", np.random.default_rng(0).normal(size=(1000, 32)).astype(np.float32))
    settings = ["dataset.path=x.npy", "seeds=1", "track=false", "output_dir=out"]
    run_cli("+experiment=embeddings", *settings)
    results = read_results("out")
    assert set(results.backend) == {"fast", "minibatch", "faiss", "superkmeans"}
    assert (results.status == "ok").all()
    assert (results.holdout_inertia > 0).all()
