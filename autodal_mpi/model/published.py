"""Label spreading as the paper has it: its graph, the fixed point of equation (1), and the terms of equation (2)."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.kernels.edges import edges_below, normalised
from autodal_mpi.model.graph import Graph
from autodal_mpi.model.neighbours import Neighbours
from autodal_mpi.model.solver import solve
from autodal_mpi.storage.records import stored

TOLERANCE = 1e-5
SMALLEST_MU = 1e-4  # at 0 the system is singular
RESOLVED = 1e-4  # of the largest row sum: below this, a row of F is mostly the solver's error


@stored("pairs")
@dataclass(frozen=True)
class Pairs:
    """Every pair of nodes in which one lists the other, from both ends, in CSR form. It serves every k and sigma."""

    node_of: np.ndarray  # by row
    starts: np.ndarray
    columns: np.ndarray
    distances: np.ndarray  # squared
    ranks: np.ndarray  # the earlier of the two places in each other's lists

    @staticmethod
    def of(found: Neighbours) -> "Pairs":
        from scipy.sparse import csr_array

        (nodes, k), real = found.nearest.shape, np.isfinite(found.distances)
        # The rank goes above the distance's bits, so one maximum takes both from the same end.
        packed = (k - np.arange(k)) << 32 | found.distances.view(np.uint32)
        listed = csr_array((packed[real], found.nearest[real], np.append(0, real.sum(axis=1).cumsum())), (nodes, nodes))
        both = listed.maximum(listed.T)
        distances, ranks = both.data.astype(np.uint32).view(np.float32), (k - (both.data >> 32)).astype(np.uint8)
        return Pairs(found.node_of, both.indptr.astype(np.int64), both.indices.astype(np.uint32), distances, ranks)

    def graph(self, k: int, sigma: float) -> Graph:
        """exp(-d² / 2σ²) to the k nearest, and W = max(W, Wᵀ)."""
        starts, columns, weights = edges_below(
            self.starts, self.columns, self.distances, self.ranks, k, -0.5 / sigma**2
        )
        return Graph(starts, columns, *normalised(starts, columns, np.exp(weights, out=weights)))


def fixed_point(graph: Graph, nodes: np.ndarray, targets: np.ndarray, mu: float) -> np.ndarray:
    """F = alpha S F + (1 - alpha) Y, with alpha = 1 / (1 + mu)."""
    mu = max(mu, SMALLEST_MU)
    return np.maximum(solve(graph, mu, nodes, mu * targets, TOLERANCE), 0)


def smoothness(graph: Graph, spread: np.ndarray, nodes: np.ndarray, targets: np.ndarray, mu: float) -> float:
    """C1: half the sum of W_ij |F_i / sqrt(D_i) - F_j / sqrt(D_j)|². At the fixed point, (I - S) F = mu (Y - F)."""
    joined = spread * (graph.degrees > 0).astype(float)[:, None]
    return max(mu, SMALLEST_MU) * max(float(np.vdot(joined[nodes], targets) - np.vdot(joined, joined)), 0.0)


def fitting(spread: np.ndarray, nodes: np.ndarray, targets: np.ndarray, mu: float) -> float:
    """C2: half of mu |F - Y|²."""
    residuals = spread.astype(float)
    residuals[nodes] -= targets
    return mu / 2 * float(np.square(residuals).sum())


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
