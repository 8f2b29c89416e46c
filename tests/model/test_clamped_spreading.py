"""The default method's graph, solves and held-out scores, against dense refits."""

import dense_reference as dense
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import shortest_path

from autodal_mpi.kernels.distances import TILE
from autodal_mpi.kernels.simd import as_tiles
from autodal_mpi.model import spreading
from autodal_mpi.model.graph import FAINTEST, scale_free_graph
from autodal_mpi.model.labels import stratified_folds
from autodal_mpi.model.losses import brier, label_weights, rescaled
from autodal_mpi.model.neighbours import find_neighbours, guests_neighbours, hosts_of
from autodal_mpi.model.solver import Clamp, solve

ROWS = 160


@pytest.fixture
def tight(monkeypatch):
    monkeypatch.setattr(spreading, "TOLERANCE", 1e-6)


def problem(seed, labels, classes):
    rng = np.random.default_rng(seed)
    found = find_neighbours(rng.normal(size=(ROWS, 3)).astype(np.float32), 8)
    targets = np.eye(classes)[rng.permutation(np.arange(labels) % classes)]
    return scale_free_graph(found.nearest, found.distances, 8, 0.5), rng.choice(ROWS, labels, replace=False), targets


def refit(graph, nodes, targets, mu, gamma):
    system, roots = (1 + mu) * np.eye(ROWS) - dense.matrix_of(graph), np.sqrt(graph.degrees)[:, None]
    system[nodes, nodes] += gamma
    right = np.zeros((ROWS, targets.shape[1]))
    right[nodes] = (mu + gamma) * roots[nodes] * (targets - targets.mean(axis=0))
    return np.linalg.solve(system, right) / roots


@pytest.mark.parametrize("local", [True, False])
def test_scale_free_graph(local):
    found = find_neighbours(np.random.default_rng(0).lognormal(size=(ROWS, 3)).astype(np.float32), 12)
    radii = np.sqrt(found.distances[:, 6].astype(float))
    radii = radii if local else np.full(ROWS, np.median(radii))
    w = np.zeros((ROWS, ROWS))
    for i in range(ROWS):
        for j, square in zip(found.nearest[i, :7], found.distances[i, :7], strict=True):
            w[i, j] = max(np.exp(-square / (2 * 0.4**2 * radii[i] * radii[j])), FAINTEST)
    graph = scale_free_graph(found.nearest, found.distances, 7, 0.4, local)
    assert_allclose(dense.matrix_of(graph), dense.normalised(w + w.T), atol=1e-5)


@pytest.mark.parametrize("local", [True, False])
def test_guests_join_a_graph_as_if_it_had_been_built_with_them(local):
    points = np.random.default_rng(0).lognormal(size=(ROWS + 30, 3)).astype(np.float32)
    found, guests = find_neighbours(points[:ROWS], 7), points[ROWS:]
    lists = guests_neighbours(ROWS, guests, hosts_of(found.node_of, as_tiles(points[:ROWS], TILE), guests, 7))
    nearest, squares = (np.vstack(pair) for pair in zip((found.nearest, found.distances), lists, strict=True))
    radii = np.sqrt(squares[:, -1].astype(float))
    radii = radii if local else np.full(len(points), np.median(radii[:ROWS]))
    w = np.zeros((len(points), len(points)))
    np.put_along_axis(w, nearest, np.exp(-squares / (2 * 0.4**2 * radii[:, None] * radii[nearest])).clip(FAINTEST), 1)
    graph = scale_free_graph(found.nearest, found.distances, 7, 0.4, local).with_guests(*lists)
    assert_allclose(dense.matrix_of(graph), dense.normalised(w + w.T), atol=1e-5)
    assert_allclose(graph.degrees, (w + w.T).sum(axis=1), rtol=1e-5)


def test_hops_match_scipy():
    found = find_neighbours(np.random.default_rng(0).normal(size=(ROWS, 2)).astype(np.float32), 2)
    graph, sources = scale_free_graph(found.nearest, found.distances, 2, 1), np.array([3, 50, 77])
    expected = shortest_path(dense.matrix_of(graph) > 0, unweighted=True, indices=sources).min(axis=0)
    assert np.isinf(expected).any()
    assert graph.hops(sources).tolist() == np.nan_to_num(expected, posinf=-1).tolist()


