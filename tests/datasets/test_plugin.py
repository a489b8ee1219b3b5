"""Dataset plug-ins: `dataset=module.function` and files with `target`."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

from kbench.config.loader import load_config
from kbench.datasets.sources.loader_result import convert_loader_result
from kbench.errors import InputError, InvalidResultError

MOONS = "dataset=sklearn.datasets.make_moons"
SMALL_SWEEP = ("backends=[numpy]", "seeds=2", "n_init=1", "track=false", "figure_formats=[]")
LOADERS = """
    import os
    import time

    import numpy as np

    def load(mode="ok", k=2):
        if mode == "raise":
            raise OSError("the disk is gone")
        if mode == "crash":
            os.abort()
        if mode == "hang":
            time.sleep(600)
        if mode == "invalid":
            return [[np.nan]]
        return np.random.normal(size=(30, 2)), np.arange(30) % k
"""


def get_sources(*arguments):
    return [dataset.source for dataset in load_config(arguments).datasets]


def test_pass_options_and_seed():
    datasets = load_config([MOONS, "dataset.noise=0.05,0.1", "dataset.seed=3"]).datasets
    assert [dataset.swept_values for dataset in datasets] == [{"noise": 0.05}, {"noise": 0.1}]
    data = datasets[1].source.load()
    expected_X, expected_y = make_moons(noise=0.1, random_state=3)
    np.testing.assert_array_equal(data.X, expected_X)
    np.testing.assert_array_equal(data.y, expected_y)
    assert data.is_private


def test_override_options_of_file(write_file):
    write_file(
        "conf/dataset/moons.yaml",
        "target: sklearn.datasets.make_moons\noptions: {n_samples: 40, noise: 0.3}",
    )
    (source,) = get_sources("dataset=moons", "dataset.noise=0.1", "dataset.scale=true")
    data = source.load()
    expected_X, _ = make_moons(40, noise=0.1, random_state=0)
    np.testing.assert_allclose(data.unscale_points(data.X), expected_X)
    np.testing.assert_allclose(data.X.std(axis=0), 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["dataset=sklearn.datasets.make_mons"], "Did you mean make_moons"),
        ([MOONS, "dataset.nois=1"], r"dataset\.nois is not an option. Did you mean noise"),
        ([MOONS, "dataset.seed=1", "dataset.random_state=2"], "contradict"),
        (["dataset=sklearn.datasets.load_files"], "container_path"),
    ],
)
def test_reject_invalid_loader(arguments, message):
    (source,) = get_sources(*arguments)
    with pytest.raises(InputError, match=message):
        source.validate_loader()


def test_convert_bunch_and_data_frame():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [0.5, 0.1, 0.2]})
    data = convert_loader_result({"data": frame, "target": ["y", "x", "y"]})
    assert (data.features, data.classes, data.y.tolist()) == (("a", "b"), ("x", "y"), [1, 0, 1])
    assert convert_loader_result((frame, [0.1, 0.2, 0.3])).y is None


@pytest.mark.parametrize(
    "result",
    [None, "text", [1.5, 2.5], np.empty((0, 2)), ([[1], [2]], [1]), ([[1]], [np.nan]), (1, 2, 3)],
)
def test_reject_invalid_result(result):
    with pytest.raises(InvalidResultError):
        convert_loader_result(result)


@pytest.mark.slow
def test_failed_loader_costs_only_its_trials(run_cli, read_results, write_file):
    write_file("mine.py", LOADERS)
    arguments = ("dataset=mine.load", "dataset.k=3", *SMALL_SWEEP, "output_dir=out")
    run_cli(*arguments, "dataset.mode=ok,raise,invalid,crash", status=1)
    results = read_results("out").set_index("dataset.mode")
    assert len(results) == 8
    for mode, status, reason in [
        ("raise", "error", "OSError: the disk is gone"),
        ("invalid", "error", "is NaN"),
        ("crash", "crash", "SIGABRT"),
    ]:
        assert set(results.loc[mode, "status"]) == {status}
        assert reason in results.loc[mode, "error"].iloc[0]
    assert set(results.loc["ok", "status"]) == {"ok"}
    # The global generator was seeded, so the data and its hash are the same again.
    assert (
        "2 of 2 jobs already done" in run_cli(*arguments, "dataset.mode=ok,raise", status=1).stdout
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [(["dataset.mode=hang", "timeout=0.2"], 1, "within 0.2 s"), (["dataset.mod=1"], 2, "mode?")],
)
def test_exit_status_of_fit(run_cli, write_file, arguments, status, message):
    write_file("mine.py", LOADERS)
    assert message in run_cli("fit", "dataset=mine.load", *arguments, status=status).stderr
