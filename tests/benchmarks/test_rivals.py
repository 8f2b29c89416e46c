import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.semi_supervised import LabelSpreading

from benchmarks.campaign import UNKNOWN, campaign, random_start
from benchmarks.rivals import graph
from benchmarks.rivals.aer import Aer
from benchmarks.rivals.assl import Assl, separation
from benchmarks.rivals.dal import drawn_settings
from benchmarks.rivals.usdm import Usdm, minimise_on_simplex

RIVALS = [Usdm, Aer, Assl]


@pytest.fixture(scope="module")
def blobs():
    features, truth = make_blobs(240, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
    return features, truth, random_start(truth, 12, seed=0)


def test_a_walk_on_a_path_is_the_gamblers_ruin():
    path = sparse.csr_array(np.eye(5, k=1) + np.eye(5, k=-1))
    chances = graph.absorbed_walk(path, np.array([0, UNKNOWN, UNKNOWN, UNKNOWN, 1]), 2)
    np.testing.assert_allclose(chances[:, 1], [0, 0.25, 0.5, 0.75, 1], atol=1e-5)


def test_spreading_matches_scikit_learn(blobs):
    features, _, known = blobs
    (weights,) = graph.neighbour_graphs(features, (10,))
    reference = LabelSpreading(lambda *_: weights.toarray(), alpha=0.9, tol=1e-10, max_iter=1000).fit(features, known)
    np.testing.assert_allclose(graph.spreading(weights, known, 3, 0.9), reference.label_distributions_, atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_usdms_programme_reaches_a_general_solvers_optimum(seed):
    random = np.random.default_rng(seed)
    linear, kernel = -random.random(25), rbf_kernel(random.normal(size=(25, 3)))
    total = {"type": "eq", "fun": lambda f: f.sum() - 1}
    reference = minimize(
        lambda f: linear @ f + f @ kernel @ f / 2, np.full(25, 0.04), bounds=[(0, 1)] * 25, constraints=total, tol=1e-12
    )
    np.testing.assert_allclose(minimise_on_simplex(linear, kernel), reference.x, atol=1e-3)


def test_usdm_spreads_a_batch_over_equally_uncertain_clusters():
    features, cluster = make_blobs(200, centers=20 * np.eye(5), cluster_std=0.1, random_state=0)
    known = np.full(200, UNKNOWN)
    known[np.flatnonzero(cluster == 0)[0]] = 0
    learner = Usdm(features, 2, seed=0)
    learner.fit(known)
    asked = set(cluster[learner.query(8)])
    assert len(asked) >= 3
    assert 0 not in asked


def test_aers_impact_is_the_expected_change_on_refitting(blobs):
    features, _, known = blobs
    learner = Aer(features, 3, seed=0)
    learner.fit(known)
    rows = np.flatnonzero(known == UNKNOWN)[:8]
    impact, scores, shares = learner.impact(rows), learner.scores, learner.probability()
    expected = np.zeros(len(rows))
    for index, row in enumerate(rows):
        for label in np.argsort(-shares[row])[:2]:
            learner.fit(np.where(np.arange(len(known)) == row, label, known))
            expected[index] += shares[row, label] * np.sum((learner.scores - scores) ** 2)
    np.testing.assert_allclose(impact, expected, rtol=1e-6)


def test_aers_penalty_is_the_laplacian_of_its_finest_anchor_graph(blobs):
    learner = Aer(blobs[0], 3, seed=0)
    np.testing.assert_allclose(learner.z.sum(axis=1), 1)
    np.testing.assert_allclose(learner.roughness.sum(axis=1), 0, atol=1e-9)
    assert np.linalg.eigvalsh(learner.roughness).min() > -1e-9


def test_aer_replaces_a_queried_candidate_by_its_children(blobs):
    features, _, known = blobs
    learner = Aer(features, 3, seed=0)
    learner.fit(known)
    learner.query(20)
    learner.open_asked()
    # The candidates' subtrees still hold each row that has not been asked about, exactly once.
    assert learner.subtree_sums(1.0 * ~learner.asked)[learner.candidates].sum() == 240 - 12 - 20
    assert not learner.asked[learner.row_of[learner.candidates]].any()


def test_assl_prefers_a_wide_margin_but_never_a_single_class():
    wide, narrow, single = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.6, 0.4], [0.4, 0.6]], [[1, 0], [1, 0]]])
    assert separation(wide) == (True, pytest.approx(0.7))
    assert separation(wide) > separation(narrow) > separation(single)


def test_assl_asks_for_the_largest_entropy(blobs):
    features, _, known = blobs
    learner = Assl(features, 3, seed=0)
    learner.fit(known)
    entropy = -(learner.probability() * np.log(learner.probability())).sum(axis=1)
    assert set(learner.query(5)) == set(np.argsort(-entropy)[:5])


def test_dal_draws_cover_the_papers_ranges():
    draws = [drawn_settings(seed) for seed in range(1000)]
    assert draws[3] == drawn_settings(3)
    for name, low, high in [("k", 1, 100), ("sigma", 0.001, 10_000), ("mu", 1e-9, 10), ("h", 1, 30)]:
        values = [draw[name] for draw in draws]
        assert low <= min(values) < low + 0.02 * high
        assert 0.98 * high < max(values) <= high


@pytest.mark.parametrize("rival", RIVALS)
def test_a_rival_learns_two_moons_from_one_label(rival):
    features, truth = make_moons(400, noise=0.06, random_state=0)
    known = random_start(truth, 1, seed=0)
    probability = campaign(rival(features, 2, seed=0), known, truth, total=31, batch=4)
    assert np.count_nonzero(known != UNKNOWN) == 31
    assert np.mean(probability.argmax(axis=1) == truth) > 0.95


@pytest.mark.parametrize("rival", RIVALS)
def test_a_rival_can_ask_for_nearly_every_row_of_a_pool_of_duplicates(rival):
    features, truth = np.repeat(np.eye(3), 20, axis=0), np.repeat(np.arange(3), 20)
    learner, known = rival(features, 3, seed=0), random_start(truth, 2, seed=0)
    learner.fit(known)
    batch = learner.query(55)
    assert len(set(batch)) == 55
    assert (known[batch] == UNKNOWN).all()
    np.testing.assert_allclose(learner.probability().sum(axis=1), 1)
