"""Nearest neighbours within a shard. One search serves every k and width."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.kernels.distances import TILE, keep_nearest
from autodal_mpi.kernels.lanes import as_tiles
from autodal_mpi.parallel.threads import thread_map

EXACT_ROWS = 8192
CELL_ROWS = 256
CELLS_AT_ONCE = 16
RECALL = 0.99  # asked of the trial rows, so that all rows have 0.98
TRIAL_ROWS = 512
ASKERS_AT_ONCE = 2048
LARGEST = 1e16  # squared distances between larger values could overflow
CACHED_VALUES = 1 << 17  # of tiles: they stay in the CPU's cache while all askers pass

Lists = tuple[np.ndarray, np.ndarray]  # nearest nodes, and their squared distances


@dataclass(frozen=True)
class Neighbours:
    """Rows are renumbered as nodes, near ones together, so that the solver reads from the CPU's cache."""

    node_of: np.ndarray  # by row
    nearest: np.ndarray  # nodes x k, nearest first, without the node itself
    distances: np.ndarray  # squared; infinite where there are fewer than k other rows


def find_neighbours(points: np.ndarray, k: int) -> Neighbours:
    rows, points = len(points), points.clip(-LARGEST, LARGEST)
    if rows <= EXACT_ROWS:
        node_of = np.arange(rows, dtype=np.int32)
        nearest, distances = nearest_in(points, points, k + 1)
    else:
        node_of, nearest, distances = _search_cells(points, k + 1)
    return Neighbours(node_of, *_without_themselves(nearest, distances, 0))


def hosts_of(found: Neighbours, tiles: np.ndarray, guests: np.ndarray, k: int) -> Lists:
    """The k + 1 nearest nodes to each guest, among the rows in `tiles`."""
    lists = _empty_lists(len(guests), k + 1)
    _scan(tiles, found.node_of, guests, *lists)
    return lists


def with_guests(found: Neighbours, guests: np.ndarray, hosts: Lists) -> Lists:
    """The neighbour lists, cut to k, followed by those of `guests` among their hosts and each other."""
    rows, k, lists = len(found.node_of), hosts[0].shape[1] - 1, (hosts[0].copy(), hosts[1].copy())
    _scan(as_tiles(guests, TILE), np.arange(rows, rows + len(guests), dtype=np.int32), guests, *lists)
    nearest, distances = _without_themselves(*lists, rows)
    return np.concatenate([found.nearest[:, :k], nearest]), np.concatenate([found.distances[:, :k], distances])


def nearest_in(points: np.ndarray, askers: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """For each asker, its k nearest points and their squared distances. Ties go to the first point."""
    lists = _empty_lists(len(askers), k)
    _scan(as_tiles(points, TILE), np.arange(len(points), dtype=np.int32), askers, *lists)
    return lists


def _scan(tiles: np.ndarray, names: np.ndarray, askers: np.ndarray, nearest: np.ndarray, distances: np.ndarray) -> None:
    askers = np.ascontiguousarray(askers)
    step = max(1, CACHED_VALUES // (askers.shape[1] * TILE))

    def search(first: int) -> None:
        group = np.arange(first, min(first + ASKERS_AT_ONCE, len(askers)), dtype=np.int32)
        for at in range(0, len(tiles), step):
            keep_nearest(askers, group, tiles[at : at + step], names[at * TILE :], distances, nearest)

    thread_map(search, range(0, len(askers), ASKERS_AT_ONCE))


def _without_themselves(nearest: np.ndarray, distances: np.ndarray, first: int) -> tuple[np.ndarray, ...]:
    # A node is its own nearest, unless duplicates came before it.
    past = np.logical_or.accumulate(nearest[:, :-1] == np.arange(first, first + len(nearest))[:, None], axis=1)
    return tuple(np.where(past, each[:, 1:], each[:, :-1]) for each in (nearest, distances))


def k_means(points: np.ndarray, centres: np.ndarray, most_iterations: int) -> tuple[np.ndarray, np.ndarray]:
    """Lloyd's algorithm from the given centres. Returns the centres, and each point's cluster."""
    clusters = np.full(len(points), -1)
    for _ in range(most_iterations):
        before, clusters = clusters, nearest_in(centres, points, 1)[0][:, 0]
        if np.array_equal(before, clusters):
            break
        sizes = np.bincount(clusters, minlength=len(centres))[:, None]
        sums = np.stack([np.bincount(clusters, column, len(centres)) for column in points.T], axis=1)
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres).astype(np.float32)
    return centres, clusters


def _empty_lists(rows: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full((rows, k), -1, np.int32), np.full((rows, k), np.inf, np.float32)


def _search_cells(points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut the points into k-means cells, and look only as far past each point's own cell as an exact trial needs."""
    rows, cells = len(points), len(points) // CELL_ROWS
    centres, _ = k_means(points[: 32 * cells], points[:cells], 5)
    cell_of = nearest_in(centres, points, 1)[0][:, 0]
    order = np.argsort(cell_of.astype(np.uint16 if cells < 1 << 16 else np.int32), kind="stable")
    node_of = np.empty(rows, np.int32)
    node_of[order] = np.arange(rows)
    points, cell_of = points[order], cell_of[order]
    bounds = np.searchsorted(cell_of, np.arange(cells + 1))
    tiles = [as_tiles(points[bounds[cell] : bounds[cell + 1]], TILE) for cell in range(cells)]
    nodes = np.arange(rows, dtype=np.int32)
    nearest, distances = _empty_lists(rows, k)

    def visit(cell: int, askers: np.ndarray) -> None:
        keep_nearest(points, askers, tiles[cell], nodes[bounds[cell] : bounds[cell + 1]], distances, nearest)

    def search_own_cells(first: int) -> None:
        for cell in range(first, min(first + CELLS_AT_ONCE, cells)):
            visit(cell, nodes[bounds[cell] : bounds[cell + 1]])

    def detours(askers: np.ndarray) -> np.ndarray:
        """cells x askers: how much farther each centre is than the asker's own, in radii of its neighbours so far."""
        lengths = centres @ (-2 * points[askers].T)
        lengths += np.square(centres).sum(axis=1)[:, None]
        lengths += np.square(points[askers]).sum(axis=1)
        np.sqrt(np.maximum(lengths, 0, out=lengths), out=lengths)
        lengths -= lengths[cell_of[askers], np.arange(len(askers))]
        lengths /= np.sqrt(distances[askers, -1]) + np.float32(1e-12)
        return lengths

    def search_other_cells(first: int) -> None:
        askers = nodes[bounds[first] : bounds[min(first + CELLS_AT_ONCE, cells)]]
        wanted = detours(askers) <= reach
        wanted[cell_of[askers], np.arange(len(askers))] = False
        for cell in np.flatnonzero(wanted.any(axis=1)).tolist():
            visit(cell, askers[wanted[cell]])

    thread_map(search_own_cells, range(0, cells, CELLS_AT_ONCE))
    trial = node_of[-TRIAL_ROWS:]
    true_cells = cell_of[nearest_in(points, points[trial], k)[0][:, 1:]]
    reach = np.float32(np.quantile(np.take_along_axis(detours(trial).T, true_cells, axis=1), RECALL))
    thread_map(search_other_cells, range(0, cells, CELLS_AT_ONCE))
    return node_of, nearest, distances
