import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from autodal_mpi.kernels.distances import TILE
from autodal_mpi.kernels.simd import as_tiles
from autodal_mpi.model.neighbours import EXACT_ROWS, find_neighbours, guests_neighbours, hosts_of, k_means, nearest_in
from autodal_mpi.parallel.threads import threads_open


def squares_to_others(points, askers):
    squares = cdist(points[askers], points, "sqeuclidean")
    squares[np.arange(len(askers)), askers] = np.inf
    return squares


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (2, 3), (7, 2), (32, 5), (33, 1), (300, 40), (150, 2000)])
def test_small_searches_are_exact(rows, columns):
    points = np.random.default_rng(rows).normal(size=(rows, columns)).astype(np.float32)
    found, squares, real = find_neighbours(points, 10), squares_to_others(points, np.arange(rows)), min(rows - 1, 10)
    assert_allclose(found.distances[:, :real], np.sort(squares)[:, :real], rtol=1e-5)
    assert_allclose(np.take_along_axis(squares, found.nearest[:, :real], 1), found.distances[:, :real], rtol=1e-5)
    assert np.isinf(found.distances[:, real:]).all()


def test_near_neighbours_far_from_the_origin():
    points = (np.random.default_rng(0).normal(size=(200, 4)) + 1e5).astype(np.float32)
    expected = np.sort(squares_to_others(points, np.arange(200)))[:, :5]
    assert_allclose(find_neighbours(points, 5).distances, expected, rtol=1e-5)


def test_ties_go_to_the_first_point():
    rng = np.random.default_rng(0)
    points, askers = (rng.integers(3, size=(count, 2)).astype(np.float32) for count in (100, 9))
    expected = np.argsort(cdist(askers, points, "sqeuclidean"), kind="stable")[:, :20]
    assert nearest_in(points, askers, 20)[0].tolist() == expected.tolist()


def test_guests_find_rows_and_each_other_in_the_first_columns():
    points = np.random.default_rng(0).normal(size=(130, 6)).astype(np.float32)
    own, guests = np.ascontiguousarray(points[:100, :4]), points[100:, :4]
    found = find_neighbours(own, 9)
    nearest, _ = guests_neighbours(100, guests, hosts_of(found.node_of, as_tiles(points[:100], TILE), guests, 5))
    assert nearest.tolist() == np.argsort(squares_to_others(points[:, :4], np.arange(100, 130)))[:, :5].tolist()


LARGE = {
    "clustered": lambda rng, n: 4 * rng.normal(size=(60, 16))[rng.integers(60, size=n)] + rng.normal(size=(n, 16)),
    "noise": lambda rng, n: rng.normal(size=(n, 32)),
    "plane": lambda rng, n: rng.random((n, 2)),
    "heavy tails": lambda rng, n: rng.standard_cauchy((n, 8)),
    "duplicates": lambda rng, n: rng.normal(size=(n // 4, 8))[rng.integers(n // 4, size=n)],
    "mostly one row": lambda rng, n: rng.normal(size=(n, 8)) * (rng.random((n, 1)) < 0.2),
    "few values": lambda rng, n: rng.integers(2, size=(n, 12)),
    "all equal": lambda rng, n: np.ones((n, 3)),
    "far from the origin": lambda rng, n: rng.normal(size=(n, 8)) + 1e4,
    "a wild row": lambda rng, n: rng.normal(size=(n, 8)) * np.where(np.arange(n) == 99, 1e25, 1)[:, None],
}


@pytest.mark.parametrize("kind", LARGE)
def test_recall_of_large_searches(kind):
    rng, rows, k = np.random.default_rng(0), EXACT_ROWS + 8000, 15
    points = LARGE[kind](rng, rows).astype(np.float32)
    found = find_neighbours(points, k)
    assert np.array_equal(np.sort(found.node_of), np.arange(rows))
    askers = rng.choice(np.arange(100, rows), 500, replace=False)
    squares = squares_to_others(points[np.argsort(found.node_of)], found.node_of[askers])
    nearest = found.nearest[found.node_of[askers]]
    reached = np.take_along_axis(squares, nearest, axis=1)
    assert_allclose(found.distances[found.node_of[askers]], reached, rtol=1e-5)
    assert (np.diff(np.sort(nearest)) > 0).all()
    true = np.sort(squares)[:, :k]
    if kind == "noise":  # hardly any row is near another, and the search does not look everywhere
        assert np.sqrt(reached.sum() / true.sum()) < 1.02
    else:
        assert np.mean(reached <= true[:, -1:] * (1 + 1e-6)) >= 0.98


def test_threads_do_not_change_a_large_search():
    points, results = LARGE["duplicates"](np.random.default_rng(0), EXACT_ROWS + 4000).astype(np.float32), []
    for threads in (1, 3):
        with threads_open(threads):
            results.append([array.tobytes() for array in vars(find_neighbours(points, 10)).values()])
    assert results[0] == results[1]


def test_k_means_matches_scikit_learn():
    points = np.random.default_rng(0).normal(size=(300, 3)).astype(np.float32)
    expected = KMeans(5, init=points[:5], n_init=1, tol=0).fit(points)
    centres, clusters = k_means(points, points[:5], 300)
    assert clusters.tolist() == expected.labels_.tolist()
    assert_allclose(centres, expected.cluster_centers_, atol=1e-5)
