"""`--method auto` on rank 0: search when the labels have grown, weigh the members, and fit them."""

from typing import Any

import numpy as np

from autodal_mpi.learner.auto_search import Objective, scored_labels, slices_of, spreading_held_out
from autodal_mpi.learner.auto_shard import Blend, labelled_view
from autodal_mpi.learner.auto_space import (
    OTHER_STARTS,
    USUAL,
    architecture_of,
    auto_space,
    members_of,
    most_neighbours,
    representation_of,
)
from autodal_mpi.learner.method import Method, Outcome, Round
from autodal_mpi.learner.records import Evaluation
from autodal_mpi.learner.shards import Layout
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.blend import USUAL_SHARPNESS, blend_weights, fit_sharpness, softmax
from autodal_mpi.model.forest import Forest, Tree, forest_folds, grow_trees, tree_count
from autodal_mpi.model.labels import others_mean
from autodal_mpi.model.losses import label_weights
from autodal_mpi.model.members import KINDS, Choice, Lesson, Member
from autodal_mpi.search.space import Params
from autodal_mpi.search.warm_start import meta_features, similar_settings

FIRST_EVALUATIONS, LATER_EVALUATIONS = 16, 8
TREES_AT_ONCE = 4


def _fit(round: Round) -> Outcome:
    worker = round.crew.worker
    space, labels = auto_space(worker.settings), worker.labels
    count, classes = len(labels.slots), len(labels.present)
    state: dict[str, Any] = {
        "best": space.complete([USUAL])[0],
        "weights": {"spreading": 1.0},
        "sharpness": USUAL_SHARPNESS,
    } | round.state
    evaluations: list[Evaluation] = []
    members: dict[str, Member] = {}
    if classes > 1:
        new_classes = classes != state.get("classes")
        if round.may_search and (new_classes or _grown(count, state["searched_at"], 1.4)):
            first = "searched_at" not in state
            objective = Objective(round.crew, round.layout, space, None if first else state["best"])
            starts = [state["best"], USUAL, *worker.settings.warm_starts]
            if first and worker.settings.builtin_starts:
                starts += similar_settings(meta_features(worker.sample, worker.pool.rows))
            starts += [USUAL | other for other in OTHER_STARTS]
            best = round.search(space, objective, starts, FIRST_EVALUATIONS if first else LATER_EVALUATIONS)
            evaluations = objective.evaluations
            state |= {"best": best, "searched_at": count}
        with round.phase("members"):
            forest = _forest(round, state["best"])
            if evaluations or new_classes or (round.may_search and _grown(count, state["weighed_at"], 1.1)):
                weighed, _ = worker.memo("weighed", lambda: _weigh(round, state["best"]))
                state |= weighed | {"weighed_at": count, "classes": classes}
            members = _fit_members(round, state, forest)
    weights = state["weights"]
    model = Blend(round.layout, state["best"], most_neighbours(space), members, weights, state["sharpness"])
    best = state["best"] | {f"weight_{name}": weights.get(name, 0.0) for name in members_of(worker.settings)}
    return Outcome(model, best, evaluations, state, model.smoothness)


def _grown(labels: int, before: int, factor: float) -> bool:
    """The more labels there are, the less a few more change, and the more tuning costs."""
    return labels >= before * min(factor + before / 500, 2.5)


