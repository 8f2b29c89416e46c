"""A whole round of `--method paper`, against the dense formulas."""

import numpy as np
import pytest
from learner_rig import blobs, first_of_each
from numpy.testing import assert_allclose

from autodal_mpi.learner.paper import paper_space
from autodal_mpi.learner.shards import Sharding
from autodal_mpi.settings import Settings
from tests.model import dense_reference as dense

FEATURES, TRUTH = blobs([60] * 3, spread=2.5)
LABELLED = first_of_each(TRUTH, 4)


def shards_of(run):
    layout, rows = run.learner.crew.worker.model.sharding, run.pool.rows_in(0, run.pool.rows)
    return [rows[layout.slots(shard)] for shard in range(layout.count)]


def dense_round(run, params, estimated=None):
    """C1, C2, the rows that have no label in Ŷ, and their probabilities."""
    c1 = c2 = 0
    labels, probability = dict(zip(LABELLED, TRUTH[LABELLED], strict=True)) | (estimated or {}), np.zeros((180, 3))
    for shard in shards_of(run):
        rows = np.union1d(shard, LABELLED)
        nodes = np.flatnonzero(np.isin(rows, list(labels)))
        y = dense.label_matrix(len(rows), nodes, np.array([labels[row] for row in rows[nodes]]))
        w = dense.weights(FEATURES[rows], params["sigma"], params["k"])
        f = dense.spread(w, y, params["mu"])
        c1, c2, probability[rows] = c1 + dense.c1(w, f), c2 + dense.c2(f, y, params["mu"]), dense.row_shares(f)
    free = np.setdiff1d(np.arange(180), list(labels))
    return c1, c2, free, probability[free]


def test_three_points_through_the_learner(rig):
    fixed = {"k": "1", "sigma": "1", "mu": "1"}
    run = rig(np.float32([[0], [1], [2]]), [0, 0, 1], method="paper", overrides=fixed)
    run.fit([0, 2])
    by_row = run.learner.crew.worker.scores(0).outputs.T[run.pool.slots_of(np.arange(3))]
    assert_allclose(by_row, [[7 / 8, 1 / 8], [1 / 2, 1 / 2], [1 / 8, 7 / 8]], atol=1e-6)


@pytest.mark.parametrize("shards", [1, 3])
def test_the_search_minimises_c1_plus_c3_summed_over_shards(rig, shards):
    bounds = {"k": "5:100", "sigma": "1:50", "mu": "0.05:1"}
    run = rig(FEATURES, TRUTH, method="paper", shards=shards, overrides=bounds, evaluations=10)
    for evaluation in run.fit(LABELLED).evaluations[:10]:
        c1, c2, _, probability = dense_round(run, evaluation.params)
        c3 = dense.c3(probability, evaluation.params["h"])
        assert evaluation.terms == pytest.approx({"C1": c1, "C2": c2, "C3": c3}, rel=2e-3)
        assert evaluation.loss == evaluation.terms["C1"] + evaluation.terms["C3"]


def test_equation_9_feeds_the_next_search_and_the_oracle_gets_the_same_rows(rig):
    params = {"k": 8, "sigma": 2, "mu": 0.2, "h": 6}
    run = rig(FEATURES, TRUTH, method="paper", shards=2, overrides={name: str(params[name]) for name in params})
    _, second = run.fit(LABELLED).evaluations
    _, _, free, probability = dense_round(run, params)
    selected = dense.most_uncertain(probability, 6)
    c1, c2, _, after = dense_round(run, params, dict(zip(free[selected], probability[selected].argmax(1), strict=True)))
    assert second.terms == pytest.approx({"C1": c1, "C2": c2, "C3": dense.c3(after, 6)}, rel=2e-3)
    assert set(run.learner.select(1, 30, np.zeros(0, int)).rows) == set(free[selected])
    assert_allclose(run.predictions().probability[free], probability, atol=2e-3)


def test_each_round_has_a_new_random_partition(rig):
    run, seen = rig(FEATURES, TRUTH, method="paper", shards=3), set()
    for _ in range(3):
        run.fit()
        shards = shards_of(run)
        assert sorted(np.concatenate(shards)) == list(range(180))
        assert min(np.bincount(TRUTH[shard], minlength=3).min() for shard in shards) > 8
        seen.add(frozenset(shards[0]))
    assert len(seen) == 3


@pytest.mark.parametrize("key", [None, (3, 1)])
@pytest.mark.parametrize(("rows", "count"), [(1, 1), (7, 7), (100, 3), (1001, 5)])
def test_every_slot_is_in_the_one_shard_that_claims_it(rows, count, key):
    layout = Sharding(rows, count, key)
    owners = layout.shards_of(np.arange(rows))
    assert all(np.array_equal(layout.slots(shard), np.flatnonzero(owners == shard)) for shard in range(count))
    assert set(owners) == set(range(count))


def test_ranges_and_steps_are_the_papers():
    found = {each.name: (each.low, each.high, each.step) for each in paper_space(Settings(method="paper")).free}
    assert found == {"k": (1, 100, 2), "sigma": (0.001, 10000, 5), "mu": (0, 10, 0.1), "h": (1, 30, 2)}
