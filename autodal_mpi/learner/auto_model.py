"""What a rank computes on a shard under `--method auto`."""

from dataclasses import dataclass, replace

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.features.representation import Representation
from autodal_mpi.learner.auto_space import representation_of
from autodal_mpi.learner.shards import Sharding
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.blend import SPREADING, Blend
from autodal_mpi.model.fitted import ANCHORS, AnchoredBlend, PlainBlend
from autodal_mpi.model.graph import Graph, scale_free_graph
from autodal_mpi.model.labels import capped
from autodal_mpi.model.members.process import Posterior
from autodal_mpi.model.members.protocol import Scorer
from autodal_mpi.model.neighbours import Lists, Neighbours, find_neighbours, hosts_of, with_guests
from autodal_mpi.model.spreading import smooth, spread, strength
from autodal_mpi.search.space import Params
from autodal_mpi.storage.inputs import Inputs

SLICE_ROWS = 3072  # enough for a graph to show the classes, and solved in milliseconds
REMEMBERED_GUESTS, REMEMBERED_SHARDS = 1024, 48  # at most some 15 MB, which the memory estimate allows for


@dataclass(frozen=True)
class LabelledGraph:
    graph: Graph
    node_of: np.ndarray  # by row of the slots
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

    def neighbours(self, worker: Worker, params: Params) -> Neighbours:
        representation = representation_of(params)
        dimensions = min(int(params["dimensions"]), worker.encoder(representation).axes.shape[1])
        version = representation, dimensions, self.most_neighbours

        def build() -> Neighbours:
            return find_neighbours(self.encoded(worker, params).points(dimensions), self.most_neighbours)

        return worker.store.get(self._name("neighbours", version), version, build, lasting=self.whole)

    def graph(self, worker: Worker, params: Params, only: np.ndarray | None = None) -> LabelledGraph:
        """With the replicated labels, or `only` those at these positions among them, attached."""
        found, labels, k = self.neighbours(worker, params), worker.labels, int(params["k"])
        own, places, guests = labels.split(np.arange(self.start, self.stop), only)
        points = np.zeros((0, 1), np.float32)
        if len(guests):
            points = worker.encoded_labels(representation_of(params)).points(int(params["dimensions"]))[guests]
        lists = with_guests(found, points, self._hosts(worker, params, found, points))
        graph = scale_free_graph(*lists, k, float(params["width"]), local=params["kernel"] == "knn")
        positions = np.concatenate([own, labels.replicated[guests]])
        nodes = np.concatenate([found.node_of[places], np.arange(len(found.node_of), len(graph))])
        order = np.argsort(positions)
        return LabelledGraph(graph, found.node_of, nodes[order], positions[order])

    def _hosts(self, worker: Worker, params: Params, found: Neighbours, guests: np.ndarray) -> Lists:
        """Labels mostly just grow, so a shard searches only for the guests that are new since its last round."""
        tiles, k = self.encoded(worker, params).tiles, int(params["k"])
        has_room = self.start in worker.hosts or len(worker.hosts) < REMEMBERED_SHARDS
        if not (self.whole and has_room) or len(guests) > REMEMBERED_GUESTS:
            return hosts_of(found, tiles, guests, k)
        version = representation_of(params), k, self.stop
        before, known, lists = worker.hosts.get(self.start, (None, guests[:0], None))
        same = before == version and np.array_equal(known, guests[: len(known)])
        new = hosts_of(found, tiles, guests[len(known) * same :], k)
        lists = (np.concatenate([lists[0], new[0]]), np.concatenate([lists[1], new[1]])) if same else new
        worker.hosts[self.start] = version, guests, lists
        return lists

    def _name(self, what: str, version: object) -> str:
        """A shard is kept in one representation. Slices are small, and the search returns to many of theirs."""
        return f"{what} {self.start} {self.stop} {'' if self.whole else version}"


