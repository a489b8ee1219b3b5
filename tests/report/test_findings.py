from dataclasses import replace

import numpy as np
import pytest

from kbench.analysis.result_arrays import build_result_arrays
from kbench.analysis.runtime_comparison import compare_runtimes
from kbench.analysis.sweep_analysis import analyze_sweep
from kbench.report.caveats import describe_caveats
from kbench.report.findings import build_questions, describe_seed_advice
from kbench.report.tables import build_means_table, build_time_table

CRASH = {"status": "crash", "error": "killed"}


def get_findings(sweep, keyword):
    """Return the findings of the questions that contain `keyword`, as strings."""
    questions = build_questions(analyze_sweep(sweep))
    return [str(text) for item in questions if keyword in item.title for text in item.findings]


def get_summary(sweep, keyword):
    questions = build_questions(analyze_sweep(sweep))
    (summary,) = [question.summary for question in questions if keyword in question.title]
    return summary


def test_best_k_by_ari(create_sweep):
    def simulate_start(start):
        return {"ari": 0.9 - 0.1 * abs(start.k - 4) - start.seed / 100}

    sweep = create_sweep(simulate_start, ks=range(1, 9))
    (text,) = get_findings(sweep, "Which k")
    assert text.startswith("[a and b] ARI peaks at k=4 (0.880), 0.10 ")


def test_peak_at_range_boundary(create_sweep):
    sweep = create_sweep(lambda start: {"ari": start.k / 10}, ks=[2, 3, 4])
    assert "end of the range" in get_findings(sweep, "Which k")[0]


def test_k_without_labels(create_sweep):
    def simulate_start(start):
        inertias = [90, 50, 10, 9, 8]
        return {"silhouette": 0.9 - 0.1 * abs(start.k - 2), "inertia": inertias[start.k - 1]}

    (text,) = get_findings(
        create_sweep(simulate_start, ks=range(1, 6), is_labeled=False), "Which k"
    )
    assert "The silhouette peaks at k=2" in text
    assert "elbow of the mean inertia is at k=3" in text
    assert "best" not in text


@pytest.mark.parametrize(
    ("inertias", "expected"),
    [
        # With 20 bad starts of 40, the best of 4 is bad in 5.3% of subsets, and of 5 in 2.4%.
        ([125, 100] * 4, "n_init=5 is the smallest whose expected inertia is within"),
        ([125, 100] * 4, "n_init=8 lowers the expected inertia by 11% "),
        ([125, 100] * 4, "may be still improving"),
        ([100] * 8, "n_init=1 is the smallest"),
        ([0] * 8, "n_init=1 is the smallest"),
        ([*[125] * 7, 100], "still improving: n_init=8 lowers the expected inertia by 1.3% "),
    ],
)
def test_n_init_selection(create_sweep, inertias, expected):
    sweep = create_sweep(lambda start: {"inertia": inertias[start.index]}, n_inits=range(1, 9))
    assert expected in get_findings(sweep, "restarts")[0]


def test_n_init_selection_excludes_failed_seed(create_sweep):
    def simulate_start(start):
        if start.seed > 0:
            return {}
        return {"inertia": 900} if start.index == 0 else CRASH

    sweep = create_sweep(simulate_start, n_inits=[1, 2])
    assert "n_init=1 is the smallest" in get_findings(sweep, "restarts")[0]


def test_init_ranking_at_min_and_max_n_init(create_sweep):
    def simulate_start(start):
        return {"inertia": 200} if start.init == "random" and start.index % 2 else {}

    sweep = create_sweep(simulate_start, inits=["k-means++", "random"], n_inits=[1, 20])
    first_text, last_text = get_findings(sweep, "init matter")
    assert first_text.startswith("[a and b; n_init=1] The init matters.")
    assert "k-means++ has the lowest inertia: 33% (" in first_text
    assert "(won 50, tied 50, lost 0)" in first_text
    assert last_text.startswith("[a and b; n_init=20] The init hardly matters.")


def test_negligible_init_effect(create_sweep):
    inertias = {"x": 100, "y": 100.1}
    sweep = create_sweep(
        lambda start: {"inertia": inertias[start.init]}, backends="a", inits=["x", "y"]
    )
    (text,) = get_findings(sweep, "init matter")
    assert text.startswith("The init hardly matters.")
    assert "x has the lowest inertia: 0.10% " in text


