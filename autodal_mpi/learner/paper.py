"""`--method paper`: the published algorithm. docs/paper.md maps its lines to these functions."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.features.representation import WORDS, Representation
from autodal_mpi.learner.records import Evaluation, LearnerState
from autodal_mpi.learner.round import Round
from autodal_mpi.learner.shards import Sharding, owner_of
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.fitted import ANCHORS, NearestAnchor
from autodal_mpi.model.graph import Graph
from autodal_mpi.model.labels import capped, one_hot
from autodal_mpi.model.neighbours import find_neighbours
from autodal_mpi.model.published import Pairs, fitting, fixed_point, row_probabilities, smoothness
from autodal_mpi.query.clusters import batch_from_clusters, entropy_term
from autodal_mpi.search.space import Choice, Integer, Params, Real, Space
from autodal_mpi.settings import Settings
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.plan import PAPER_BATCH

NEIGHBOURS = 100  # the largest k, and where the RBF kernel is cut off
EVALUATIONS = 50
MOST_ALTERNATIONS = 4
DOUBT_FOLDS = 5
STEPS = {"k": 2, "sigma": 5, "mu": 0.1, "h": 2}
COLUMNS = Representation(WORDS)  # the graph reads a table's columns as they are, and of text its embedding


def paper_space(settings: Settings, batch: tuple[int, int] = PAPER_BATCH) -> Space:
    space = Space(
        [
            Choice("kernel", ("knn",), on_request=("rbf",)),
            Integer("k", 1, NEIGHBOURS, step=STEPS["k"]),
            Real("sigma", 0.001, 10000, step=STEPS["sigma"], limits=(1e-9, 1e12)),
            Real("mu", 0, 10, step=STEPS["mu"], limits=(0, 1000)),
            Integer("h", *batch, step=STEPS["h"], limits=(1, 1e9)),
        ]
    ).restrict(settings.overrides)
    return space.restrict({"k": str(NEIGHBOURS)}) if settings.overrides.get("kernel") == "rbf" else space


@dataclass(frozen=True)
class Spreader:
    """A setting, and with it the fitted model. `estimated` holds slots and classes: what Ŷ has beyond Y."""

    sharding: Sharding
    params: Params
    estimated: tuple[np.ndarray, np.ndarray] = (np.zeros(0, int), np.zeros(0, int))
    representation = COLUMNS
    smoothness = 1.0
    posterior = None

    def spread(self, worker: Worker, shard: int) -> tuple[np.ndarray, np.ndarray]:
        graph, node_of, nodes, targets = self._problem(worker, shard)
        probability, unreached = self._solve(worker, graph, nodes, targets)[1:]
        return np.ascontiguousarray(probability[node_of].T), unreached[node_of]

    def terms(self, worker: Worker, shard: int) -> tuple[float, float, np.ndarray, np.ndarray]:
        """This shard's C1 and C2, and the slots of its unlabelled rows with their rows of F, normalised."""
        graph, node_of, nodes, targets = self._problem(worker, shard)
        spread, probability, _ = self._solve(worker, graph, nodes, targets)
        unlabelled = ~np.isin(node_of, nodes)
        solution = spread, nodes, targets, float(self.params["mu"])
        c1, c2 = smoothness(graph, *solution), fitting(*solution)
        return c1, c2, self.sharding.slots(shard)[unlabelled], probability[node_of[unlabelled]]

    def held_out(self, worker: Worker) -> np.ndarray:
        """Probabilities of the first shard's labels, each spread without its fold."""
        graph, _, nodes, targets = self._problem(worker, 0)
        probability, folds = np.empty_like(targets), np.arange(len(nodes)) % DOUBT_FOLDS
        for out in (folds == fold for fold in np.unique(folds)):
            probability[out] = self._solve(worker, graph, nodes[~out], targets[~out])[1][nodes[out]]
        return probability

    def predictor(self, worker: Worker) -> NearestAnchor:
        """Its anchors are the first rows of the first shard, and the labels."""
        scores, labels = worker.scores(0), worker.labels
        kept = capped(labels.classes[labels.replicated], ANCHORS, worker.settings.seed)
        return NearestAnchor(
            np.concatenate([worker.encoded_labels(COLUMNS).columns[kept], self.encoded(worker, 0).columns[:ANCHORS]]),
            np.concatenate([labels.targets(labels.replicated[kept]), scores.outputs.T[:ANCHORS]], dtype=np.float32),
            np.append(np.zeros(len(kept), bool), scores.unreached[:ANCHORS]),
        )

    def encoded(self, worker: Worker, shard: int) -> EncodedRows:
        inputs = Inputs.joined([worker.pool.inputs(*span) for span in self.sharding.spans(shard)])
        return worker.encoder(COLUMNS).encode(inputs, worker.forms)

    def points(self, rows: EncodedRows, places: np.ndarray) -> np.ndarray:
        return rows.columns[places]

    def _problem(self, worker: Worker, shard: int) -> tuple[Graph, np.ndarray, np.ndarray, np.ndarray]:
        """The graph of the shard's rows and the other shards' labels; its rows' nodes; the labelled nodes; their Ŷ."""
        labels, slots = worker.labels, self.sharding.slots(shard)
        own, places, guests = labels.split(slots)

        def build() -> Pairs:
            points = np.concatenate(
                [self.encoded(worker, shard).columns, worker.encoded_labels(COLUMNS).columns[guests]]
            )
            return Pairs.of(find_neighbours(points, NEIGHBOURS))

        version = self.sharding, hashlib.sha256(labels.slots[labels.replicated[guests]].tobytes()).hexdigest()
        pairs = worker.store.get(f"pairs {shard}", version, build)
        graph = pairs.graph(int(self.params["k"]), float(self.params["sigma"]))
        here = np.isin(self.estimated[0], slots)
        rows = [places, len(slots) + np.arange(len(guests)), np.searchsorted(slots, self.estimated[0][here])]
        classes = [labels.classes[own], labels.classes[labels.replicated[guests]], self.estimated[1][here]]
        targets = one_hot(np.concatenate(classes), len(labels.present))
        return graph, pairs.node_of[: len(slots)], pairs.node_of[np.concatenate(rows)], targets

    def _solve(self, worker: Worker, graph: Graph, nodes: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        spread = fixed_point(graph, nodes, targets, float(self.params["mu"]))
        return spread, *row_probabilities(graph, spread, worker.labels.shares)


class Paper:
    query = "paper"

    def search(self, round: Round, state: LearnerState) -> LearnerState:
        """Alternate between equations (8) and (9) until the setting stands still."""
        worker, sharding = round.crew.worker, _partition(round)
        space = paper_space(worker.settings, round.batch)
        best = space.complete([state.best])[0]
        if not round.make_search or not worker.labels.can_fit:
            return replace(state, best=best)
        starts = [state.best] * bool(state.searches) + worker.settings.warm_starts
        best = _solve_8(round, space, Spreader(sharding, best), starts)
        for _ in range(MOST_ALTERNATIONS - 1):
            before = best
            best = _solve_8(
                round, space, Spreader(sharding, before, _solve_9(round, Spreader(sharding, before))), [before]
            )
            if all(abs(float(before[name]) - float(best[name])) <= step for name, step in STEPS.items()):
                break
        return replace(state, best=best)

    def representation(self, best: Params) -> Representation:
        return COLUMNS

    def fit(self, round: Round, state: LearnerState) -> tuple[Spreader, LearnerState]:
        return Spreader(_partition(round), state.best), state

    def held_out(self, round: Round, state: LearnerState) -> tuple[np.ndarray, np.ndarray]:
        worker, model = round.crew.worker, Spreader(_partition(round), state.best)
        own, _, guests = worker.labels.split(model.sharding.slots(0))
        return np.concatenate([own, worker.labels.replicated[guests]]), model.held_out(worker)


def _partition(round: Round) -> Sharding:
    key = round.crew.worker.settings.seed, round.number
    return replace(round.sharding, key=key) if round.sharding.count > 1 else round.sharding


def _solve_8(round: Round, space: Space, model: Spreader, starts: list[Params]) -> Params:
    """The setting with the least C1 + C3, while Ŷ is fixed."""

    def evaluate(generation: list[Params]) -> list[Evaluation]:
        spreads, evaluations = _spread_all(round, [replace(model, params=params) for params in generation]), []
        for params, (c1, c2, _, probability) in zip(generation, spreads, strict=True):
            c3 = entropy_term(probability, int(params["h"]))
            evaluations.append(Evaluation(params, c1 + c3, {"C1": c1, "C2": c2, "C3": c3}))
        return evaluations

    return round.minimise(space, evaluate, starts, EVALUATIONS)


def _solve_9(round: Round, model: Spreader) -> tuple[np.ndarray, np.ndarray]:
    """The h selected rows, each with the label nearest to its row of F."""
    _, _, slots, probability = _spread_all(round, [model])[0]
    selected = batch_from_clusters(probability, int(model.params["h"]))
    return slots[selected], probability[selected].argmax(axis=1)


def _spread_all(round: Round, models: list[Spreader]) -> list[tuple[float, float, np.ndarray, np.ndarray]]:
    """Each model's terms over all shards, in one exchange. Sums run in shard order, so ranks cannot change them."""
    count, size = round.sharding.count, round.crew.team.size
    units = [(model, shard) for model in models for shard in range(count)]
    ranks = [owner_of(shard, turn, count, size) for turn in range(len(models)) for shard in range(count)]
    results = round.crew.deal(_terms, units, ranks)
    by_model = [list(zip(*results[first : first + count], strict=True)) for first in range(0, len(units), count)]
    return [(sum(c1), sum(c2), np.concatenate(slots), np.concatenate(rows)) for c1, c2, slots, rows in by_model]


def _terms(worker: Worker, unit: tuple[Spreader, int]) -> tuple[float, float, np.ndarray, np.ndarray]:
    return unit[0].terms(worker, unit[1])
