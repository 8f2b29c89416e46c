"""Scoring a simulation against its hidden labels. Nothing that is read here goes back to the learner."""

import numpy as np

from autodal_mpi.learner.learner import Learner
from autodal_mpi.learner.worker import Worker
from autodal_mpi.parallel.team import Team


def confusion(learner: Learner) -> np.ndarray:
    """Counts of unlabelled rows, by position in the pool's label names and by predicted class."""
    worker = learner.crew.worker
    counts = np.zeros((len(worker.pool.label_names), learner.class_count), np.int64)
    if len(worker.labels.present):
        counts[:, worker.labels.present] = sum(learner.crew.team.everywhere(_count_own_shards))
    return counts


def _count_own_shards(team: Team) -> np.ndarray:
    worker: Worker = team.state["worker"]
    layout, classes = worker.model.layout, len(worker.labels.present)
    counts = np.zeros(len(worker.pool.label_names) * classes, np.int64)
    for shard in layout.held_by(team.rank, team.size):
        truth = layout.read(shard, worker.pool.label_codes)
        truth[worker.labels.split(layout.slots(shard))[1]] = -1
        counts += np.bincount((truth * classes + worker.scores(shard).classes)[truth >= 0], minlength=len(counts))
    return counts.reshape(-1, classes)