def _held_out(round: Round, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    worker, state = round.crew.worker, outcome.state
    _, scores = worker.memo("weighed", lambda: _weigh(round, state["best"], state))
    return worker.labels.replicated[scored_labels(worker)], softmax(state["sharpness"] * scores.T).T


def _forest(round: Round, params: Params) -> Forest | None:
    return round.crew.worker.memo("forest", lambda: _grow_forest(round, params))


def _grow_forest(round: Round, params: Params) -> Forest | None:
    worker = round.crew.worker
    if not {"forest", "focused"} & {*members_of(worker.settings)}:
        return None
    count = tree_count(len(worker.labels.replicated), worker.balanced)
    groups = [range(first, first + TREES_AT_ONCE) for first in range(0, count, TREES_AT_ONCE)]
    trees = [tree for group in round.crew.share(_grow, groups, params) for tree in group]
    return Forest(trees, worker.labels.targets(worker.labels.replicated).mean(axis=0))


def _weigh(round: Round, params: Params, given: dict[str, Any] | None = None) -> tuple[dict[str, Any], np.ndarray]:
    """The members' settings and weights, unless those are `given`, and the blend's scores for held-out labels."""
    worker, forest = round.crew.worker, _forest(round, params)
    names = [name for name in members_of(worker.settings) if not given or given["weights"][name]]
    order = sorted(names, key=lambda name: name not in KINDS)  # the slow ones go to different ranks
    choices = given["choices"] if given else {}
    tuned = dict(zip(order, round.crew.share(_tune, order, params, forest, round.layout, choices), strict=True))
    targets = worker.labels.targets(worker.labels.replicated[scored_labels(worker)])
    held_out = {name: tuned[name][1] for name in names}
    weights = given["weights"] if given else blend_weights(held_out, targets, label_weights(targets, worker.balanced))
    scores = others_mean(targets) + sum(weights[name] * held_out[name] for name in names if weights[name])
    choices = {name: choice for name, (choice, _) in tuned.items()}
    return {"weights": weights, "choices": choices, "sharpness": fit_sharpness(scores, targets)}, scores


def _fit_members(round: Round, state: dict[str, Any], forest: Forest | None) -> dict[str, Member]:
    names = [name for name in KINDS if state["weights"].get(name)]
    fitted = round.crew.share(_fit_member, [(name, state["choices"][name]) for name in names], state["best"], forest)
    members = dict(zip(names, fitted, strict=True))
    return members | ({"forest": forest} if forest and state["weights"].get("forest") else {})


def _grow(worker: Worker, numbers: range, params: Params) -> list[Tree]:
    classes = worker.labels.classes[worker.labels.replicated]
    return grow_trees(labelled_view(worker, params), classes, numbers, worker.settings.seed)


def _tune(
    worker: Worker, name: str, params: Params, forest: Forest | None, layout: Layout, choices: dict[str, Choice]
) -> tuple[Choice, np.ndarray]:
    if name in KINDS:
        return KINDS[name].tune(_lesson(worker, params, forest), choices.get(name))
    labels, scored = worker.labels, scored_labels(worker)
    if name == "forest" and forest:
        folds = forest_folds(labels.classes[labels.replicated], worker.settings.seed)
        votes = forest.held_out_votes(labelled_view(worker, params), folds)
        return [], (votes - others_mean(labels.targets(labels.replicated)))[scored]
    first_slice = slices_of(layout, auto_space(worker.settings))[0]
    return [], spreading_held_out(worker, params, first_slice, np.arange(len(labels.replicated)))[scored]


def _fit_member(worker: Worker, member: tuple[str, Choice], params: Params, forest: Forest | None) -> Member:
    return KINDS[member[0]].fit(_lesson(worker, params, forest), member[1])


def _lesson(worker: Worker, params: Params, forest: Forest | None) -> Lesson:
    labels, scored, seed = worker.labels, scored_labels(worker), worker.settings.seed
    encoder = worker.encoder(representation_of(params))
    everyone = len(scored) == len(labels.replicated)
    targets = labels.targets(labels.replicated[scored])
    return Lesson(
        labelled_view(worker, params) if everyone else encoder.view_of(labels.features[scored]),
        targets,
        label_weights(targets, worker.balanced),
        seed,
        architecture_of(params),
        forest,
        forest_folds(labels.classes[labels.replicated], seed)[scored],
        encoder.code_deviations,
    )


AUTO = Method(auto_space, _fit, _held_out, "cover")
