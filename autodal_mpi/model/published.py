"""Label spreading as the paper has it: the fixed point of equation (1)."""

import numpy as np

from autodal_mpi.model.graph import Graph
from autodal_mpi.model.solver import solve

TOLERANCE = 1e-5
SMALLEST_MU = 1e-4  # at 0 the system is singular
RESOLVED = 1e-4  # of the largest row sum: below this, a row of F is mostly the solver's error


def fixed_point(graph: Graph, nodes: np.ndarray, targets: np.ndarray, mu: float) -> np.ndarray:
    """F = alpha S F + (1 - alpha) Y, with alpha = 1 / (1 + mu)."""
    mu = max(mu, SMALLEST_MU)
    return np.maximum(solve(graph, mu, nodes, mu * targets, TOLERANCE), 0)


def row_probabilities(graph: Graph, spread: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of F divided by their sums, and which rows no label reaches. Those get the class shares.

    Rows too faint for the solver's precision follow their neighbours that are nearer to a label.
    """
    from scipy.sparse import csr_array

    sums = spread.sum(axis=1, keepdims=True)
    resolved = sums[:, 0] > RESOLVED * sums.max()
    probability = np.divide(spread, sums, out=np.zeros_like(spread), where=resolved[:, None])
    hops = graph.hops(np.flatnonzero(resolved))
    edges = csr_array((graph.values, graph.columns, graph.starts), (len(graph),) * 2)
    order = np.argsort(hops, kind="stable")
    for ring in np.split(order, np.searchsorted(hops[order], np.arange(1, hops.max() + 1)))[1:]:
        inherited = edges[ring] @ probability
        probability[ring] = inherited / inherited.sum(axis=1, keepdims=True)
    probability[hops < 0] = shares
    return probability, hops < 0
