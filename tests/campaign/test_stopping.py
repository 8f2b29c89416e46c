"""The stopping rules, on runs whose predictions and answers are made up."""

import numpy as np
from scipy.stats import binom, chisquare, hypergeom

from autodal_mpi.campaign.drift import drift_figures
from autodal_mpi.campaign.sampling import draw_rows
from autodal_mpi.campaign.stopping import reason_to_stop
from autodal_mpi.report.recall import Draws
from autodal_mpi.settings import Settings
from autodal_mpi.storage.plan import Plan
from autodal_mpi.storage.run import DataSource, Rows, Run
from benchmarks.recall import search


def new_run(rows, **settings):
    return Run(Settings(**settings), DataSource("", rows, 1))


def answer(run, rows, names):
    asked = Rows.of(rows, id=list(map(str, rows)), features=np.zeros((len(rows), 1)), source="oracle")
    run.record(asked, names, "test", "test")


def labels_when_settled(names, sample_at, step=10):
    run = new_run(10_000)
    for count in range(step, len(names) + 1, step):
        answer(run, np.arange(count - step, count), names[count - step : count])
        run.rounds.extend([{"labels": count, **drift_figures(run, sample_at(count))}])
        if reason_to_stop(Plan(settle=0.01), run):
            return count
    return None


def test_still_predictions_settle_after_a_window_of_labels_however_small_the_batches():
    assert [
        labels_when_settled(["a", "b"] * 50, lambda count: np.arange(3000) % min(count, 2), step) for step in (1, 10)
    ] == [32, 40]
    assert labels_when_settled(["a"] * 100, lambda _: np.zeros(3000, int)) is None


def test_a_rare_class_that_still_grows_does_not_settle():
    """Each round moves one row in 3,000."""
    assert labels_when_settled(["a", "b"] * 100, lambda count: (np.arange(3000) < count // 10).astype(int)) is None


def test_a_class_with_few_labels_is_waited_for():
    names = ["a"] * 49 + ["b"] + ["a"] * 250
    assert labels_when_settled(names, lambda _: np.zeros(3000, int)) == 200


def test_the_recall_holds_when_some_rows_look_like_the_plainest_negatives():
    """Missing 5 of 40 is the narrowest failure at a recall of 0.9, and so the likeliest."""
    reached = np.array([search(400, 40, 5, 0.9, seed)[0] for seed in range(100)])
    assert np.sum(reached < 0.9) <= binom.ppf(0.99, 100, 0.05)
    reached, asked = search(1000, 200, 0, 0.9, 0)
    assert reached == 1 and asked < 500


def test_without_a_hit_the_bound_is_near_the_hypergeometric_one_and_never_below():
    run = new_run(5000, find="yes")
    answer(run, np.arange(100), ["yes"] * 100)
    assert Draws.of(run).most_unfound() == 4900
    for _ in range(10):
        answer(run, draw_rows(run, 50), ["no"] * 50)
    exact = next(count for count in range(4900) if hypergeom.pmf(0, 4900, count + 1, 500) <= 0.05)
    assert exact <= Draws.of(run).most_unfound() <= 1.25 * exact


def test_draws_count_only_up_to_the_first_that_was_left_blank():
    run = new_run(100, find="yes")
    rows = draw_rows(run, 10)
    answer(run, np.delete(rows, 3), ["no"] * 9)
    assert len(Draws.of(run).hit) == 3


def test_draws_are_uniform_over_the_rows_not_asked_about():
    drawn = []
    for seed in range(300):
        run = new_run(10, seed=seed)
        answer(run, np.array([0, 4, 5, 9]), ["a", "", "a", "b"])
        drawn += draw_rows(run, 2).tolist()
    rows, counts = np.unique(drawn, return_counts=True)
    assert rows.tolist() == [1, 2, 3, 6, 7, 8] and chisquare(counts).pvalue > 0.01
