"""((1 + mu) I - S + gamma P) F = B for many right-hand sides, P marking the clamped nodes."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.errors import AutodalError
from autodal_mpi.kernels.simd import NARROW, WIDE, aligned_zeros
from autodal_mpi.kernels.solve import conjugate_gradients
from autodal_mpi.model.graph import Graph
from autodal_mpi.parallel.threads import thread_map

MOST_ITERATIONS = 20_000  # the smallest mu allowed needs about 1,000


@dataclass(frozen=True)
class Clamp:
    """`gamma` goes on the diagonal of each source node, but in column j not on those of fold `column_folds[j]`."""

    gamma: float
    folds: np.ndarray | None = None
    column_folds: np.ndarray | None = None


def solve(
    graph: Graph,
    mu: float,
    sources: np.ndarray,
    right: np.ndarray | None,
    tolerance: float,
    clamp: Clamp = Clamp(0.0),  # noqa: B008, RUF100
    wanted: np.ndarray | None = None,
) -> np.ndarray:
    """The rows `wanted` of F. B is zero but in the rows `sources`, which are `right`, or else the identity."""
    count = len(sources) if right is None else right.shape[1]
    kind = np.zeros(len(graph), np.int32)
    kind[sources] = 1 if clamp.folds is None else 1 + clamp.folds
    result = np.empty((len(graph) if wanted is None else len(wanted), count), np.float32)

    def solve_block(first: int) -> None:
        size = min(count - first, len(WIDE))
        width, block = NARROW if size <= len(NARROW) else WIDE, slice(first, first + size)
        diagonals = aligned_zeros(2, kind.max() + 1, len(width))
        diagonals[0] = 1 + mu + clamp.gamma
        diagonals[0, 0] = 1 + mu
        if clamp.column_folds is not None:
            diagonals[0, 1 + clamp.column_folds[block], np.arange(size)] = 1 + mu
        diagonals[1] = 1 / diagonals[0]
        work = aligned_zeros(4, len(graph), len(width))
        if right is None:
            work[1, sources[block], np.arange(size)] = 1
        else:
            work[1, sources, :size] = right[:, block]
        csr = graph.starts, graph.columns, graph.values
        converged = conjugate_gradients(*csr, kind, diagonals, work, tolerance, MOST_ITERATIONS, width)
        if not (converged and np.isfinite(work[0].sum())):
            raise AutodalError(f"label spreading did not converge with mu={mu:g}; fix a larger one with --set mu=")
        result[:, block] = (work[0] if wanted is None else work[0].take(wanted, axis=0))[:, :size]

    thread_map(solve_block, range(0, count, len(WIDE)))
    return result
