"""The trials that a job's starts give under `time_budget`."""

from hypothesis import given, settings
from hypothesis import strategies as st

from kbench.storage.journal import JobRecord
from kbench.storage.trial_rows import iter_trial_rows

# Multiples of 1/8 have exact sums, so that a start can end exactly at a budget.
SECONDS = st.integers(1, 40).map(lambda count: count / 8)
STARTS = st.lists(st.tuples(st.integers(1, 9), SECONDS, SECONDS), min_size=1, max_size=12)


def build_record(starts, status="ok", **fields):
    """Return the record of `starts`, each of which is (inertia, init_time_s, time_s)."""
    return JobRecord(
        dataset="data",
        backend="custom",
        k=2,
        init="random",
        seed=0,
        threads=1,
        backend_hash="",
        host="",
        status=status,
        error="",
        inertia=[start[0] for start in starts],
        init_time_s=[start[1] for start in starts],
        time_s=[start[2] for start in starts],
        n_iter=[1] * len(starts),
        scores=[None] * len(starts),
        **fields,
    )


def get_column(record, budgets, name):
    return [row.get(name) for row in iter_trial_rows(record, (1,), budgets)]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(STARTS, st.sets(SECONDS, min_size=1, max_size=4).map(sorted))
def test_budget_row_is_best_of_finished_starts(starts, budgets):
    rows = list(iter_trial_rows(build_record(starts), (1,), budgets))
    assert [row["time_budget"] for row in rows] == budgets
    for row in rows:
        costs = [init_time_s + time_s for _, init_time_s, time_s in starts]
        finished = [
            start[0]
            for index, start in enumerate(starts)
            if sum(costs[: index + 1]) <= row["time_budget"]
        ]
        assert row["n_init"] == len(finished)
        assert row["status"] == ("ok" if finished else "over_budget")
        assert row.get("inertia") == min(finished, default=None)


def test_failed_start_affects_only_budgets_that_reach_it():
    record = build_record([(5, 0.5, 0.5), (4, 0.5, 0.5)], status="crash")
    statuses = get_column(record, (0.5, 1.5, 2.5, 9), "status")
    assert statuses == ["over_budget", "ok", "crash", "crash"]


def test_anytime_overrun_limit_includes_initialization():
    starts = [(5, 0.5, 0.59), (4, 0.5, 1.71), (6, 0.5, 1)]
    record = build_record(starts, anytime_budgets=[1, 2, 3])
    budgets = (0.1, 1, 2, 3)
    assert get_column(record, budgets, "status") == ["over_budget", "ok", "over_budget", "ok"]
    assert get_column(record, budgets, "inertia") == [None, 5, None, 6]
    assert get_column(record, budgets, "n_init") == [0, 1, 0, 1]


def test_extra_is_that_of_best_start():
    extras = [{"count": 1}, {"count": 2}, {"count": 3}]
    record = build_record([(5, 0, 1), (4, 0, 1), (6, 0, 1)], extras=extras)
    assert get_column(record, (1, 2, 3), "extra.count") == [1, 2, 2]
