"""The encoded rows and the graph of a shard, or of a slice of one, under `--method auto`."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.learner.auto_space import representation_of
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.graph import Graph, ScaleFreeGraph, scale_free_graph
from autodal_mpi.model.neighbours import Lists, Neighbours, find_neighbours, guests_neighbours, hosts_of
from autodal_mpi.search.space import Params
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.records import stored

SLICE_ROWS = 3072  # enough for a graph to show the classes, and solved in milliseconds
REMEMBERED_GUESTS, REMEMBERED_SHARDS = 1024, 48  # at most some 15 MB, which the memory estimate allows for


@stored("bare graph")
@dataclass(frozen=True)
class BareGraph:
    graph: ScaleFreeGraph
    node_of: np.ndarray  # by row of the slots


@dataclass(frozen=True)
class LabelledGraph:
    graph: Graph
    node_of: np.ndarray
    nodes: np.ndarray  # the labelled ones
    positions: np.ndarray  # of their labels


@dataclass(frozen=True)
class Slots:
    """A run of slots: a shard, or the slice at its start on which candidates are tried."""

    start: int
    stop: int
    most_neighbours: int
    whole: bool = True

    def encoded(self, worker: Worker, params: Params) -> EncodedRows:
        representation, forms = representation_of(params), worker.forms if self.whole else ()

        def read(start: int, stop: int) -> Inputs:
            return worker.pool.inputs(self.start + start, self.start + stop)

        def build() -> EncodedRows:
            return worker.encoder(representation).stream(read, self.stop - self.start, forms)

        return worker.store.get(self._name("rows", representation), (representation, forms), build)

    def graph(self, worker: Worker, params: Params, only: np.ndarray | None = None) -> LabelledGraph:
        """With the replicated labels, or `only` those at these positions among them, attached."""
        bare, labels = self._bare_graph(worker, params), worker.labels
        own, places, guests = labels.split(np.arange(self.start, self.stop), only)
        graph: Graph = bare.graph
        if len(guests):
            points = worker.encoded_labels(representation_of(params)).points(int(params["dimensions"]))[guests]
            hosts = self._hosts(worker, params, bare.node_of, points)
            graph = bare.graph.with_guests(*guests_neighbours(len(graph), points, hosts))
        positions = np.concatenate([own, labels.replicated[guests]])
        nodes = np.concatenate([bare.node_of[places], np.arange(len(bare.node_of), len(graph))])
        order = np.argsort(positions)
        return LabelledGraph(graph, bare.node_of, nodes[order], positions[order])

    def _bare_graph(self, worker: Worker, params: Params) -> BareGraph:
        """A shard keeps its graph, and a slice the neighbours from which the search builds many."""
        representation, shape = representation_of(params), (int(params["k"]), float(params["width"]))
        dimensions = min(int(params["dimensions"]), worker.encoder(representation).axes.shape[1])
        version, local = (representation, dimensions, self.most_neighbours), params["kernel"] == "knn"

        def search() -> Neighbours:
            return find_neighbours(self.encoded(worker, params).points(dimensions), self.most_neighbours)

        def build() -> BareGraph:
            name = self._name("neighbours", version)
            found = worker.store.get(name, version, search, lasting=self.whole, seldom=self.whole)
            return BareGraph(scale_free_graph(found.nearest, found.distances, *shape, local), found.node_of)

        return worker.store.get(self._name("graph", ""), (version, shape, local), build) if self.whole else build()

    def _hosts(self, worker: Worker, params: Params, node_of: np.ndarray, guests: np.ndarray) -> Lists:
        """Labels mostly just grow, so a shard searches only for the guests that are new since its last round."""
        tiles, k = self.encoded(worker, params).tiles, int(params["k"])
        has_room = self.start in worker.hosts or len(worker.hosts) < REMEMBERED_SHARDS
        if not (self.whole and has_room) or len(guests) > REMEMBERED_GUESTS:
            return hosts_of(node_of, tiles, guests, k)
        version = representation_of(params), guests.shape[1], self.stop
        before, known, lists = worker.hosts.get(self.start, (None, guests[:0], None))
        same = before == version and np.array_equal(known, guests[: len(known)])
        new = hosts_of(node_of, tiles, guests[len(known) * same :], self.most_neighbours)
        lists = (np.concatenate([lists[0], new[0]]), np.concatenate([lists[1], new[1]])) if same else new
        worker.hosts[self.start] = version, guests, lists
        return lists[0][:, : k + 1], lists[1][:, : k + 1]

    def _name(self, what: str, version: object) -> str:
        """A shard is kept in one representation. Slices are small, and the search returns to many of theirs."""
        return f"{what} {self.start} {self.stop} {'' if self.whole else version}"
