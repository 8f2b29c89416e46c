"""`--method auto` on rank 0: search when the labels have grown, weigh the members, and fit them."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from autodal_mpi.features.representation import Representation
from autodal_mpi.learner.auto_graphs import Slots
from autodal_mpi.learner.auto_members import fit_member, scored_labels, spreading_held_out, training_set, tune_member
from autodal_mpi.learner.auto_model import BlendedSpreading
from autodal_mpi.learner.auto_search import Objective, slices_of
from autodal_mpi.learner.auto_space import AutoSpace, representation_of
from autodal_mpi.learner.records import LearnerState
from autodal_mpi.learner.round import Round
from autodal_mpi.learner.seeking import with_seeker
from autodal_mpi.learner.shards import MANY_CLASSES
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.blend import SPREADING, blended
from autodal_mpi.model.fitted import Refit
from autodal_mpi.model.members.catalogue import MEMBERS
from autodal_mpi.model.members.process import Posterior
from autodal_mpi.model.members.protocol import SCORED_LABELS, Scorer
from autodal_mpi.search.space import Params
from autodal_mpi.search.warm_start import meta_features, similar_settings

FIRST_EVALUATIONS, LATER_EVALUATIONS = 16, 8
SHAPE_EVALUATIONS = 4  # more for signals and images, whose kinds of features each take a start
SPREADING_PRIOR, DERIVED_SPREADING_PRIOR = 2.0, 5.0  # beside a member's 1: derived features are made for distances
SEARCH_CLASSES = 1.3  # so many times as many classes in one round are a new problem
SEARCH_GROWTH, WEIGHING_GROWTH = 1.4, 1.1  # of the labels, since the last time


class Auto:
    query = "cover"

    def search(self, round: Round, state: LearnerState) -> LearnerState:
        worker, space = round.crew.worker, space_of(round.crew.worker)
        count, classes, first = len(worker.labels), len(worker.labels.present), not state.searched_at
        best = space.usual if first else space.space.complete([state.best, space.usual])[0]
        due = classes > SEARCH_CLASSES * state.classes or _grown(count, state.searched_at, SEARCH_GROWTH)
        if not (round.make_search and worker.labels.can_fit and due):
            return replace(state, best=best)
        starts = [best, space.usual, *worker.settings.warm_starts]
        if first and worker.settings.builtin_starts and worker.sample.inputs.dense.shape[1]:
            starts += similar_settings(meta_features(worker.sample.inputs.dense, worker.pool.rows))
        objective = Objective(round.crew, round.sharding, space, None if first else best)
        evaluations = (FIRST_EVALUATIONS if first else LATER_EVALUATIONS) + SHAPE_EVALUATIONS * bool(
            worker.sample.geometry
        )
        best = round.minimise(space.space, objective, [*starts, *space.starts], evaluations)
        same_rows = not first and not space.switches(best, state.best)
        return replace(state, best=best, searched_at=count, tuned=state.tuned if same_rows else None)

    def representation(self, best: Params) -> Representation:
        return representation_of(best)

    def fit(self, round: Round, state: LearnerState) -> tuple[BlendedSpreading, LearnerState]:
        worker, labels = round.crew.worker, round.crew.worker.labels
        outdated = state.tuned is None or len(labels.present) != state.classes
        if not labels.can_fit:
            state = replace(state, tuned=None, weights={SPREADING: 1.0} | dict.fromkeys(worker.members, 0.0))
        elif outdated or (round.make_search and _grown(len(labels), state.weighed_at, WEIGHING_GROWTH)):
            state = _weighed(round, state)
        tuned = state.tuned or {}
        names = [name for name in tuned if name in worker.members]
        names = [name for name in names if state.weights[name] or worker.members[name].has_posterior]
        scorers = dict(zip(names, round.crew.share(fit_member, names, state.params, tuned), strict=True))
        storable: dict[str, Scorer] = {
            name: Refit(training_set(worker, state.best, worker.members[name].most_labels), state.best | tuned[name])
            for name in names
            if name not in MEMBERS.built_in
        }
        posterior = next((scorers[name] for name in names if worker.members[name].has_posterior), None)
        blend = worker.task.blend(scorers, state.weights, labels.shares, state.sharpness)
        return BlendedSpreading(
            round.sharding,
            state.best,
            space_of(worker).most_neighbours,
            with_seeker(worker, state.best, blend),
            storable,
            cast(Posterior | None, posterior),
        ), state

    def held_out(self, round: Round, state: LearnerState) -> tuple[np.ndarray, np.ndarray]:
        worker = round.crew.worker
        positions = worker.labels.replicated[scored_labels(worker)]
        tuned = _tuned(round, [name for name, weight in state.weights.items() if weight], state.best)
        scores = blended(
            {name: each[1] for name, each in tuned.items()}, state.weights, worker.labels.targets(positions)
        )
        return positions, worker.task.blend.linked(state.sharpness * scores.T).T


def space_of(worker: Worker) -> AutoSpace:
    def build() -> AutoSpace:
        return AutoSpace.of(worker.sample, len(worker.labels.present), worker.members, worker.settings.overrides)

    return worker.memo("space", build)


def _grown(labels: int, before: int, factor: float) -> bool:
    """The more labels there are, the less a few more change, and the more tuning costs."""
    return labels >= before * min(factor + before / 500, 2.5)


def _weighed(round: Round, state: LearnerState) -> LearnerState:
    worker, labels = round.crew.worker, round.crew.worker.labels
    tuned = _tuned(round, [SPREADING, *worker.members], state.best)
    held_out = {name: scores for name, (_, scores) in tuned.items()}
    derived = worker.encoder(representation_of(state.best)).extractor.derived_columns
    priors = {name: member.prior for name, member in worker.members.items()}
    priors[SPREADING] = DERIVED_SPREADING_PRIOR if derived else SPREADING_PRIOR
    weights, sharpness = worker.task.weigh(training_set(worker, state.best, SCORED_LABELS), held_out, priors)
    return replace(
        state,
        classes=len(labels.present),
        weighed_at=len(labels),
        tuned={name: choice for name, (choice, _) in tuned.items()},
        weights=dict.fromkeys([SPREADING, *worker.members], 0.0) | weights,
        sharpness=sharpness,
    )


def _tuned(round: Round, names: list[str], params: Params) -> dict[str, tuple[dict[str, Any], np.ndarray]]:
    """Each one's own choices and held-out scores, but for members that do not suit the pool."""
    worker = round.crew.worker
    known: dict[str, Any] = worker.memo("all tuned", dict)
    missing = [name for name in names if name not in known]
    first_slice = slices_of(round.sharding, space_of(worker))[0]
    known |= zip(missing, round.crew.share(_tune, missing, params, first_slice), strict=True)
    return {name: known[name] for name in names if known[name]}


def _tune(worker: Worker, name: str, params: Params, first_slice: Slots) -> tuple[dict[str, Any], np.ndarray] | None:
    if name in worker.members:
        return tune_member(worker, name, params)
    if len(worker.labels.present) > MANY_CLASSES:  # leaving out each label takes the square of their number
        return {}, spreading_held_out(worker, params, first_slice, scored_labels(worker))
    everyone = np.arange(len(worker.labels.replicated))
    return {}, spreading_held_out(worker, params, first_slice, everyone)[scored_labels(worker)]