def test_rounding_error_counts_as_identical(create_sweep):
    inertias = {"a": 100 + 1e-7, "b": 100}
    sweep = create_sweep(lambda start: {"inertia": inertias[start.backend]})
    assert get_findings(sweep, "best") == ["a and b give identical inertia and ARI."]


def test_no_winner_with_one_seed(create_sweep):
    worse_result = {"inertia": 200, "ari": 0.1, "time_s": 9}
    sweep = create_sweep(lambda start: worse_result if start.backend == "b" else {}, seeds=1)
    assert all(text.count("No winner") for text in get_findings(sweep, "backend"))
    assert "not significantly" in get_summary(sweep, "best")
    assert describe_seed_advice(analyze_sweep(sweep)).count("seeds would decide") == 1


def test_ranking_uses_shared_trials(create_sweep):
    def simulate_start(start):
        if start.k == 9:
            return CRASH if start.backend == "b" else {"inertia": 900, "time_s": 9}
        return {"time_s": 2 if start.backend == "b" else 1}

    sweep = create_sweep(simulate_start, ks=[2, 3, 9])
    quality_text, time_text = get_findings(sweep, "backend")
    assert "a and b give identical inertia" in quality_text
    assert time_text.startswith("a has the shortest time: 2.00x ")
    assert "Only trials that all of them finished" in time_text


def test_backend_without_results_is_unranked(create_sweep):
    results = {"a": {}, "b": {"time_s": 3}, "c": CRASH}
    sweep = create_sweep(lambda start: results[start.backend], backends="abc")
    (text,) = get_findings(sweep, "fastest")
    assert text.startswith("a has the shortest time: 3.00x ")
    assert "Not ranked, with too few results: c." in text


def test_means_exclude_failed_trials(create_sweep):
    sweep = create_sweep(
        lambda start: {"inertia": 10 * start.seed} if start.seed else CRASH, backends="a"
    )
    table = build_means_table(build_result_arrays(sweep), max_rows=10)
    row = dict(zip(table.header, *table.rows, strict=True))
    assert (row["inertia"], row["seeds ok"]) == ("25.000", "4/5")


@pytest.mark.parametrize(
    ("ignores", "match_iterations", "expected_winner"),
    [(["tol"], None, "a"), (["tol"], "a", "c"), (["tol", "max_iter"], "a", "a")],
)
def test_time_ranking_excludes_fixed_iteration_backends(
    create_sweep, ignores, match_iterations, expected_winner
):
    sweep = create_sweep(
        lambda start: {"time_s": {"a": 2, "b": 4, "c": 1}[start.backend]},
        backends="abc",
        ignores={"c": ignores},
        match_iterations=match_iterations,
    )
    (text,) = get_findings(sweep, "fastest")
    assert text.startswith(f"{expected_winner} has the shortest time")
    assert "as fast as c" not in text


@pytest.mark.parametrize(("n_iter", "ranked_backends"), [(300, [{"a", "b"}]), (20, [])])
def test_fixed_iteration_ranking_requires_max_iter(create_sweep, n_iter, ranked_backends):
    sweep = create_sweep(
        lambda start: {"n_iter": 300 if start.backend == "a" else n_iter},
        ignores={"a": ["tol"], "b": ["tol"]},
    )
    comparisons = compare_runtimes(sweep.manifest, build_result_arrays(sweep))
    rankings = [comparison.overall for comparison in comparisons]
    assert [set().union(*ranking.groups) for ranking in rankings] == ranked_backends


def test_max_iter_caveat_for_backends_ignoring_tol(create_sweep):
    sweep = create_sweep(
        lambda start: {"n_iter": 300 if start.backend == "a" or start.seed == 0 else 20},
        ignores={"a": ["tol"], "b": ["tol"]},
    )
    text = "\n".join(describe_caveats(sweep))
    assert "Cut off by max_iter=300: b in 1 of 5 trials" in text
    assert "a ignores tol. It reached max_iter=300 in every trial." in text


