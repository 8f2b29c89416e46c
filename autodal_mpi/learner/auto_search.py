"""The search of `--method auto`: candidates are scored on held-out labels, each rank using slices of its own shards."""

import numpy as np

from autodal_mpi.learner.auto_graphs import SLICE_ROWS, Slots
from autodal_mpi.learner.auto_members import scored_labels, spreading_held_out, tune_member
from autodal_mpi.learner.auto_space import AutoSpace, representation_of
from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.records import Evaluation
from autodal_mpi.learner.shards import MANY_CLASSES, Sharding, owner_of
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.losses import brier, label_weights, rescaled
from autodal_mpi.model.members.linear import plane_held_out
from autodal_mpi.search.pruning import projected, survivors
from autodal_mpi.search.space import Params

MOST_SLICES = 4
PLANE_PENALTY = 0.1
# A candidate is not scored if its prior would sink it even with this share of the lowest Brier score so far.
STARTS_HOPE, CHILDS_HOPE = 0.3, 0.7
BIAS = 0.003  # of a rival's advantage on held-out labels, which more of them do not wash out
REBUILD_COST = 25.0  # in wrong labels: another representation means a new neighbour search on every large shard
SELECTION_BIAS = 0.05  # chosen labels lie on the present model's borders, where even a poor rival does better than it


class Objective:
    """Call it with a generation. Each candidate meets one slice, and only those not clearly losing meet the others."""

    def __init__(self, crew: Crew, sharding: Sharding, space: AutoSpace, current: Params | None = None) -> None:
        self._current = current if sharding.size(0) > SLICE_ROWS else None
        # Where other features have taken over, it is their borders that the labels lie on.
        taken_over = current and any(
            current.get(name) != space.usual.get(name) for name in ("features", "scale", "cells")
        )
        self._chooser = current if current and taken_over else space.usual
        self._crew, self._sharding, self._space = crew, sharding, space
        # With many classes, scoring one slice takes seconds.
        self._slices = slices_of(sharding, space)[: 1 if len(crew.worker.labels.present) > MANY_CLASSES else None]
        self._incumbent = np.full(len(self._slices), np.inf)
        self._evaluated, self._least_brier = 0, np.inf

    def __call__(self, generation: list[Params]) -> list[Evaluation]:
        # The first setting is the one to beat.
        head, hope = (0, CHILDS_HOPE) if self._evaluated else (1, STARTS_HOPE)
        return [each for part in (generation[:head], generation[head:]) if part for each in self._race(part, hope)]

    def _race(self, generation: list[Params], hope: float) -> list[Evaluation]:
        count, priors = len(self._slices), [self._prior(params) for params in generation]
        hopeful = [i for i, prior in enumerate(priors) if prior + hope * self._least_brier <= self._incumbent.mean()]
        firsts = {i: (self._evaluated + place) % count for place, i in enumerate(hopeful)}
        self._evaluated += len(hopeful)
        losses: dict[int, list[float]] = {i: [] for i in hopeful}

        def score(candidates: list[int], steps: range) -> None:
            units = [(i, (firsts[i] + step) % count) for i in candidates for step in steps]
            for (i, _), loss in zip(units, self._score([(generation[i], part) for i, part in units]), strict=True):
                losses[i].append(loss + priors[i])

        # With no incumbent nobody can be dropped, so all slices go in one exchange.
        begun = 1 if np.isfinite(self._incumbent).all() else count
        incumbents = {i: np.roll(self._incumbent, -first) for i, first in firsts.items()}
        score(hopeful, range(begun))
        score([i for i in hopeful if survivors(np.array([losses[i]]), incumbents[i])[0]], range(begun, count))
        evaluations, presumed = [], float(self._incumbent.mean())
        for i, (params, prior) in enumerate(zip(generation, priors, strict=True)):
            each = losses.get(i, [])
            total = float(projected(np.array([each]), incumbents[i])[0]) if each else presumed + prior
            if len(each) == count and total < self._incumbent.mean():
                self._incumbent = np.roll(each, firsts[i])
            self._least_brier = min(self._least_brier, total - prior)
            evaluations.append(Evaluation(params, total, {"brier": total - prior, "prior": prior, "slices": len(each)}))
        return evaluations

    def _prior(self, params: Params) -> float:
        worker, space = self._crew.worker, self._space
        wrong_label = 1 / len(scored_labels(worker)) + BIAS
        rebuilt = bool(self._current and space.switches(params, self._current))
        selection = SELECTION_BIAS * worker.labels.chosen_share * space.switches(params, self._chooser)
        return (space.departure(params) + REBUILD_COST * rebuilt) * wrong_label + selection

    def _score(self, units: list[tuple[Params, int]]) -> list[float]:
        shards, size = self._sharding.count, self._crew.team.size
        ranks = [owner_of(shard, index // len(self._slices), shards, size) for index, (_, shard) in enumerate(units)]
        items = [(params, self._slices[shard]) for params, shard in units]
        return self._crew.deal(_loss, items, ranks) if units else []


def slices_of(sharding: Sharding, space: AutoSpace) -> list[Slots]:
    spans = [sharding.spans(shard)[0] for shard in range(min(sharding.count, MOST_SLICES))]
    return [Slots(start, min(stop, start + SLICE_ROWS), space.most_neighbours, whole=False) for start, stop in spans]


def _loss(worker: Worker, unit: tuple[Params, Slots]) -> float:
    """Of spreading, averaged with the members that have hyperparameters in the search.

    Where there are features to choose among, a plane may part the classes although their neighbours are mixed.
    """
    params, scored = unit[0], scored_labels(worker)
    positions = worker.labels.replicated[scored]
    targets, weights = (
        worker.labels.targets(positions),
        label_weights(worker.labels.classes[positions], worker.balanced),
    )
    scores = [rescaled(spreading_held_out(worker, *unit, scored), targets, weights)]
    if worker.sample.geometry:
        plane = plane_held_out(
            worker.encoded_labels(representation_of(params)).points()[scored], targets, PLANE_PENALTY
        )
        options = scores[0], (scores[0] + (plane := rescaled(plane, targets, weights))) / 2, plane
        scores = [min(options, key=lambda each: brier(each, targets, weights))]
    for name, member in worker.members.items():
        if any(variable.size > 1 for variable in member.space) and (tuned := tune_member(worker, name, params)):
            scores.append(tuned[1])
    return brier(np.mean(scores, axis=0), targets, weights)
