"""How the model would do on groups that it has not seen.

Labels are the hardest rows, so holding them out says little. Instead the members are fitted without some groups, and
their predictions for a sample of those groups' rows are scored against the whole model's, which has labels there.
"""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.learner.auto_members import training_set
from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.records import LearnerState
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.losses import softmax
from autodal_mpi.model.members.protocol import FOLDS

POWERS = np.geomspace(0.15, 8, 36)


@dataclass(frozen=True)
class NewGroups:
    accuracy: float
    power: float  # that calibrates the probabilities of their rows


def on_new_groups(crew: Crew, state: LearnerState) -> NewGroups | None:
    """None unless labels of two classes or more lie in at least as many groups as there are folds."""
    worker = crew.worker
    if worker.labels.folds is None or not state.tuned or len(worker.labels.present) < 2:
        return None
    rows = min(len(worker.sample), worker.model.sharding.size(0))
    folds = crew.share(_without_fold, range(FOLDS), state, rows)
    places, totals = np.concatenate([each[0] for each in folds]), np.hstack([each[1] for each in folds])
    decided = worker.scores(0).outputs[:, places].argmax(axis=0)
    costs = [
        -np.log(softmax(power * totals)[decided, np.arange(len(places))] + 1e-4).sum(dtype=float) for power in POWERS
    ]
    return NewGroups(float(np.mean(totals.argmax(axis=0) == decided)), float(POWERS[np.argmin(costs)]))


def _without_fold(worker: Worker, fold: int, state: LearnerState, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sample's rows in the fold's groups, and their scores by the members that were fitted on the other groups."""
    labels, groups = worker.labels, worker.sample.inputs.groups
    assert groups is not None and labels.inputs.groups is not None and state.tuned
    places = np.flatnonzero(np.isin(groups[:rows], labels.inputs.groups[labels.folds == fold]))
    sample = worker.encoded_sample(worker.model.representation)[places]
    names = [name for name in worker.members if state.weights[name]] or [*worker.members.keys() & state.tuned.keys()]
    weights = {name: state.weights[name] + 1e-6 for name in sorted(names)}
    total = np.zeros((len(labels.present), len(places)), np.float32)
    for name, weight in weights.items():
        training = training_set(worker, state.best, worker.members[name].most_labels)
        seen = training[np.flatnonzero(training.folds != fold)]
        scores = worker.members[name].fit(seen, state.best | state.tuned[name]).scores(sample)
        # The members stand in for spreading, whose graph holds the very rows that are to be new.
        total += weight / sum(weights.values()) * (sum(state.weights.values()) * scores + seen.shares[:, None])
    return places, state.sharpness * total
