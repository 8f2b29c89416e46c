"""Equations (1) to (6), against dense float64 matrices."""

import dense_reference as dense
import numpy as np
import pytest
from numpy.testing import assert_allclose

from autodal_mpi.model.neighbours import find_neighbours
from autodal_mpi.model.published import Pairs, fitting, fixed_point, row_probabilities, smoothness


def graph_of(points, k, sigma):
    return Pairs.of(find_neighbours(np.asarray(points, np.float32), 100)).graph(k, sigma)


def problem(seed, rows=150):
    rng = np.random.default_rng(seed)
    count = [2, 3, 4, 5, 16, 17, 35][seed % 7]
    nodes, classes = rng.choice(rows, 40, replace=False), np.arange(40) % count
    points = rng.normal(size=(rows, rng.integers(2, 9))).astype(np.float32)
    return points, nodes, dense.label_matrix(rows, nodes, classes), rng


def test_three_points():
    graph = graph_of([[0], [1], [2]], k=1, sigma=1)
    spread = fixed_point(graph, np.array([0, 2]), np.eye(2), mu=1)
    probability, unreached = row_probabilities(graph, spread, np.full(2, 0.5))
    assert_allclose(probability, [[7 / 8, 1 / 8], [1 / 2, 1 / 2], [1 / 8, 7 / 8]], atol=1e-6)
    assert not unreached.any()


@pytest.mark.parametrize("seed", range(14))
def test_graph_solution_and_losses(seed):
    points, nodes, y, rng = problem(seed)
    k, sigma, mu = int(rng.integers(1, 101)), 10 ** rng.uniform(-0.2, 4), 10 ** rng.uniform(-2, 1)
    graph, w = graph_of(points, k, sigma), dense.weights(points, sigma, k)
    assert_allclose(dense.matrix_of(graph), dense.normalised(w), atol=1e-6)
    assert_allclose(graph.degrees, w.sum(axis=1), rtol=1e-5)
    found, expected = fixed_point(graph, nodes, y[nodes], mu), dense.spread(w, y, mu)
    assert_allclose(found, expected, atol=1e-4 * expected.max())
    assert smoothness(graph, found, nodes, y[nodes], mu) == pytest.approx(dense.c1(w, expected), rel=2e-3)
    assert fitting(found, nodes, y[nodes], mu) == pytest.approx(dense.c2(expected, y, mu), rel=1e-3)


def test_the_solution_is_where_equation_1_ends():
    points, nodes, y, _ = problem(1)
    s, f = dense.normalised(dense.weights(points, 1, 7)), y
    for _ in range(200):
        f = 0.8 * s @ f + 0.2 * y
    assert_allclose(fixed_point(graph_of(points, 7, 1), nodes, y[nodes], 1 / 0.8 - 1), f, atol=1e-5)


def test_mu_of_zero_is_solvable():
    points, nodes, y, _ = problem(1)
    graph = graph_of(points, 10, 1)
    probability, unreached = row_probabilities(graph, fixed_point(graph, nodes, y[nodes], 0), y[nodes].mean(axis=0))
    limit = dense.row_shares(dense.spread(dense.weights(points, 1, 10), y, 1e-9))
    assert_allclose(probability, limit, atol=0.02)
    assert not unreached.any()


def test_rows_too_faint_for_float32_follow_the_nearer_label():
    graph = graph_of(np.arange(400)[:, None], k=1, sigma=1)
    probability, unreached = row_probabilities(graph, fixed_point(graph, np.array([0, 399]), np.eye(2), 10), [0.5] * 2)
    assert_allclose(probability.sum(axis=1), 1, atol=1e-5)
    assert probability.argmax(axis=1).tolist() == [0] * 200 + [1] * 200
    assert not unreached.any()


def test_a_component_without_labels_gets_the_class_shares():
    graph = graph_of([[0], [1], [2], [50], [51]], k=1, sigma=1)
    probability, unreached = row_probabilities(graph, fixed_point(graph, np.array([0, 2]), np.eye(2), 1), [0.25, 0.75])
    assert unreached.tolist() == [False] * 3 + [True] * 2
    assert_allclose(probability[3:], [[0.25, 0.75]] * 2)


def rbf_error_and_bound(rows, sigma, mu):
    rng = np.random.default_rng(0)
    points, nodes = rng.normal(size=(rows, 2)).astype(np.float32), np.arange(30)
    y = dense.label_matrix(rows, nodes, (points[nodes, 0] > 0).astype(int))
    graph, w = graph_of(points, 100, sigma), dense.weights(points, sigma)
    expected = dense.spread(w, y, mu)
    dropped = (1 - graph.degrees / w.sum(axis=1)).max()
    error = np.linalg.norm(fixed_point(graph, nodes, y[nodes], mu) - expected) / np.linalg.norm(expected)
    return error, (dropped + 2 * (1 - np.sqrt(1 - dropped))) / mu


@pytest.mark.parametrize("sigma", [0.15, 0.18, 0.2])
@pytest.mark.parametrize("mu", [0.5, 2])
def test_rbf_truncation_stays_within_its_bound(sigma, mu):
    error, bound = rbf_error_and_bound(600, sigma, mu)
    assert error <= bound + 1e-4 < 1


@pytest.mark.parametrize(("rows", "sigma"), [(101, 0.5), (101, 10000), (600, 0.12)])
def test_rbf_truncation_is_negligible_on_few_rows_or_with_a_narrow_kernel(rows, sigma):
    assert rbf_error_and_bound(rows, sigma, 0.1)[0] < 1e-3
