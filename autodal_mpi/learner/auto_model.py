"""What a rank computes on a shard under `--method auto`."""

from dataclasses import dataclass, replace

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.features.representation import Representation
from autodal_mpi.learner.auto_graphs import SLICE_ROWS, LabelledGraph, Slots
from autodal_mpi.learner.auto_space import representation_of
from autodal_mpi.learner.shards import MANY_CLASSES, Sharding
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.blend import SPREADING, Blend
from autodal_mpi.model.fitted import ANCHORS, AnchoredBlend, PlainBlend
from autodal_mpi.model.labels import capped
from autodal_mpi.model.members.process import Posterior
from autodal_mpi.model.members.protocol import Scorer
from autodal_mpi.model.spreading import smooth, spread, strength
from autodal_mpi.search.space import Params


@dataclass(frozen=True)
class SolvedGraph:
    labelled: LabelledGraph
    spreading: np.ndarray  # nodes x outputs
    probability: np.ndarray
    unreached: np.ndarray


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
        solved = self._solve(worker, shard)
        if shard == 0 and len(self.blend.shares) <= MANY_CLASSES:  # saves solving it again for a model file
            worker.memo("anchored", lambda: self._anchored(worker, solved))
        node_of = solved.labelled.node_of
        return self.blend.sharpened(solved.probability.take(node_of, axis=0).T), solved.unreached[node_of]

    def points(self, rows: EncodedRows, places: np.ndarray) -> np.ndarray:
        return rows.points_at(places)[:, : max(int(self.params["dimensions"]), 32)]

    def predictor(self, worker: Worker) -> PlainBlend:
        if not self.blend.needs_graph:
            return self._without_graph(self.storable)
        return worker.memo("anchored", lambda: self._anchored(worker, self._solve(worker, 0)))

    def _anchored(self, worker: Worker, solved: SolvedGraph) -> AnchoredBlend:
        """Its anchors are the first rows of the first shard, and the labels."""
        labelled, labels = solved.labelled, worker.labels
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
            solved.spreading[nodes],
            solved.probability[nodes],
            solved.unreached[nodes],
        )

    def _without_graph(self, storable: dict[str, Scorer] | None = None) -> PlainBlend:
        return PlainBlend(replace(self.blend, scorers=self.blend.scorers | (storable or {})))

    def _slots(self, shard: int) -> Slots:
        return Slots(*self.sharding.spans(shard)[0], self.most_neighbours)

    def _solve(self, worker: Worker, shard: int) -> SolvedGraph:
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
        smoothed = smooth(labelled.graph, probability, self.blend.smoothing)
        return SolvedGraph(labelled, scores, smoothed, labelled.graph.hops(labelled.nodes) < 0)
