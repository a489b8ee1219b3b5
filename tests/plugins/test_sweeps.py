from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import davies_bouldin_score

import kbench
from kbench.initializers.base import INITIALIZER_VERSIONS
from kbench.storage.results import read_sweep

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("plugin_file")]

SMALL_SWEEP = ("dataset=iris", "backends=[numpy]", "n_init=1", "seeds=1", "track=false")
FAILURES = {
    "raises": ("error", "ValueError: on purpose"),
    "crashes": ("crash", "exited with status 7"),
    "hangs": ("timeout", "no result within"),
    "writes": ("error", "read-only"),
    "nonsense": ("error", "returned 'nonsense'"),
}


@pytest.fixture
def skip_figures(monkeypatch):
    monkeypatch.setattr("kbench.sweep.runner._publish_sweep", lambda out, *_: read_sweep(out.path))


def test_plugins_reach_results_and_report(run_cli, read_results, write_file, plugin_file):
    write_file(
        "conf/metric/total.yaml",
        "target: mine.center_sum\noptions: {factor: 2}\ngreater_is_better: false",
    )
    run_cli(
        *SMALL_SWEEP,
        "backends=[numpy,mine.fit]",
        "init=mine.draw",
        "n_init=1,3",
        "seeds=2",
        "workers=2",
        "metrics=[mine.purity,total,sklearn.metrics.davies_bouldin_score]",
        "output_dir=out",
        "figure_formats=png",
        env={"DRAW_LOG": "draws.txt"},
    )
    assert Path("draws.txt").read_text().count("call") == 2 * 3
    results = read_results("out")
    assert results.groupby(["seed", "n_init"])["init_time_s"].nunique().eq(1).all()
    assert (results["init_time_s"] > 0).all()
    assert set(results.query("backend == 'mine.fit'")["extra.distance_count"]) == {450}

    # The estimator repeats the trial independently of the journal.
    X = load_iris().data
    namespace = {}
    exec(plugin_file.read_text(), namespace)
    model = kbench.KMeans(3, init=namespace["draw"], n_init=3, random_state=1).fit(X)
    (row,) = results.query("backend == 'numpy' and seed == 1 and n_init == 3").itertuples()
    assert row.total == pytest.approx(2 * model.cluster_centers_.sum())
    assert row.davies_bouldin_score == pytest.approx(davies_bouldin_score(X, model.labels_))

    plugin_file.unlink()
    Path("out/figures/purity.png").unlink()
    run_cli("report", "out")
    assert Path("out/figures/purity.png").exists()
    metrics = read_sweep(Path("out")).metrics
    names = ("purity", "total", "davies_bouldin_score", "extra.distance_count")
    assert [metrics[name].greater_is_better for name in names] == [True, False, False, None]


@pytest.mark.usefixtures("skip_figures")
@pytest.mark.parametrize("group", ["init", "metric"])
def test_failure_costs_only_its_own_results(write_file, group):
    for mode in FAILURES:
        write_file(f"conf/{group}/{mode}.yaml", f"target: mine.fail\noptions: {{mode: {mode}}}")
    if group == "init":
        settings = {"init": [*FAILURES, "mine.draw", "random"]}
    else:
        settings = {"metrics": [*FAILURES, "mine.purity"]}
    results = kbench.run(*SMALL_SWEEP, timeout=2, output_dir="out", **settings)
    assert read_sweep(Path("out")).has_failures
    if group == "init":
        rows = results.set_index("init")
        assert rows.loc[["mine.draw", "random"], "status"].eq("ok").all()
        for mode, (status, reason) in FAILURES.items():
            assert rows.loc[mode, "status"] == status
            assert rows.loc[mode, "error"].startswith(f"init {mode}: ")
            assert reason in rows.loc[mode, "error"]
        return
    (row,) = results.to_dict("records")
    assert (row["status"], row["purity"] > 0.6, row["ari"] > 0.4) == ("ok", True, True)
    for mode, (_, reason) in FAILURES.items():
        assert np.isnan(row[mode])
        assert reason in row["error"].partition(f"metric {mode}: ")[2]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("init=mine.drw", "Did you mean draw?"),
        ("init=afk-mc", "Did you mean afk-mc2?"),
        ("init=mine.takes_one", "init(X, n_clusters, random_state"),
        ("metrics=[mine.takes_one]", "missing a required argument: 'points'"),
        ("metrics=[mine.inertia]", "inertia is one of kbench's own columns"),
        ("metrics=[mine.purity,other.purity]", "share the column purity"),
        ("init=misspelt_option", "Did you mean offset?"),
    ],
)
def test_invalid_plugin_is_refused_before_any_fit(run_cli, write_file, override, message):
    write_file("conf/init/misspelt_option.yaml", "target: mine.draw\noptions: {ofset: 1}")
    result = run_cli(*SMALL_SWEEP, override, "output_dir=out", status=2)
    assert message in result.stderr
    assert not Path("out").exists()


@pytest.mark.usefixtures("skip_figures")
def test_resume_repeats_only_changed_initializers(write_file, plugin_file, monkeypatch, capsys):
    def count_reused_jobs():
        kbench.run(*SMALL_SWEEP, init=["k-means++", "random", "mine.draw"], output_dir="out")
        return capsys.readouterr().out.partition("Resuming: ")[2].partition(" ")[0]

    count_reused_jobs()
    plugin_file.write_text(plugin_file.read_text().replace("0.5", "0.25"))
    monkeypatch.setitem(INITIALIZER_VERSIONS, "kbench.initializers.strategies.kmeans_plusplus", 99)
    assert count_reused_jobs() == "1"
    assert count_reused_jobs() == "3"


def test_gate_with_plugin_initializer(run_cli, plugin_file, monkeypatch):
    run_cli("check", "--update", *SMALL_SWEEP, "seeds=5", "init=[random,mine.draw]")
    monkeypatch.setitem(INITIALIZER_VERSIONS, "kbench.initializers.strategies.kmeans_plusplus", 99)
    plugin_file.write_text(plugin_file.read_text() + "# The starts are unchanged.\n")
    run_cli("check")
    plugin_file.write_text(plugin_file.read_text().replace("0.5", "0.25"))
    result = run_cli("check", status=3)
    assert "starts on iris have changed" in result.stdout + result.stderr