def test_time_ranking_by_dataset_and_geometric_mean(create_sweep):
    times = {"x": {"a": 1, "b": 2, "c": 200}, "y": {"a": 10, "b": 80, "c": 5}}
    sweep = create_sweep(
        lambda start: {"time_s": times[start.dataset][start.backend]}, backends="abc", datasets="xy"
    )
    datasets = build_result_arrays(sweep)
    (comparison,) = compare_runtimes(sweep.manifest, datasets)
    table = build_time_table(datasets, comparison, max_rows=9)
    assert [(dataset, fastest, ratio[:5]) for dataset, fastest, ratio, *_ in table.rows] == [
        ("x", "a", "2.00x"),
        ("y", "c", "2.00x"),
        ("geometric mean", "a", "4.00x"),
    ]
    assert comparison.speedup_over_best_other == pytest.approx(np.sqrt(2 * 0.5))
    assert "fastest on 1 of the 2 datasets" in get_findings(sweep, "fastest")[0]


def test_thread_limit_ranking(create_sweep):
    sweep = create_sweep(lambda start: {"time_s": 1 / start.threads}, backends="a", threads=[1, 4])
    assert get_findings(sweep, "threads")[0].startswith("threads=4 has the shortest time: 4.00x ")


def test_n_init_selection_uses_hardest_k(create_sweep):
    sweep = create_sweep(
        lambda start: {"inertia": 150} if start.k == 3 and start.index < 1 else {},
        ks=[2, 3, 4],
        n_inits=[1, 2, 9],
    )
    (text,) = get_findings(sweep, "restarts")
    assert "n_init=2 is the smallest" in text
    assert "at k=3" in text


def simulate_search(costs, success_rates):
    """Each start reaches the optimum at its backend's rate, or else ends 7% above it."""
    rng = np.random.default_rng(0)

    def simulate_start(start):
        is_success = rng.random() < success_rates[start.backend]
        return {"inertia": 100 if is_success else 107, "time_s": costs[start.backend]}

    return simulate_start


def test_expensive_backend_wins_at_equal_time(create_sweep):
    sweep = create_sweep(simulate_search({"a": 1, "b": 8}, {"a": 0.04, "b": 1}), n_inits=[10])
    assert get_summary(sweep, "best").startswith("b has the lowest inertia at equal time")
    assert (
        get_summary(sweep, "fastest") == "a fits 8.00x as fast as b (10.0 s + 0 ms initialization)."
    )


def test_cheap_backend_wins_at_equal_time_despite_worse_starts(create_sweep):
    def simulate_start(start):
        if start.backend == "b":
            return {"inertia": 103, "time_s": 10}
        return {"inertia": 100 if start.index % 2 else 120}

    sweep = create_sweep(simulate_start, n_inits=[10])
    assert get_summary(sweep, "best").startswith("a has the lowest inertia at equal time: 2.9%")


def test_identical_backends_with_different_times_have_no_quality_winner(create_sweep):
    def simulate_start(start):
        inertia = 100 + (7 * start.seed + 13 * start.index) % 31
        return {"inertia": inertia, "time_s": 3 if start.backend == "b" else 1}

    sweep = create_sweep(simulate_start, n_inits=[10])
    assert get_summary(sweep, "best") == "a and b give identical inertia."


@pytest.mark.parametrize(("cost", "expected"), [(1.05, "a and b tie"), (2, "a has the lowest")])
def test_extra_start_within_budget_wins_only_if_cost_differs(create_sweep, cost, expected):
    def simulate_start(start):
        inertia = 100 + start.seed - start.index
        return {"inertia": inertia, "time_s": cost if start.backend == "b" else 1}

    sweep = create_sweep(simulate_start, time_budgets=[4.1], start_count=5)
    assert get_summary(sweep, "best").startswith(expected)


def test_table_and_findings_share_the_arithmetic_mean_time(create_sweep):
    def simulate_start(start):
        return {"time_s": start.k * (1 + start.seed) if start.backend == "b" else 1}

    sweep = create_sweep(simulate_start, ks=[2, 4])
    summaries = analyze_sweep(sweep).backend_summaries
    assert [summary.time_s for summary in summaries] == pytest.approx([1, 9])
    assert get_summary(sweep, "fastest").startswith("a fits 9.00x as fast as b")
    assert "b 9.00 s + 0 ms" in get_findings(sweep, "fastest")[0]


