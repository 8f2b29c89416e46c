"""What a rank computes on a shard under `--method auto`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import View
from autodal_mpi.learner.auto_space import representation_of
from autodal_mpi.learner.shards import Layout
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.blend import softmax
from autodal_mpi.model.graph import Graph, scale_free_graph
from autodal_mpi.model.members import Member
from autodal_mpi.model.neighbours import Lists, Neighbours, find_neighbours, finder, hosts_of, with_guests
from autodal_mpi.model.spreading import smooth, spread, strength
from autodal_mpi.search.space import Params

SLICE_ROWS = 3072
REMEMBERED_GUESTS, REMEMBERED_SHARDS = 1024, 48  # at most some 15 MB, which the memory estimate allows for
MOST_SMOOTHING = 0.55


@dataclass(frozen=True)
class Part:
    """A run of slots: a shard, or the slice at its start on which candidates are tried."""

    start: int
    stop: int
    most_neighbours: int
    whole: bool = True

    def view(self, worker: Worker, params: Params) -> View:
        representation = representation_of(params)

        def read(start: int, stop: int) -> np.ndarray:
            return worker.pool.features(self.start + start, self.start + stop)

        def build() -> View:
            return worker.encoder(representation).view(read, self.stop - self.start, codes=self.whole)

        return worker.store.get(self._name("view", representation), representation, View, build)

    def neighbours(self, worker: Worker, params: Params) -> Neighbours:
        dimensions = min(int(params["dimensions"]), worker.pool.columns)
        version = representation_of(params), dimensions, self.most_neighbours

        def build() -> Neighbours:
            return find_neighbours(self.view(worker, params).points(dimensions), self.most_neighbours)

        return worker.store.get(self._name("neighbours", version), version, Neighbours, build, lasting=self.whole)

    def graph(self, worker: Worker, params: Params, only: np.ndarray | None = None) -> "Labelled":
        """With the replicated labels, or `only` those at these positions among them, attached."""
        found, labels, k = self.neighbours(worker, params), worker.labels, int(params["k"])
        own, places, guests = labels.split(np.arange(self.start, self.stop), only)
        points = labelled_view(worker, params).points(int(params["dimensions"]))[guests]
        lists = with_guests(found, points, self._hosts(worker, params, found, points))
        graph = scale_free_graph(*lists, k, float(params["width"]), local=params["kernel"] == "knn")
        positions = np.concatenate([own, labels.replicated[guests]])
        nodes = np.concatenate([found.node_of[places], np.arange(len(found.node_of), len(graph))])
        order = np.argsort(positions)
        return Labelled(graph, found.node_of, nodes[order], positions[order], points)

    def _hosts(self, worker: Worker, params: Params, found: Neighbours, guests: np.ndarray) -> Lists:
        """Labels mostly just grow, so a shard searches only for the guests that are new since its last round."""
        tiles, k = self.view(worker, params).tiles, int(params["k"])
        has_room = self.start in worker.hosts or len(worker.hosts) < REMEMBERED_SHARDS
        if not (self.whole and has_room) or len(guests) > REMEMBERED_GUESTS:
            return hosts_of(found, tiles, guests, k)
        version = representation_of(params), k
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
class Labelled:
    graph: Graph
    node_of: np.ndarray  # by row of the part
    nodes: np.ndarray  # the labelled ones
    positions: np.ndarray  # of their labels
    guests: np.ndarray  # the points of the last nodes


def labelled_view(worker: Worker, params: Params) -> View:
    representation = representation_of(params)
    return worker.memo(representation, lambda: worker.encoder(representation).view_of(worker.labels.features))


@dataclass(frozen=True)
class Blend:
    """The fitted model."""

    layout: Layout
    params: Params
    most_neighbours: int
    members: dict[str, Member]
    weights: dict[str, float]
    sharpness: float

    def spread(self, worker: Worker, shard: int) -> tuple[np.ndarray, np.ndarray]:
        labelled, _, probability = self._solve(worker, self._part(shard))
        unreached = labelled.graph.hops(labelled.nodes)[labelled.node_of] < 0
        return self._sharpened(worker, probability.take(labelled.node_of, axis=0).T), unreached

    def extend(self, worker: Worker, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A new row is joined to its neighbours in the first shard, which it does not change."""
        first_shard = worker.memo(("first shard", worker.fit_name), lambda: self._first_shard(worker))
        find, scores, probability, unreached = first_shard
        view = worker.encoder(representation_of(self.params)).view_of(features)
        nearest, distances = find(view.points(int(self.params["dimensions"])))
        reach = 2 * float(self.params["width"]) ** 2 * distances[:, -1:] + 1e-30
        weights = np.exp((distances[:, :1] - distances) / reach)
        weights /= weights.sum(axis=1, keepdims=True)
        blended = self._blend(worker, np.einsum("ik,ikc->ic", weights, scores[nearest]), view)
        around = np.einsum("ik,ikc->ci", weights, probability[nearest])
        amount = self._smoothing(worker)
        return self._sharpened(worker, (1 - amount) * blended + amount * around), np.all(unreached[nearest], axis=1)

    def points(self, worker: Worker, shard: int, places: np.ndarray) -> np.ndarray:
        return self._part(shard).view(worker, self.params).points_at(places)

    def embed(self, worker: Worker, features: np.ndarray) -> np.ndarray:
        return worker.encoder(representation_of(self.params)).view_of(features, codes=False).points()

    @property
    def smoothness(self) -> float:
        """Spreading's share of the blend: how far the classes follow the graph."""
        return self.weights["spreading"] / sum(self.weights.values())

    def _smoothing(self, worker: Worker) -> float:
        """Less while nearly all labels are of one class: its rows would drown the few of the others."""
        return MOST_SMOOTHING * min(2 * self.smoothness, 1) * min((1 - worker.labels.shares.max()) / 0.4, 1)

    def _sharpened(self, worker: Worker, probability: np.ndarray) -> np.ndarray:
        """Averaging over neighbours makes probabilities timid."""
        return softmax(np.log(np.maximum(probability, 1e-20, order="C")) * np.float32(1 + self._smoothing(worker) / 2))

    def _part(self, shard: int) -> Part:
        return Part(*self.layout.spans(shard)[0], self.most_neighbours)

    def _solve(self, worker: Worker, part: Part) -> tuple[Labelled, np.ndarray, np.ndarray]:
        """The graph, and by node the spreading scores and the final probabilities."""
        labelled = part.graph(worker, self.params)
        targets = worker.labels.targets(labelled.positions)
        scores, probability = np.zeros((2, len(labelled.graph), targets.shape[1]), np.float32)
        if self.weights["spreading"]:
            mu, nodes, labels = float(self.params["mu"]), len(labelled.graph), len(labelled.nodes)
            scores = spread(labelled.graph, labelled.nodes, targets, mu, float(self.params["gamma"]))
            # The weights were fitted on a slice, where the same labels lie closer together.
            scores *= strength(min(nodes, SLICE_ROWS + labels), labels, mu) / strength(nodes, labels, mu)
            np.clip(scores, -1, 1, out=scores)
        blended = self._blend(worker, scores.take(labelled.node_of, axis=0), part.view(worker, self.params))
        probability[labelled.node_of], probability[labelled.nodes] = blended.T, targets
        return labelled, scores, smooth(labelled.graph, probability, self._smoothing(worker))

    def _blend(self, worker: Worker, spreading: np.ndarray, view: View) -> np.ndarray:
        total = np.multiply(spreading.T, np.float32(self.weights["spreading"] * self.sharpness), order="C")
        total += (self.sharpness * worker.labels.shares[:, None]).astype(np.float32)
        for name, member in self.members.items():
            total += np.float32(self.weights[name] * self.sharpness) * member.scores(view)
        return softmax(total)

    def _first_shard(self, worker: Worker) -> tuple[Callable[[np.ndarray], Lists], np.ndarray, np.ndarray, np.ndarray]:
        part = self._part(0)
        labelled, scores, probability = self._solve(worker, part)
        points = np.concatenate([part.view(worker, self.params).points(labelled.guests.shape[1]), labelled.guests])
        nodes = np.append(labelled.node_of, np.arange(len(labelled.node_of), len(points)))
        find = finder(points, min(int(self.params["k"]), len(points)))
        unreached = labelled.graph.hops(labelled.nodes) < 0
        return find, scores[nodes], probability[nodes], unreached[nodes]
