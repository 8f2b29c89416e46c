"""Scoring a simulation against its hidden labels. Nothing that is read here goes back to the learner."""

from typing import cast

import numpy as np

from autodal_mpi.learner.learner import Learner
from autodal_mpi.learner.worker import Worker
from autodal_mpi.parallel.team import Team
from autodal_mpi.storage.pool import Pool


def confusion(learner: Learner, pool: Pool) -> np.ndarray:
    """Counts of unlabelled rows, by position in the pool's label names and by predicted class."""
    worker = learner.crew.worker
    counts = np.zeros((len(pool.label_names), learner.class_count), np.int64)
    if len(worker.labels.present):
        counts[:, worker.labels.present] = sum(learner.crew.team.everywhere(_count_own_shards))
    return counts


def _count_own_shards(team: Team) -> np.ndarray:
    worker: Worker = team.state["worker"]
    pool = cast(Pool, worker.pool)  # the learner's own view of it has no labels
    sharding, classes = worker.model.sharding, len(worker.labels.present)
    counts = np.zeros(len(pool.label_names) * classes, np.int64)
    for shard in sharding.held_by(team.rank, team.size):
        truth = sharding.read(shard, pool.label_codes)
        truth[worker.labels.split(sharding.slots(shard))[1]] = -1
        counts += np.bincount((truth * classes + worker.scores(shard).decided)[truth >= 0], minlength=len(counts))
    return counts.reshape(-1, classes)


def squared_error(learner: Learner) -> float:
    """The sum over the unlabelled rows, added up in shard order. It is NaN while there is no label."""
    return sum(learner.crew.on_shards("score", _squared_error, range(learner.crew.worker.model.sharding.count)))


def _squared_error(worker: Worker, shard: int) -> float:
    sharding, pool = worker.model.sharding, cast(Pool, worker.pool)
    errors = sharding.read(shard, pool.outcomes) - worker.labels.for_run(worker.scores(shard).decided)
    errors[worker.labels.split(sharding.slots(shard))[1]] = 0
    return float(np.square(errors).sum())
