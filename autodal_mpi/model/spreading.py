"""Clamped label spreading, and its scores for labels that it did not see.

A score is an offset from the labels' class shares, or from their mean value: it fades to zero far from every label.
"""

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from autodal_mpi.kernels.simd import WIDE
from autodal_mpi.model.graph import Graph
from autodal_mpi.model.labels import centred, others_mean, stratified_folds
from autodal_mpi.model.solver import Clamp, solve

TOLERANCE = 1e-2
SMOOTHED_AT_ONCE = 128  # classes
CAPTURE = 0.15  # about the chance that a step of a walk leads to a node it has not seen
FEWEST_FOLDS = 8
LEAVE_ONE_OUT_LABELS = 128


def spread(graph: Graph, nodes: np.ndarray, targets: np.ndarray, mu: float, gamma: float) -> np.ndarray:
    """Scores of all nodes: D^-1/2 F, where ((1 + mu) I - S + gamma P) F = (mu + gamma) D^1/2 (Y - mean Y)."""
    roots = _degree_roots(graph)
    right = (mu + gamma) * roots[nodes] * centred(targets)[:, : _free(targets)]
    scores = solve(graph, mu, nodes, right, TOLERANCE, Clamp(gamma))
    return _completed(np.divide(scores, roots, out=scores), targets)


def strength(nodes: int, labels: int, mu: float) -> float:
    """About how much of a label's score a typical node gets: the chance that a walk from it meets a label."""
    return 1 / (1 + mu * nodes / (CAPTURE * labels))


def smooth(graph: Graph, probability: np.ndarray, amount: float) -> np.ndarray:
    """Spread all nodes' probabilities a short way, in place: P = (1 - amount) P₀ + amount D⁻¹ W P."""
    if not amount:
        return probability
    roots, mu = _degree_roots(graph), 1 / amount - 1
    # Rows sum to 1, so the commonest class, which can best bear the solver's error, needs no column.
    commonest, everyone = int(np.einsum("ij->j", probability).argmax()), np.arange(len(graph))
    others, total = np.delete(np.arange(probability.shape[1]), commonest), np.zeros(len(graph), np.float32)
    # That error must not wipe out a small probability: a node keeps its own share for certain.
    own = np.float32(1 - amount)
    for some in np.split(others, range(SMOOTHED_AT_ONCE, len(others), SMOOTHED_AT_ONCE)):
        before = probability.take(some, axis=1)
        after = solve(graph, mu, everyone, before * (np.float32(mu) * roots), TOLERANCE) / roots
        total += np.einsum("ij->i", after)
        probability[:, some] = np.maximum(after, own * before)
    probability[:, commonest] = np.maximum(1 - total, own * probability[:, commonest])
    return probability


def held_out(
    graph: Graph,
    nodes: np.ndarray,
    targets: np.ndarray,
    mu: float,
    gamma: float,
    rng: np.random.Generator,
    folds: np.ndarray | None = None,
) -> np.ndarray:
    """Each label's score without it: by the given `folds`, or exactly, or by random folds where those are cheaper."""
    free_classes, lanes = _free(targets), len(WIDE)
    columns = -(-FEWEST_FOLDS * free_classes // lanes) * lanes
    roots = _degree_roots(graph)[nodes]
    if folds is None and len(nodes) <= max(columns, LEAVE_ONE_OUT_LABELS):
        return _leave_one_out(graph, nodes, targets, mu, gamma, roots)
    folds = stratified_folds(targets.argmax(axis=1), columns // free_classes, rng) if folds is None else folds
    count = int(folds.max()) + 1
    seen = folds[:, None] != np.arange(count)
    shares = seen.T @ targets / seen.sum(axis=0)[:, None]
    right = (seen[:, :, None] * (targets[:, None, :free_classes] - shares[:, :free_classes])).reshape(len(nodes), -1)
    clamp = Clamp(gamma, folds, np.repeat(np.arange(count), free_classes))
    solved = solve(graph, mu, nodes, (mu + gamma) * roots * right, TOLERANCE, clamp, nodes)
    return _completed(solved.reshape(len(nodes), count, -1)[np.arange(len(nodes)), folds] / roots, targets)


def _leave_one_out(
    graph: Graph, nodes: np.ndarray, targets: np.ndarray, mu: float, gamma: float, roots: np.ndarray
) -> np.ndarray:
    # With G the labelled block of the unclamped inverse, H = (I + gamma G)⁻¹ G is that of the clamped one, and
    # freeing node i divides row i of H by 1 - gamma H_ii.
    green = solve(graph, mu, nodes, None, TOLERANCE, wanted=nodes)
    clamped = lu_solve(lu_factor(np.eye(len(nodes), dtype=np.float32) + np.float32(gamma) * green), green)
    freed = clamped / (1 - gamma * clamped.diagonal())[:, None] * (mu + gamma) * roots.T / roots
    np.fill_diagonal(freed, 0)
    return freed @ targets - freed.sum(axis=1, keepdims=True) * others_mean(targets)


def _degree_roots(graph: Graph) -> np.ndarray:
    return np.sqrt(np.where(graph.degrees > 0, graph.degrees, 1), dtype=np.float32)[:, None]


def _free(targets: np.ndarray) -> int:
    """Scores sum to zero over the classes, which saves solving for one of them. A value has its one column."""
    return max(targets.shape[1] - 1, 1)


def _completed(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return scores if targets.shape[1] == 1 else np.column_stack([scores, -np.einsum("ij->i", scores)])
