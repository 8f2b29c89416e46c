import numpy as np
import pytest

from autodal_mpi.parallel.threads import threads_open
from autodal_mpi.query.catalogue import STRATEGIES
from autodal_mpi.query.clusters import batch_from_clusters, entropy_term
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions
from tests.model import dense_reference as dense


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threads_open(1):
        yield


def predictions(seed, rows=400, classes=3):
    return np.random.default_rng(seed).dirichlet([0.4] * classes, rows).astype(np.float32)


def ask(name, probability, low, high, points=None, unreached=None, seed=0, shards=3):
    rng, strategy, rows = np.random.default_rng(seed), STRATEGIES.get(name), len(probability)
    points = rng.normal(size=(rows, 2)).astype(np.float32) if points is None else points
    unreached = np.zeros(rows, bool) if unreached is None else unreached
    labels = 10 * probability.shape[1]
    request, listed, values = Request(low, high, rows, labels, 0.5, False, False), [], []
    for shard in np.array_split(np.arange(rows), shards):
        places, worth = strategy.shortlist(ShardPredictions(probability[shard].T, unreached[shard]), request, rng)
        listed.append(shard[places])
        values.append(worth)
    listed = np.concatenate(listed)
    labelled = np.full((labels, 2), -100, np.float32)
    candidates = Candidates(np.concatenate(values), probability[listed], points[listed], labelled, points[:0])
    return listed[strategy.batch(candidates, request, rng)]


@pytest.mark.parametrize(("classes", "h"), [(2, 1), (2, 7), (3, 30), (5, 4), (5, 12)])
def test_c3_and_the_papers_batch(classes, h):
    probability = predictions(h, classes=classes)
    assert entropy_term(probability, h) == pytest.approx(dense.c3(probability.astype(float), h), rel=1e-6)
    batch = batch_from_clusters(probability, h)
    assert len(set(batch)) == h
    assert set(batch[: h - h % classes]) == set(dense.most_uncertain(probability.astype(float), h))


def test_margin_and_entropy_take_the_best_of_all_shards():
    probability = predictions(0)
    margins = np.diff(np.sort(probability)[:, -2:])[:, 0]
    assert ask("margin", probability, 20, 20).tolist() == np.argsort(margins)[:20].tolist()
    assert ask("entropy", probability, 20, 20).tolist() == np.argsort(-dense.entropies(probability))[:20].tolist()


def test_random_is_uniform():
    picks = np.concatenate([ask("random", predictions(0, 20), 5, 5, seed=seed) for seed in range(400)])
    assert np.abs(np.bincount(picks, minlength=20) - 100).max() < 35


@pytest.mark.parametrize("name", STRATEGIES.names())
@pytest.mark.parametrize("classes", [0, 1, 3])
@pytest.mark.parametrize(("rows", "size"), [(3, 10), (200, 1), (200, 200), (500, 333)])
def test_batches_are_full_and_distinct_among_equal_rows(name, classes, rows, size):
    probability = np.full((rows, classes), 1 / max(classes, 1), np.float32)
    batch = ask(name, probability, size, size, np.zeros((rows, 2), np.float32))
    assert len(batch) == len(set(batch)) == min(rows, size)


@pytest.mark.parametrize("name", ["cover", "margin", "entropy"])
def test_unreached_rows_come_early(name):
    unreached = np.arange(400) % 20 == 0
    points = (np.random.default_rng(1).normal(size=(400, 2)) + 50 * unreached[:, None]).astype(np.float32)
    probability = np.where(unreached[:, None], np.float32([0.98, 0.01, 0.01]), predictions(0))
    assert unreached[ask(name, probability, 5, 5, points, unreached)].any()


def groups_of_points(count):
    groups = np.arange(600) % count
    return groups, (np.random.default_rng(0).normal(size=(600, 2)) + 50 * groups[:, None]).astype(np.float32)


def test_cover_spreads_a_batch_over_the_uncertain_groups():
    groups, points = groups_of_points(30)
    first = np.where(groups < 6, 0.55, 0.999)
    batch = ask("cover", np.column_stack([first, 1 - first]).astype(np.float32), 6, 6, points)
    assert sorted(groups[batch]) == list(range(6))


def test_the_automatic_batch_size_follows_the_number_of_distinct_doubts():
    sizes = []
    for doubtful in (2, 12):
        groups, points = groups_of_points(30)
        first = np.where(groups < doubtful, 0.55, 0.999)
        sizes.append(len(ask("cover", np.column_stack([first, 1 - first]).astype(np.float32), 1, 30, points)))
    assert 1 <= sizes[0] < sizes[1] < 30
