"""Time the solver beside SciPy's sparse product, and the neighbour search beside GEMM, on one thread.

python -m benchmarks.kernels DATA [--rows N] [--repeats 5]
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from autodal_mpi.features.representation import Representation, Sample
from autodal_mpi.learner.auto_space import GRAPH, USUAL, most_neighbours
from autodal_mpi.learner.learner import SAMPLE_ROWS
from autodal_mpi.learner.shards import Sharding
from autodal_mpi.model.graph import Graph, scale_free_graph
from autodal_mpi.model.neighbours import Neighbours, find_neighbours, nearest_in
from autodal_mpi.model.solver import MOST_ITERATIONS, Clamp, solve
from autodal_mpi.model.spreading import TOLERANCE
from autodal_mpi.parallel.threads import threads_open
from autodal_mpi.search.space import Space
from autodal_mpi.settings import Settings
from autodal_mpi.storage.inputs import Inputs
from benchmarks.results import markdown_table

LABELS, TRIAL_ROWS, GEMM_SIZE = 1000, 2000, 2048


def fastest(work: Callable[[], object], repeats: int) -> float:
    work()  # compiles, and fills the caches
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def scipy_gradients(s: csr_array, diagonal: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The kernel's algorithm, preconditioner, precision and stopping rule."""
    x, residual, direction = np.zeros_like(right), right.copy(), right / diagonal
    size = np.einsum("ij,ij->j", residual, direction)
    goal = size * TOLERANCE**2
    for _ in range(MOST_ITERATIONS):
        if (size <= goal).all():
            break
        product = diagonal * direction - s @ direction
        step = size / np.einsum("ij,ij->j", direction, product)
        x += step * direction
        residual -= step * product
        scaled = residual / diagonal
        before, size = size, np.einsum("ij,ij->j", residual, scaled)
        direction *= size / before
        direction += scaled
    return x


def solver_row(graph: Graph, columns: int, repeats: int) -> list[object]:
    rng, mu, gamma = np.random.default_rng(0), float(USUAL["mu"]), float(USUAL["gamma"])
    nodes = rng.choice(len(graph), LABELS, replace=False)
    right, diagonal = np.zeros((len(graph), columns), np.float32), np.full((len(graph), 1), 1 + mu, np.float32)
    right[nodes], diagonal[nodes] = rng.normal(size=(LABELS, columns)), 1 + mu + gamma
    s = csr_array((graph.values, graph.columns.astype(np.int32), graph.starts.astype(np.int32)), (len(graph),) * 2)

    def ours() -> np.ndarray:
        return solve(graph, mu, nodes, right[nodes], TOLERANCE, Clamp(gamma))

    def theirs() -> np.ndarray:
        return scipy_gradients(s, diagonal, right)

    own, other, expected = fastest(ours, repeats), fastest(theirs, repeats), theirs()
    difference = np.linalg.norm(ours() - expected) / np.linalg.norm(expected)
    return [columns, f"{own * 1e3:.1f}", f"{other * 1e3:.1f}", f"{other / own:.1f}", f"{difference:.0e}"]


def recall(points: np.ndarray, found: Neighbours) -> float:
    """The share of neighbours that are no farther than the true k-th, by float64 distances."""
    by_node, k, hits = points[np.argsort(found.node_of)].astype(float), found.nearest.shape[1], []
    for nodes in np.array_split(np.random.default_rng(0).choice(len(points), TRIAL_ROWS, replace=False), 20):
        squares = cdist(by_node[nodes], by_node, "sqeuclidean")
        hits.append(np.take_along_axis(squares, found.nearest[nodes], 1) <= np.partition(squares, k)[:, [k]])
    return float(np.concatenate(hits).mean())


def search_rows(points: np.ndarray, found: Neighbours, repeats: int) -> list[list[object]]:
    """A rate counts 2 operations per pair and column, which is what GEMM would spend on all the distances."""
    k, square = found.nearest.shape[1], np.random.default_rng(0).random((GEMM_SIZE, GEMM_SIZE), np.float32)
    jobs = {
        "float32 GEMM": (lambda: square @ square, GEMM_SIZE**3, ""),
        f"exact search for {TRIAL_ROWS:,} rows": (
            lambda: nearest_in(points, points[:TRIAL_ROWS], k + 1),
            TRIAL_ROWS * points.size,
            "",
        ),
        "whole search, skipped pairs counted": (
            lambda: find_neighbours(points, k),
            len(points) * points.size,
            f"{recall(points, found):.4f}",
        ),
    }
    seconds = {name: fastest(work, repeats) for name, (work, _, _) in jobs.items()}
    rates = {name: 2e-9 * products / seconds[name] for name, (_, products, _) in jobs.items()}
    return [
        [name, f"{seconds[name]:.3f}", f"{rate:.0f}", f"{rate / rates['float32 GEMM']:.2f}", jobs[name][2]]
        for name, rate in rates.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds heartbeats.h5")
    parser.add_argument("--rows", type=int, help=f"at least {TRIAL_ROWS} (default: those of one shard)")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with h5py.File(options.data / "heartbeats.h5") as file:
        features = np.random.default_rng(0).permutation(file["X"][:].astype(np.float32))
    features = features[: options.rows or Sharding.of(len(features), Settings()).size(0)]
    with threads_open(1):
        encoder = Sample(Inputs(features[:SAMPLE_ROWS]), None).encoder(Representation())
        points = encoder.encode(Inputs(features)).points(int(USUAL["dimensions"]))
        found = find_neighbours(points, most_neighbours(Space(GRAPH)))
        graph = scale_free_graph(found.nearest, found.distances, int(USUAL["k"]), float(USUAL["width"]))
        print(f"{len(points):,} heartbeats in {points.shape[1]} dimensions, one thread, best of {options.repeats}\n")
        print(f"Solver, with k = {USUAL['k']} and {LABELS:,} labels\n")
        header = ["Right-hand sides", "autodal, ms", "SciPy, ms", "Speed-up", "Relative difference"]
        print(markdown_table(header, [solver_row(graph, columns, options.repeats) for columns in (4, 16, 32)]))
        print(f"Neighbour search, with k = {found.nearest.shape[1]}\n")
        header = ["Work", "Seconds", "GFLOP/s", "Times GEMM's rate", "Recall"]
        print(markdown_table(header, search_rows(points, found, options.repeats)))


if __name__ == "__main__":
    main()