def test_inertia_gap_equals_mean_of_results(create_sweep):
    sweep = create_sweep(simulate_search({"a": 1, "b": 1}, {"a": 0.2, "b": 0.4}), n_inits=[3])
    expected = sweep.results.groupby("backend")["relative_inertia"].mean() - 1
    gaps = [summary.inertia_gap for summary in analyze_sweep(sweep).backend_summaries]
    assert gaps == pytest.approx(expected.tolist())


def test_dominant_feature_caveat(create_sweep):
    sweep = create_sweep()
    update = {"dominant_feature": "proline", "dominant_variance_share": 0.998}
    datasets = [sweep.manifest.datasets[0].model_copy(update=update)]
    sweep = replace(sweep, manifest=sweep.manifest.model_copy(update={"datasets": datasets}))
    (text,) = describe_caveats(sweep)
    assert "(proline, 99.8%)" in text
    assert "dataset.scale=true" in text


def test_process_timing_caveat(create_sweep):
    sweep = create_sweep(backends="a")
    update = {"is_process_timed": True}
    jobs = {key: job.model_copy(update=update) for key, job in sweep.jobs.items()}
    (text,) = describe_caveats(replace(sweep, jobs=jobs))
    assert text.startswith("a reports no time_s, so its whole process is timed")


def test_ranking_over_datasets(create_sweep):
    def simulate_start(start):
        offset = "stuvwxyz".index(start.dataset)
        return {"inertia": 100 if start.backend == "c" else 110 + offset}

    sweep = create_sweep(simulate_start, backends="abc", datasets="stuvwxyz")
    ranking = analyze_sweep(sweep).dataset_ranking
    assert ranking.table.to_dict("list") == {
        "backend": ["c", "a", "b"],
        "init": ["k-means++"] * 3,
        "mean_rank": [1, 2.5, 2.5],
        "wins": [8, 0, 0],
        "mean_relative_inertia": pytest.approx([1, 1.135, 1.135]),
    }
    assert ranking.friedman_p_value == pytest.approx(np.exp(-8))
    assert ranking.p_values[0].tolist() == pytest.approx([1, 3 * 2 / 2**8, 3 * 2 / 2**8])
    assert ranking.cliques == [(1, 2)]
    assert ranking.profile_ratios[1].tolist() == pytest.approx(np.arange(110, 118) / 100)


def test_backend_without_result_ranks_last_over_datasets(create_sweep):
    def simulate_start(start):
        if start.backend == "a":
            return CRASH if start.dataset == "x" else {"inertia": 50}
        return {}

    table = analyze_sweep(create_sweep(simulate_start, datasets="xyz")).dataset_ranking.table
    assert table["mean_rank"].tolist() == pytest.approx([4 / 3, 5 / 3])


def test_max_iter_is_an_axis_and_other_findings_use_the_largest(create_sweep):
    inertias = {1: 150, 5: 100.5, 20: 100}
    sweep = create_sweep(lambda start: {"inertia": inertias[start.max_iter]}, max_iters=[1, 5, 20])
    analysis = analyze_sweep(sweep)
    (arrays,) = analysis.get_setting_arrays("max_iter")
    curve = arrays.get_values("inertia", backend=0, init=0, threads=0, k=0, n_init=0)
    assert curve[:, 0].tolist() == [150, 100.5, 100]
    assert analysis.backend_summaries[0].inertia_gap == 0
    assert get_summary(sweep, "max_iter").endswith("at max_iter=5.")


def test_scaling_exponent_over_dataset_key(create_sweep):
    sizes = {"x": 1000, "y": 10, "z": 100}
    sweep = create_sweep(lambda start: {"time_s": sizes[start.dataset] ** 1.5}, datasets="xyz")
    datasets = [
        info.model_copy(update={"base_name": "d", "swept_values": {"n_samples": sizes[info.name]}})
        for info in sweep.manifest.datasets
    ]
    sweep = replace(sweep, manifest=sweep.manifest.model_copy(update={"datasets": datasets}))
    assert get_summary(sweep, "dataset.n_samples") == "Fitted exponents: fit time 1.50."
