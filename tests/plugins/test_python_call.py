import json
import subprocess
import sys
import textwrap
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jupyter_client.manager import start_new_kernel
from sklearn.cluster import MiniBatchKMeans

from kbench.config.hydra_adapter import parse_override
from kbench.config.keywords import format_overrides
from kbench.config.python_call import load_call_config
from kbench.errors import InputError
from kbench.utils.pickling import pickle_target

X = np.random.default_rng(0).normal(size=(30, 2))
y = np.arange(30) % 3

DEFINITIONS = """
    import numpy as np
    import kbench

    OFFSET = 0.5

    def my_init(X, n_clusters, random_state):
        assert "a" in {"a", "b", "c"}
        return X[random_state.permutation(len(X))[:n_clusters]] + OFFSET

    class MyKMeans:
        def __init__(self, n_clusters, init=None):
            super().__init__()
            self.init = init

        def fit(self, X):
            self.cluster_centers_ = self.init

    def my_fit(X, task, factor=1):
        return kbench.Fit(task.centers * factor)
"""


def load_keywords(data=None, **keywords):
    return load_call_config((), data, keywords, None)


def test_keywords_equal_overrides():
    overrides = [
        *("k=2..8", "n_init=[1,5]", "tol=1e-6", "track=false", "output_dir=a b,c"),
        *("dataset.n_samples=100,200", "backend.sklearn.algorithm=elkan", "backends=[sklearn]"),
    ]
    config = load_keywords(
        k=range(2, 9),
        n_init=np.array([1, 5]),
        tol=np.float64(1e-6),
        track=False,
        output_dir=Path("a b,c"),
        dataset={"n_samples": range(100, 201, 100)},
        backend={"sklearn": {"algorithm": "elkan"}},
        backends=("sklearn",),
    )
    assert config.to_dict() == load_call_config(overrides, None, {}, None).to_dict()


@settings(max_examples=40)
@given(
    st.text("aeflnrstu1.,:=[]{}()'\" \\é-", min_size=1) | st.sampled_from(["null", "True", "1e3"])
)
def test_strings_in_lists_stay_unchanged(text):
    (override,) = format_overrides("dataset.columns", [text, "a"])
    assert parse_override(override).value == [text, "a"]


def test_objects_get_distinct_names_and_options():
    backends = ["numpy", lambda X, task: 0, lambda X, task: 1, MiniBatchKMeans(3, batch_size=8)]
    config = load_keywords(
        backends=[*backends, partial(MiniBatchKMeans, batch_size=9)],
        init={"my init": np.ones},
        metrics=np.sum,
    )
    assert [(backend.name, backend.options) for backend in config.backends] == [
        ("numpy", {}),
        ("lambda", {}),
        ("lambda_2", {}),
        ("MiniBatchKMeans", {"batch_size": 8}),
        ("MiniBatchKMeans_2", {"batch_size": 9}),
    ]
    assert (config.initializers[0].name, config.metrics[0].name) == ("my init", "sum")


def test_data_forms_give_the_same_private_dataset():
    frame = pd.DataFrame(X, columns=["a", "y"], index=range(30, 0, -1)).assign(note="text")
    data = {"pair": (X, y), "a, 'b'": (frame, pd.Series(y)), "lists": (X.tolist(), list(y))}
    config = load_keywords(data)
    assert [dataset.name for dataset in config.datasets] == list(data)
    for dataset in config.datasets:
        loaded = dataset.source.load()
        assert (loaded.X.tolist(), loaded.y.tolist()) == (X.tolist(), y.tolist())
        assert loaded.is_private
    assert str(X[0, 0]) not in config.to_yaml() + repr(config)


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame])
def test_table_options_leave_data_unchanged(convert):
    data = convert(np.column_stack([X, y]))
    (dataset,) = load_keywords(data, dataset={"label": -1, "scale": True}).datasets
    loaded = dataset.source.load()
    assert loaded.X.std(axis=0) == pytest.approx([1, 1])
    assert loaded.y.tolist() == y.tolist()
    assert np.asarray(data)[:, :2].tolist() == X.tolist()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"data": X[:, 0]}, "shape (30,)"),
        ({"data": (X, y[:5])}, "y has the shape (5,)"),
        ({"data": (pd.DataFrame(X), y[:5])}, "y has the shape (5,)"),
        ({"data": [[1, 2], [3]]}, "not a table of numbers"),
        ({"data": [[1, np.nan]]}, "NaN"),
        ({"data": {}}, "empty"),
        ({"data": X, "dataset": "iris"}, "contradict"),
        ({"seedz": 2}, "Did you mean seeds?"),
        ({"init": X[:2]}, "init_centers"),
        ({"init": {"native": np.ones}}, "reserved"),
        ({"dataset": {"path": "no such.csv"}}, "no such.csv"),
        ({"k": len}, "k=<built-in function len>"),
        ({"backends": partial(print, (row for row in X))}, "cannot be pickled"),
    ],
)
def test_invalid_arguments(keywords, message):
    with pytest.raises(InputError) as error:
        load_keywords(**keywords).datasets[0].source.load()
    assert message in str(error.value)


def test_code_hash_covers_code_and_globals():
    def compute_code_hash(source):
        namespace = {"__name__": "__main__"}
        exec(textwrap.dedent(source), namespace)
        return pickle_target(namespace["my_init"]).code_hash

    expected = compute_code_hash(DEFINITIONS)
    assert compute_code_hash("\n    # A comment.\n" + DEFINITIONS) == expected
    assert compute_code_hash(DEFINITIONS.replace("0.5", "0.6")) != expected
    assert compute_code_hash(DEFINITIONS.replace("+ OFFSET", "- OFFSET")) != expected


@pytest.mark.slow
def test_code_hash_is_equal_in_every_session(monkeypatch):
    script = textwrap.dedent(DEFINITIONS) + (
        "from kbench.utils.pickling import pickle_target\n"
        "print(pickle_target([my_init, MyKMeans, my_fit]).code_hash)"
    )
    outputs = set()
    for hash_seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        outputs.add(subprocess.check_output([sys.executable, "-c", script]))
    assert len(outputs) == 1


@pytest.mark.slow
def test_jupyter_kernel(tmp_path, monkeypatch):
    for name in ("JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    manager, client = start_new_kernel(startup_timeout=300, cwd=tmp_path)

    def execute_cell(source):
        messages = []
        reply = client.execute_interactive(
            textwrap.dedent(source), timeout=600, output_hook=messages.append
        )
        assert reply["content"]["status"] == "ok", reply["content"]
        return "".join(message["content"].get("text", "") for message in messages)

    sweep_cell = """
        from functools import partial
        results = kbench.run(
            data=np.random.default_rng(0).normal(size=(50, 2)), k=range(2, 4), seeds=1, n_init=1,
            backends=[MyKMeans, partial(my_fit, factor=1)], init=[my_init],
            metrics=[lambda centers: len(centers)], track=False, output_dir="out",
        )
    """
    try:
        execute_cell(DEFINITIONS)
        execute_cell(sweep_cell)
        execute_cell(DEFINITIONS.replace("task.centers * factor", "task.centers * factor * 9"))
        assert "Resuming: 2 of 4 jobs" in execute_cell(sweep_cell)
        rows = json.loads(execute_cell("print(results.to_json(orient='records'))"))
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert [(row["backend"], row["status"], row["lambda"]) for row in rows] == [
        (backend, "ok", k) for backend in ("MyKMeans", "my_fit") for k in (2, 3)
    ]
    assert rows[2]["inertia"] > rows[0]["inertia"]
