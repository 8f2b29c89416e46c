"""The kernels against NumPy, at sizes on both sides of their vector widths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from autodal_mpi.kernels.cover import greedy_cover
from autodal_mpi.kernels.distances import GROUP, TILE, kernel_sums
from autodal_mpi.kernels.edges import symmetric_graph
from autodal_mpi.kernels.simd import WIDE, aligned_zeros, as_tiles, from_tiles
from autodal_mpi.kernels.trees import BLOCK, count_votes


@pytest.mark.parametrize("rows", [0, 1, TILE - 1, TILE, TILE + 1])
def test_tiles_round_trip(rows):
    points = np.random.default_rng(0).random((rows, 3), np.float32)
    assert np.array_equal(from_tiles(as_tiles(points, TILE), rows), points)


@pytest.mark.parametrize("rows", [1, 15, 16, 17, 90])
def test_lazy_cover_equals_the_naive_one(rows):
    rng, padded = np.random.default_rng(rows), rows + -rows % len(WIDE)
    similarity, weights, cover = aligned_zeros(rows, padded), aligned_zeros(padded), aligned_zeros(padded)
    # Small integers add up exactly, so that ties are ties.
    similarity[:, :rows], weights[:rows] = rng.integers(30, size=(rows, rows)), rng.integers(1, 5, rows)
    cover[:rows] = rng.integers(9, size=rows)
    reached, expected = cover.copy(), {}
    for _ in range(rows):
        gains = np.maximum(similarity - reached, 0) @ weights
        gains[list(expected)] = -1
        expected[gains.argmax()], reached = gains.max(), np.maximum(reached, similarity[gains.argmax()])
    assert list(zip(*greedy_cover(similarity, weights, cover, rows), strict=True)) == list(expected.items())
    assert np.array_equal(cover, reached)


@pytest.mark.parametrize(("rows", "outputs"), [(1, 1), (TILE, 2), (70, 19)])
def test_kernel_sums(rows, outputs):
    rng = np.random.default_rng(rows)
    points, weights, others = (rng.random(shape, np.float32) for shape in [(GROUP, 5), (GROUP, outputs), (rows, 5)])
    tiles = as_tiles(others, TILE)
    sums = aligned_zeros(outputs + 1, len(tiles) * TILE)
    kernel_sums(points, weights, 0.7, tiles, sums[:-1])
    assert_allclose(
        sums[:-1, :rows], weights.T @ (1 / (1 + cdist(points, others, "sqeuclidean") / 0.7) ** 4), rtol=1e-5
    )
    assert not sums[-1].any()


@pytest.mark.parametrize("seed", range(5))
def test_symmetric_graph_with_missing_edges(seed):
    rng, rows, k = np.random.default_rng(seed), 25, seed + 1
    nearest = np.array([rng.permutation(np.delete(np.arange(rows), row))[:8] for row in range(rows)], np.int32)
    weights = rng.random((rows, k)) * (rng.random((rows, k)) < 0.6)
    w = np.zeros((rows, rows))
    np.put_along_axis(w, nearest[:, :k], weights, axis=1)
    w = w + w.T
    nearest[:, :k][(weights == 0) & (rng.random((rows, k)) < 0.5)] = -1
    # As plain Python, every index is checked.
    for build in (symmetric_graph, symmetric_graph.py_func):
        starts, columns, values, degrees = build(nearest, weights)
        assert not (starts % 2).any()
        assert columns.max() < rows
        assert_allclose(degrees, w.sum(axis=1))
        found = csr_array((values, columns, starts), (rows, rows)).toarray()
        assert_allclose(found * np.sqrt(np.outer(degrees, degrees)), w, atol=1e-6)


def test_votes_of_the_deepest_possible_tree():
    depth = 255
    splits = [(0, depth - 1 - level, 2 * (depth - level)) for level in range(depth)]
    nodes = np.array(splits + [(code % 7, 0, 0) for code in range(depth + 1)], np.int32)
    codes = np.random.default_rng(0).integers(256, size=(1, 2 * BLOCK), dtype=np.uint8)
    votes = aligned_zeros(7, 2 * BLOCK, dtype=np.uint8)
    count_votes(nodes, np.array([0]), codes, votes)
    assert np.array_equal(votes.T, np.eye(7)[codes[0] % 7])
