"""Nearest neighbours within a shard. One search serves every k and width."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.kernels.distances import TILE, keep_nearest
from autodal_mpi.kernels.simd import as_tiles
from autodal_mpi.parallel.threads import thread_map
from autodal_mpi.storage.records import stored

EXACT_ROWS = 8192
CELL_ROWS = 256
CELL_ASKERS = 4096  # go from cell to cell together
RECALL = 0.99  # asked of the trial rows, so that all rows have 0.98
THRIFTY_CELLS, NEARLY_AS_NEAR = 16, 1.2  # searched on average, if the squared distances grow by no more than that
TRIAL_ROWS = 512
ASKERS_AT_ONCE = 2048
LARGEST = 1e16  # squared distances between larger values could overflow
CACHED_VALUES = 1 << 17  # of tiles: they stay in the CPU's cache while all askers pass

Lists = tuple[np.ndarray, np.ndarray]  # nearest nodes, and their squared distances


@stored("neighbours")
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
        cells = _CellIndex(points, k + 1)
        node_of, (nearest, distances) = cells.node_of, cells.search(cells.points, cells.cell_of)
    return Neighbours(node_of, *_without_themselves(nearest, distances, 0))


def hosts_of(node_of: np.ndarray, tiles: np.ndarray, guests: np.ndarray, k: int) -> Lists:
    """The k + 1 nearest nodes to each guest, among the rows in `tiles`."""
    lists = _empty_lists(len(guests), k + 1)
    _scan(tiles, node_of, guests, *lists)
    return lists


def guests_neighbours(nodes: int, guests: np.ndarray, hosts: Lists) -> Lists:
    """The k nearest to each guest, among its hosts and the other guests, which are numbered after the `nodes`."""
    lists = hosts[0].copy(), hosts[1].copy()
    _scan(as_tiles(guests, TILE), np.arange(nodes, nodes + len(guests), dtype=np.int32), guests, *lists)
    nearest, distances = _without_themselves(*lists, nodes)
    return nearest, distances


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


class _CellIndex:
    """Points cut into k-means cells, and numbered cell by cell.

    A search looks only as far past an asker's own cell as an exact trial on some of the points needed.
    """

    def __init__(self, points: np.ndarray, k: int) -> None:
        rows, count = len(points), len(points) // CELL_ROWS
        self._k, (self._centres, _) = k, k_means(points[: 32 * count], points[:count], 5)
        self.order, self.cell_of = self.sort(points)
        self.points, self.node_of = points[self.order], np.empty(rows, np.int32)
        self.node_of[self.order] = nodes = np.arange(rows, dtype=np.int32)
        self._members = np.split(nodes, np.searchsorted(self.cell_of, np.arange(1, count)))
        self._tiles = [as_tiles(self.points[members], TILE) for members in self._members]
        trial = np.sort(self.node_of[-TRIAL_ROWS:])
        detours = self._begin(self.points[trial], self.cell_of[trial], _empty_lists(len(trial), k))
        nearest, squares = nearest_in(self.points, self.points[trial], 3 * k)
        true_detours = np.take_along_axis(detours.T, self.cell_of[nearest], axis=1)
        self._reach = np.float32(np.quantile(true_detours[:, 1:k], RECALL))
        # Where rows are about equally far from many, any of those will do.
        thrifty = np.float32(np.quantile(detours, min(THRIFTY_CELLS / count, 1)))
        last_found = np.sort(np.where(true_detours <= thrifty, squares, np.inf))[:, k - 1]
        if np.mean(last_found <= NEARLY_AS_NEAR * squares[:, k - 1]) >= 0.95:
            self._reach = min(self._reach, thrifty)

    def sort(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points' order by cell, and their cells in that order."""
        cells = nearest_in(self._centres, points, 1)[0][:, 0]
        order = np.argsort(cells.astype(np.uint16 if len(self._centres) < 1 << 16 else np.int32), kind="stable")
        return order, cells[order]

    def search(self, askers: np.ndarray, cells: np.ndarray) -> Lists:
        """The nearest nodes to askers that are sorted by their `cells`."""
        nearest, distances = _empty_lists(len(askers), self._k)

        def search_some(first: int) -> None:
            some = slice(first, first + CELL_ASKERS)
            lists = nearest[some], distances[some]
            wanted = self._begin(askers[some], cells[some], lists) <= self._reach
            wanted[cells[some], np.arange(wanted.shape[1])] = False
            numbers = np.arange(wanted.shape[1], dtype=np.int32)
            for cell in np.flatnonzero(wanted.any(axis=1)).tolist():
                self._visit(cell, askers[some], numbers[wanted[cell]], lists)

        thread_map(search_some, range(0, len(askers), CELL_ASKERS))
        return nearest, distances

    def _begin(self, askers: np.ndarray, cells: np.ndarray, lists: Lists) -> np.ndarray:
        """Search the askers' own cells. Returns cells x askers: how much farther each centre is, in radii so far."""
        numbers, (own, firsts) = np.arange(len(askers), dtype=np.int32), np.unique(cells, return_index=True)
        for cell, group in zip(own.tolist(), np.split(numbers, firsts[1:]), strict=True):
            self._visit(cell, askers, group, lists)
        lengths = self._centres @ (-2 * askers.T)
        lengths += np.square(self._centres).sum(axis=1)[:, None]
        lengths += np.square(askers).sum(axis=1)
        np.sqrt(np.maximum(lengths, 0, out=lengths), out=lengths)
        lengths -= lengths[cells, numbers]
        lengths /= np.sqrt(lists[1][:, -1]) + np.float32(1e-12)
        return lengths

    def _visit(self, cell: int, askers: np.ndarray, group: np.ndarray, lists: Lists) -> None:
        keep_nearest(askers, group, self._tiles[cell], self._members[cell], lists[1], lists[0])