@pytest.mark.parametrize("columns", [1, 4, 5, 16, 17, 37])
def test_columns_are_solved_independently(columns):
    graph, nodes, _ = problem(0, 20, 2)
    sizes = np.resize([1, 0, 1e-6, 1e6], columns)
    right, full = np.random.default_rng(1).normal(size=(20, columns)), np.zeros((ROWS, columns))
    full[nodes] = right * (sizes > 0)
    system = 1.01 * np.eye(ROWS) - dense.matrix_of(graph)
    system[nodes, nodes] += 3
    found = solve(graph, 0.01, nodes, right * sizes, 1e-6, Clamp(3))
    assert_allclose(found / np.where(sizes > 0, sizes, 1), np.linalg.solve(system, full), atol=1e-4)


@pytest.mark.parametrize(("classes", "mu", "gamma"), [(2, 0.003, 10), (5, 0.1, 0), (20, 0.01, 1000)])
def test_clamped_solve(tight, classes, mu, gamma):
    case = (*problem(classes, 40, classes), mu, gamma)
    assert_allclose(spreading.spread(*case), refit(*case), atol=1e-3)


def test_the_usual_tolerance_keeps_the_decisions():
    case = (*problem(0, 30, 3), 0.01, 10)
    assert np.mean(spreading.spread(*case).argmax(axis=1) == refit(*case).argmax(axis=1)) > 0.95


@pytest.mark.parametrize(("classes", "labels", "gamma"), [(2, 2, 10), (2, 15, 10), (4, 25, 0), (9, 30, 30)])
def test_leave_one_out_equals_refits(tight, classes, labels, gamma):
    graph, nodes, targets = problem(labels, labels, classes)
    expected = [
        refit(graph, np.delete(nodes, i), np.delete(targets, i, axis=0), 0.01, gamma)[node]
        for i, node in enumerate(nodes)
    ]
    assert_allclose(spreading.held_out(graph, nodes, targets, 0.01, gamma, None), expected, atol=2e-3)


@pytest.mark.parametrize("classes", [2, 3, 4, 7])
def test_folds_equal_refits(tight, monkeypatch, classes):
    drawn = []
    monkeypatch.setattr(spreading, "LEAVE_ONE_OUT_LABELS", 0)
    monkeypatch.setattr(spreading, "stratified_folds", lambda *args: drawn.append(stratified_folds(*args)) or drawn[0])
    graph, nodes, targets = problem(classes, 120, classes)
    found = spreading.held_out(graph, nodes, targets, 0.01, 5, np.random.default_rng(0))
    for out in (drawn[0] == fold for fold in np.unique(drawn[0])):
        assert_allclose(found[out], refit(graph, nodes[~out], targets[~out], 0.01, 5)[nodes[out]], atol=1e-3)


def test_smoothing_solves_its_equation(tight):
    graph, start = problem(0, 2, 2)[0], np.random.default_rng(0).dirichlet([0.3] * 3, ROWS).astype(np.float32)
    roots = np.sqrt(graph.degrees)
    walk = dense.matrix_of(graph) * roots / roots[:, None]
    expected = np.linalg.solve(np.eye(ROWS) - 0.7 * walk, 0.3 * start)
    assert_allclose(spreading.smooth(graph, start, 0.7), expected, atol=1e-4)


@pytest.mark.parametrize("balanced", [False, True])
def test_brier_is_the_weighted_squared_error_of_the_probabilities(balanced):
    rng = np.random.default_rng(0)
    targets, probability = np.eye(3)[rng.choice(3, 60, p=[0.7, 0.2, 0.1])], rng.dirichlet([1] * 3, 60)
    offsets = probability - [np.delete(targets, i, axis=0).mean(axis=0) for i in range(60)]
    weights = label_weights(targets.argmax(axis=1), balanced)
    expected = np.average(np.square(targets - probability).sum(axis=1), weights=weights[:, 0])
    assert brier(offsets, targets, weights) == pytest.approx(expected)
    assert (weights[targets[:, 2] == 1].min() > weights[targets[:, 0] == 1].max()) == balanced


def test_rescaling_restores_faint_scores_and_drops_contrary_ones():
    targets, weights = np.eye(2)[np.arange(2000) % 2], np.ones((2000, 1))
    assert brier(rescaled((targets - 0.5) / 3, targets, weights), targets, weights) < 0.01
    assert not rescaled(0.5 - targets, targets, weights).any()
