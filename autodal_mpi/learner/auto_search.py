"""The search of `--method auto`: candidates are scored on held-out labels, each rank using slices of its own shards."""

import numpy as np

from autodal_mpi.learner.auto_shard import SLICE_ROWS, Part, labelled_view
from autodal_mpi.learner.auto_space import REPRESENTATION, USUAL, architecture_of, departure, most_neighbours
from autodal_mpi.learner.records import Evaluation
from autodal_mpi.learner.shards import Layout, owner_of
from autodal_mpi.learner.worker import Crew, Worker
from autodal_mpi.model.labels import capped
from autodal_mpi.model.losses import brier, label_weights, rescaled
from autodal_mpi.model.neural import network_held_out
from autodal_mpi.model.spreading import held_out
from autodal_mpi.search.pruning import projected, survivors
from autodal_mpi.search.space import Params, Space

MOST_SLICES = 4
SCORED_LABELS = 2048
REBUILD_COST = 25.0  # in wrong labels
BIAS, SELECTION_BIAS = 0.003, 0.05


class Objective:
    """Call it with a generation. Each candidate meets one slice, and only those not clearly losing meet the others."""

    def __init__(self, crew: Crew, layout: Layout, space: Space, current: Params | None = None) -> None:
        self._current = current if layout.size(0) > SLICE_ROWS else None
        self._crew, self._layout, self._space = crew, layout, space
        self._usual = space.complete([USUAL])[0]
        self._slices = slices_of(layout, space)
        self._incumbent = np.full(len(self._slices), np.inf)
        self.evaluations: list[Evaluation] = []

    def __call__(self, generation: list[Params]) -> list[float]:
        count = len(self._slices)
        firsts = [(len(self.evaluations) + index) % count for index in range(len(generation))]
        # With no incumbent nobody can be dropped, so all slices go in one exchange.
        begun = 1 if np.isfinite(self._incumbent).all() else count
        units = [
            (params, (first + step) % count)
            for params, first in zip(generation, firsts, strict=True)
            for step in range(begun)
        ]
        losses = np.reshape(self._score(units), (-1, begun)).tolist()
        priors = [self._prior(params) for params in generation]
        incumbents = [np.roll(self._incumbent, -first) for first in firsts]
        going = [i for i, each in enumerate(losses) if survivors(np.array([each]) + priors[i], incumbents[i])[0]]
        rest = [(i, (firsts[i] + step) % count) for i in going for step in range(begun, count)]
        for (i, _), loss in zip(rest, self._score([(generation[i], part) for i, part in rest]), strict=True):
            losses[i].append(loss)
        for params, each, prior, first, incumbent in zip(generation, losses, priors, firsts, incumbents, strict=True):
            total = float(projected(np.array([each]) + prior, incumbent)[0])
            if len(each) == count and total < self._incumbent.mean():
                self._incumbent = np.roll(np.array(each) + prior, first)
            self.evaluations.append(
                Evaluation(params, total, {"brier": total - prior, "prior": prior, "slices": len(each)})
            )
        return [evaluation.loss for evaluation in self.evaluations[-len(generation) :]]

    def _prior(self, params: Params) -> float:
        worker = self._crew.worker
        # Some of a rival's advantage on held-out labels is bias, which more of them do not wash out.
        wrong_label = 1 / len(scored_labels(worker)) + BIAS
        # A new representation means a new neighbour search on every shard, so it has to be clearly better.
        rebuilt = self._current and any(params[name] != self._current[name] for name in REPRESENTATION)
        # Chosen labels lie on the present model's borders, where even a poor representation does better than it.
        switches = sum(params[name] != self._usual[name] for name in REPRESENTATION)
        selection = SELECTION_BIAS * worker.labels.chosen_share * switches
        return (departure(self._space, params) + REBUILD_COST * bool(rebuilt)) * wrong_label + selection

    def _score(self, units: list[tuple[Params, int]]) -> list[float]:
        shards, size = self._layout.count, self._crew.team.size
        ranks = [owner_of(shard, index // len(self._slices), shards, size) for index, (_, shard) in enumerate(units)]
        return (
            self._crew.deal(_loss, [(params, self._slices[shard]) for params, shard in units], ranks) if units else []
        )


def slices_of(layout: Layout, space: Space) -> list[Part]:
    spans = [layout.spans(shard)[0] for shard in range(min(layout.count, MOST_SLICES))]
    return [Part(start, min(stop, start + SLICE_ROWS), most_neighbours(space), whole=False) for start, stop in spans]


def scored_labels(worker: Worker) -> np.ndarray:
    """Positions among the replicated labels of those that tuning holds out, and that the kernel members learn from."""
    labels = worker.labels
    return worker.memo("scored", lambda: capped(labels.classes[labels.replicated], SCORED_LABELS, worker.settings.seed))


def spreading_held_out(worker: Worker, params: Params, part: Part, only: np.ndarray) -> np.ndarray:
    labelled = part.graph(worker, params, only)
    rng = np.random.default_rng([worker.settings.seed, len(only)])
    targets = worker.labels.targets(labelled.positions)
    return held_out(labelled.graph, labelled.nodes, targets, float(params["mu"]), float(params["gamma"]), rng)


def _loss(worker: Worker, unit: tuple[Params, Part]) -> float:
    params, scored = unit[0], scored_labels(worker)
    targets = worker.labels.targets(worker.labels.replicated[scored])
    weights = label_weights(targets, worker.balanced)
    scores = rescaled(spreading_held_out(worker, *unit, scored), targets, weights)
    if "depth" in params:
        points = labelled_view(worker, params).points()[scored]
        scores = (scores + network_held_out(points, targets, *architecture_of(params), worker.settings.seed)) / 2
    return brier(scores, targets, weights)
