"""`--method paper`: the published algorithm. docs/paper.md maps its lines to these functions."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from autodal_mpi.learner.method import Method, Outcome, Round
from autodal_mpi.learner.records import Evaluation
from autodal_mpi.learner.shards import Layout, owner_of
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.graph import Graph
from autodal_mpi.model.labels import one_hot
from autodal_mpi.model.neighbours import find_neighbours, finder
from autodal_mpi.model.published import Pairs, fitting, fixed_point, row_probabilities, smoothness
from autodal_mpi.query.clusters import batch_from_clusters, entropy_term
from autodal_mpi.search.space import Choice, Integer, Params, Real, Space
from autodal_mpi.settings import Settings
from autodal_mpi.storage.plan import PAPER_BATCH

NEIGHBOURS = 100  # the largest k, and where the RBF kernel is cut off
EVALUATIONS = 50
MOST_ALTERNATIONS = 4
DOUBT_FOLDS = 5
STEPS = {"k": 2, "sigma": 5, "mu": 0.1, "h": 2}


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

    layout: Layout
    params: Params
    estimated: tuple[np.ndarray, np.ndarray] = (np.zeros(0, int), np.zeros(0, int))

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
        return c1, c2, self.layout.slots(shard)[unlabelled], probability[node_of[unlabelled]]

    def held_out(self, worker: Worker) -> np.ndarray:
        """Probabilities of the first shard's labels, each spread without its fold."""
        graph, _, nodes, targets = self._problem(worker, 0)
        probability, folds = np.empty_like(targets), np.arange(len(nodes)) % DOUBT_FOLDS
        for out in (folds == fold for fold in np.unique(folds)):
            probability[out] = self._solve(worker, graph, nodes[~out], targets[~out])[1][nodes[out]]
        return probability

    def extend(self, worker: Worker, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A new row follows its nearest row in the first shard."""
        find = worker.memo(
            ("first shard", worker.fit_name), lambda: finder(self.layout.read(0, worker.pool.features), 1)
        )
        nearest, scores = find(features)[0][:, 0], worker.scores(0)
        return scores.probability[:, nearest], scores.unreached[nearest]

    def points(self, worker: Worker, shard: int, places: np.ndarray) -> np.ndarray:
        return self.layout.read(shard, worker.pool.features)[places]

    def embed(self, worker: Worker, features: np.ndarray) -> np.ndarray:
        return features

    def _problem(self, worker: Worker, shard: int) -> tuple[Graph, np.ndarray, np.ndarray, np.ndarray]:
        """The graph of the shard's rows and the other shards' labels; its rows' nodes; the labelled nodes; their Ŷ."""
        labels, slots = worker.labels, self.layout.slots(shard)
        own, places, guests = labels.split(slots)

        def build() -> Pairs:
            points = np.concatenate([self.layout.read(shard, worker.pool.features), labels.features[guests]])
            return Pairs.of(find_neighbours(points, NEIGHBOURS))

        version = self.layout, hashlib.sha256(labels.slots[labels.replicated[guests]].tobytes()).hexdigest()
        pairs = worker.store.get(f"pairs {shard}", version, Pairs, build)
        graph = pairs.graph(int(self.params["k"]), float(self.params["sigma"]))
        here = np.isin(self.estimated[0], slots)
        rows = [places, len(slots) + np.arange(len(guests)), np.searchsorted(slots, self.estimated[0][here])]
        classes = [labels.classes[own], labels.classes[labels.replicated[guests]], self.estimated[1][here]]
        targets = one_hot(np.concatenate(classes), len(labels.present))
        return graph, pairs.node_of[: len(slots)], pairs.node_of[np.concatenate(rows)], targets

    def _solve(self, worker: Worker, graph: Graph, nodes: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        spread = fixed_point(graph, nodes, targets, float(self.params["mu"]))
        return spread, *row_probabilities(graph, spread, worker.labels.shares)


def _fit(round: Round) -> Outcome:
    worker = round.crew.worker
    space = paper_space(worker.settings, round.batch)
    layout = replace(round.layout, key=(worker.settings.seed, round.number)) if round.layout.count > 1 else round.layout
    model = Spreader(layout, space.complete([round.state.get("best", {})])[0])
    evaluations: list[Evaluation] = []
    if round.may_search and len(worker.labels.present) > 1:
        starts = [round.state["best"]] if "best" in round.state else []
        best = _solve_8(round, space, model, starts + worker.settings.warm_starts, evaluations)
        for _ in range(MOST_ALTERNATIONS - 1):
            before = best
            model = Spreader(layout, before, _solve_9(round, Spreader(layout, before)))
            best = _solve_8(round, space, model, [before], evaluations)
            if all(abs(float(before[name]) - float(best[name])) <= step for name, step in STEPS.items()):
                break
        model = Spreader(layout, best)
    state = {"best": model.params} if evaluations else round.state
    return Outcome(model, model.params, evaluations, state, batch=int(model.params["h"]))


def _solve_8(round: Round, space: Space, model: Spreader, starts: list[Params], record: list[Evaluation]) -> Params:
    """The setting with the least C1 + C3, while Ŷ is fixed."""

    def evaluate(generation: list[Params]) -> list[float]:
        spreads = _spread_all(round, [replace(model, params=params) for params in generation])
        for params, (c1, c2, _, probability) in zip(generation, spreads, strict=True):
            c3 = entropy_term(probability, int(params["h"]))
            record.append(Evaluation(params, c1 + c3, {"C1": c1, "C2": c2, "C3": c3}))
        return [evaluation.loss for evaluation in record[-len(generation) :]]

    return round.search(space, evaluate, starts, EVALUATIONS, published=True)


def _solve_9(round: Round, model: Spreader) -> tuple[np.ndarray, np.ndarray]:
    """The h selected rows, each with the label nearest to its row of F."""
    _, _, slots, probability = _spread_all(round, [model])[0]
    selected = batch_from_clusters(probability, int(model.params["h"]))
    return slots[selected], probability[selected].argmax(axis=1)


def _spread_all(round: Round, models: list[Spreader]) -> list[tuple[float, float, np.ndarray, np.ndarray]]:
    """Each model's terms over all shards, in one exchange. Sums run in shard order, so ranks cannot change them."""
    count, size = round.layout.count, round.crew.team.size
    units = [(model, shard) for model in models for shard in range(count)]
    ranks = [owner_of(shard, turn, count, size) for turn in range(len(models)) for shard in range(count)]
    results = round.crew.deal(_terms, units, ranks)
    by_model = [list(zip(*results[first : first + count], strict=True)) for first in range(0, len(units), count)]
    return [(sum(c1), sum(c2), np.concatenate(slots), np.concatenate(rows)) for c1, c2, slots, rows in by_model]


def _terms(worker: Worker, unit: tuple[Spreader, int]) -> tuple[float, float, np.ndarray, np.ndarray]:
    return unit[0].terms(worker, unit[1])


def _held_out(round: Round, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    worker, model = round.crew.worker, Spreader(outcome.model.layout, outcome.best)
    own, _, guests = worker.labels.split(model.layout.slots(0))
    return np.concatenate([own, worker.labels.replicated[guests]]), model.held_out(worker)


PAPER = Method(paper_space, _fit, _held_out, "paper")
