"""What a rank computes for the blend under `--method auto`: held-out scores, and fitted members."""

from typing import Any

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.learner.auto_graphs import Slots
from autodal_mpi.learner.auto_space import representation_of
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.labels import capped, stratified_folds
from autodal_mpi.model.losses import label_weights
from autodal_mpi.model.members.protocol import DERIVED, FOLDS, INDICATOR, NUMBER, SCORED_LABELS, Scorer, TrainingSet
from autodal_mpi.model.spreading import held_out
from autodal_mpi.search.space import Params

UNLABELLED_ROWS = 1536  # that members see; more would only slow them


def scored_labels(worker: Worker, most: int = SCORED_LABELS) -> np.ndarray:
    """Positions among the replicated labels of those that tuning holds out. A larger choice holds a smaller one."""
    labels = worker.labels
    return worker.memo(("scored", most), lambda: capped(labels.classes[labels.replicated], most, worker.settings.seed))


def training_set(worker: Worker, params: Params, most: int) -> TrainingSet:
    representation = representation_of(params)

    def build() -> TrainingSet:
        labels, seed, kept = worker.labels, worker.settings.seed, scored_labels(worker, most)
        classes, sample = labels.classes[labels.replicated[kept]], worker.encoded_sample(representation)
        unlabelled = sample[np.arange(min(len(sample), UNLABELLED_ROWS))]
        rng = np.random.default_rng([seed, len(classes)])
        return TrainingSet(
            worker.encoded_labels(representation)[kept],
            classes,
            len(labels.present),
            label_weights(classes, worker.balanced),
            stratified_folds(classes, FOLDS, rng) if labels.folds is None else labels.folds[kept],
            unlabelled,
            _column_types(unlabelled, worker.encoder(representation).extractor.derived_columns),
            seed,
            labels.scaled(labels.replicated[kept]),
            labels.sought,
        )

    most = min(most, len(worker.labels.replicated))
    return worker.memo(("training", representation, most), build)


def spreading_held_out(worker: Worker, params: Params, slots: Slots, only: np.ndarray) -> np.ndarray:
    labelled = slots.graph(worker, params, only)
    rng = np.random.default_rng([worker.settings.seed, len(only)])
    targets = worker.labels.targets(labelled.positions)
    folds = None if worker.labels.folds is None else worker.labels.folds[only]
    return held_out(labelled.graph, labelled.nodes, targets, float(params["mu"]), float(params["gamma"]), rng, folds)


def tune_member(worker: Worker, name: str, params: Params) -> tuple[dict[str, Any], np.ndarray] | None:
    """What a member chooses for itself, and its scores for the scored labels; None if it does not suit the pool."""
    member = worker.members[name]

    def tune() -> tuple[dict[str, Any], np.ndarray] | None:
        training = training_set(worker, params, max(member.most_labels, SCORED_LABELS))
        if not member.trials(training):
            return None
        choice, scores = (member.tune if worker.labels.folds is None else member.tune_by_folds)(training, params)
        among = scored_labels(worker, len(training))
        return dict(choice), scores[np.searchsorted(among, scored_labels(worker))].astype(np.float32)

    own = tuple(params[variable.name] for variable in member.space)
    return worker.memo(("tuned", name, representation_of(params), own), tune)


def fit_member(worker: Worker, name: str, params: Params, tuned: dict[str, dict[str, Any]]) -> Scorer:
    member = worker.members[name]
    return member.fit(training_set(worker, params, member.most_labels), params | tuned[name])


def _column_types(sample: EncodedRows, derived: int) -> np.ndarray:
    columns = sample.columns
    between = ((columns.min(axis=0) < columns) & (columns < columns.max(axis=0))).any(axis=0)
    return np.where(np.arange(len(between)) < derived, DERIVED, np.where(between, NUMBER, INDICATOR))