@dataclass(frozen=True)
class BlendedSpreading:
    sharding: Sharding
    params: Params
    most_neighbours: int
    blend: Blend
    storable: dict[str, Scorer]  # what a file holds in place of the scorers of users' own members
    posterior: Posterior | None

    @property
    def representation(self) -> Representation:
        return representation_of(self.params)

    @property
    def smoothness(self) -> float:
        return self.blend.smoothness

    def encoded(self, worker: Worker, shard: int) -> EncodedRows:
        return self._slots(shard).encoded(worker, self.params)

    def spread(self, worker: Worker, shard: int) -> tuple[np.ndarray, np.ndarray]:
        if not self.blend.needs_graph:
            return self._without_graph().predict(self.encoded(worker, shard))
        labelled, _, probability = self._solve(worker, shard)
        unreached = labelled.graph.hops(labelled.nodes)[labelled.node_of] < 0
        return self.blend.sharpened(probability.take(labelled.node_of, axis=0).T), unreached

    def points(self, rows: EncodedRows, places: np.ndarray) -> np.ndarray:
        return rows.points_at(places)[:, : max(int(self.params["dimensions"]), 32)]

    def predictor(self, worker: Worker) -> PlainBlend:
        """Its anchors are the first rows of the first shard, and the labels."""
        if not self.blend.needs_graph:
            return self._without_graph(self.storable)
        (labelled, scores, probability), labels = self._solve(worker, 0), worker.labels
        kept = capped(labels.classes[labels.replicated], ANCHORS, worker.settings.seed)
        label_nodes = labelled.nodes[np.searchsorted(labelled.positions, labels.replicated[kept])]
        places = np.flatnonzero(~np.isin(labelled.node_of[:ANCHORS], label_nodes))
        points = [self.encoded(worker, 0).points_at(places), worker.encoded_labels(self.representation).points_at(kept)]
        nodes = np.append(labelled.node_of[places], label_nodes)
        return AnchoredBlend(
            replace(self.blend, scorers=self.blend.scorers | self.storable),
            int(self.params["k"]),
            float(self.params["width"]),
            np.ascontiguousarray(np.concatenate(points)[:, : int(self.params["dimensions"])].clip(-1e15, 1e15)),
            scores[nodes],
            probability[nodes],
            labelled.graph.hops(labelled.nodes)[nodes] < 0,
        )

    def _without_graph(self, storable: dict[str, Scorer] | None = None) -> PlainBlend:
        return PlainBlend(replace(self.blend, scorers=self.blend.scorers | (storable or {})))

    def _slots(self, shard: int) -> Slots:
        return Slots(*self.sharding.spans(shard)[0], self.most_neighbours)

    def _solve(self, worker: Worker, shard: int) -> tuple[LabelledGraph, np.ndarray, np.ndarray]:
        """The graph, and by node the spreading scores and the smoothed probabilities."""
        labelled = self._slots(shard).graph(worker, self.params)
        targets = worker.labels.targets(labelled.positions)
        scores = np.zeros((len(labelled.graph), targets.shape[1]), np.float32)
        if self.blend.weights[SPREADING]:
            mu, nodes, labels = float(self.params["mu"]), len(labelled.graph), len(labelled.nodes)
            scores = spread(labelled.graph, labelled.nodes, targets, mu, float(self.params["gamma"]))
            # The weights were fitted on a slice, where the same labels lie closer together.
            scores *= strength(min(nodes, SLICE_ROWS + labels), labels, mu) / strength(nodes, labels, mu)
            np.clip(scores, -1, 1, out=scores)
        blended = self.blend.linked(
            self.blend.total(scores.take(labelled.node_of, axis=0), self.encoded(worker, shard))
        )
        probability = np.zeros_like(scores)
        probability[labelled.node_of], probability[labelled.nodes] = blended.T, targets
        del blended, targets
        return labelled, scores, smooth(labelled.graph, probability, self.blend.smoothing)
