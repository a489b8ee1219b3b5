import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import default_rng

from kbench.report.content import ReportContent
from kbench.report.terminal import print_summary


def test_caveats_and_failures(create_sweep, capsys):
    def simulate_start(start):
        results = {
            "slow": {"n_iter": 300 if start.seed < 2 else 5},
            "fixed": {"n_iter": 300},
            "hanging": {"status": "timeout", "error": "took over 600 s"},
            "float32_only": {"status": "unsupported", "error": "needs float32"},
        }
        return results.get(start.backend)

    backends = ["slow", "fixed", "hanging", "float32_only", "pending"]
    print_summary(
        ReportContent(create_sweep(simulate_start, backends=backends, ignores={"fixed": ["tol"]}))
    )
    text = capsys.readouterr().out
    assert "Cut off by max_iter=300: slow in 2 of 5 trials." in text
    assert "fixed ignores tol. It reached max_iter=300 in every trial. It is not ranked" in text
    assert "hanging: 5 trials timed out (data, k=3, init=k-means++): took over 600 s" in text
    assert "float32_only: 5 trials unsupported (data, k=3, init=k-means++): needs float32" in text
    assert "Not yet run: 5 of 25 jobs" in text


@pytest.mark.slow
def test_large_sweep_summary_is_bounded(create_sweep, capsys):
    def simulate_start(start):
        is_frequent_failure = start.backend == "a" and start.k == 2
        is_rare_failure = start.backend == "g" and start.k == 3 and start.seed == 0
        if is_frequent_failure or is_rare_failure:
            return {"status": "error", "error": f"on {start.dataset}"}
        return {}

    datasets = [f"d{index}" for index in range(40)]
    print_summary(
        ReportContent(
            create_sweep(simulate_start, backends="abcdefg", datasets=datasets, ks=[2, 3], seeds=2)
        )
    )
    text = capsys.readouterr().out
    assert len(text.splitlines()) < 70
    assert "g: 1 trial raised an error" in text


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.sampled_from([0, 0.2, 0.7, 1]),
    st.fixed_dictionaries(
        {
            "backends": st.sampled_from(["a", "abc"]),
            "datasets": st.sampled_from(["x", "xy"]),
            "ks": st.sampled_from([[3], [1, 2, 3]]),
            "inits": st.sampled_from([["random"], ["random", "native"]]),
            "n_inits": st.sampled_from([[1], [1, 3]]),
            "threads": st.sampled_from([[1], [1, 2]]),
            "seeds": st.sampled_from([1, 2, 5]),
            "is_labeled": st.booleans(),
        }
    ),
)
def test_summary_with_missing_results(
    create_sweep, capsys, recwarn, seed, failure_rate, sweep_settings
):
    rng = default_rng(seed)

    def simulate_start(start):
        if rng.random() < failure_rate:
            return {"status": "error", "error": "failed"} if seed % 3 else None
        n_iter = rng.choice([None, 4])
        return {"inertia": float(rng.integers(3)), "time_s": rng.lognormal(), "n_iter": n_iter}

    print_summary(ReportContent(create_sweep(simulate_start, **sweep_settings)))
    text = capsys.readouterr().out
    assert "inertia gap" in text
    for invalid_text in ("nan", "inf", "-%", "-x", " 0 seeds", "(-)"):
        assert invalid_text not in text
    assert not recwarn


@pytest.mark.slow
def test_n_init_sweep_fits_one_screen(run_cli):
    overrides = ["track=false", "figure_formats=[svg]", "output_dir=out", "experiment_name=Study"]
    lines = run_cli("+experiment=n_init_sweep", *overrides).stdout.splitlines()
    dashboard_line_count = 2
    assert sum(math.ceil(len(line) / 100) for line in lines) + dashboard_line_count <= 25
    assert any(line.startswith("Study: k-means on blobs") for line in lines)
    assert any("init time" in line for line in lines)


def test_holdout_inertia_decides_verdict(create_sweep, capsys):
    def simulate_start(start):
        inertia, holdout_inertia = {"a": (100, 60), "b": (110, 50)}[start.backend]
        return {"inertia": inertia / start.k, "holdout_inertia": holdout_inertia / start.k}

    print_summary(ReportContent(create_sweep(simulate_start, ks=[2, 3], n_inits=[1, 2])))
    text = " ".join(capsys.readouterr().out.split())
    assert "b has the lowest held-out inertia at equal n_init: 17% below a" in text
    assert "held-out gap" in text
    assert "a 0% 0% 20% 0.500" in text


def test_identical_backends_are_named(create_sweep, capsys):
    def simulate_start(start):
        return {"inertia": start.seed + (200.0 if start.backend == "c" else 100.0)}

    print_summary(ReportContent(create_sweep(simulate_start, backends="abc")))
    text = " ".join(capsys.readouterr().out.split())
    assert "a and b give identical results from the same starts." in text


def test_shared_first_rank(create_sweep, capsys):
    def simulate_start(start):
        return {"inertia": 200.0 if start.init == "random" else 100.0}

    sweep = create_sweep(simulate_start, datasets="xy", inits=["k-means++", "random"])
    print_summary(ReportContent(sweep))
    text = " ".join(capsys.readouterr().out.split())
    assert "a + k-means++ and b + k-means++ share the first rank" in text


def test_tie_is_not_counted_as_lead(create_sweep, capsys):
    inertia = {("x", "a"): [100, 100, 100], ("x", "b"): [100, 100, 100.0002]}
    inertia |= {("y", "a"): [100, 100, 130], ("y", "b"): [100, 100, 100]}

    def simulate_start(start):
        return {"inertia": inertia[start.dataset, start.backend][start.seed]}

    print_summary(ReportContent(create_sweep(simulate_start, datasets="xy", seeds=3)))
    assert "b leads on inertia in 1 of 2 datasets" in capsys.readouterr().out


def test_swept_option_has_one_caveat(create_sweep, capsys):
    backends = ["a[size=1]", "a[size=2]"]
    sweep = create_sweep(backends=backends, ignores=dict.fromkeys(backends, ("tol",)))
    print_summary(ReportContent(sweep))
    assert capsys.readouterr().out.count("ignores tol") == 1
