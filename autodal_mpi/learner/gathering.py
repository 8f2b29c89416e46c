"""All predictions in input order, a range of rows at a time, so that rank 0 never holds them all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.unseen import UnseenClasses
from autodal_mpi.storage.records import stored
from autodal_mpi.storage.run import Predictions

RANGE_VALUES = 1 << 21


@stored("piece")
@dataclass(frozen=True)
class Piece:
    """The rows of one shard that fall in one range."""

    rows: np.ndarray
    classes: np.ndarray
    probability: np.ndarray  # rows x classes
    unreached: np.ndarray


def stream_predictions(crew: Crew, unseen: UnseenClasses | None, class_count: int) -> Iterator[Predictions]:
    """With a column for each of the run's classes, of which some may have no label."""
    worker, labels = crew.worker, crew.worker.labels
    rows, shards = worker.pool.rows, range(worker.model.sharding.count)
    step = RANGE_VALUES // (class_count + 3)
    if rows > step:
        crew.on_shards("predict", _cut_all, shards, step, unseen)
    for first in range(0, rows, step):
        count = min(step, rows - first)
        classes, unreached = np.empty(count, np.int32), np.empty(count, bool)
        probability = np.full((count, class_count), 0 if len(labels) else 1 / max(class_count, 1), np.float32)
        for piece in crew.on_shards("predict", _piece, shards, first, step, unseen):
            at = piece.rows - first
            classes[at], unreached[at] = labels.run_classes(piece.classes), piece.unreached
            probability[np.ix_(at, labels.present) if len(labels.present) < class_count else at] = piece.probability
        yield Predictions(classes, probability, unreached)


def _cut_all(worker: Worker, shard: int, step: int, unseen: UnseenClasses | None) -> None:
    """Cut a shard for all ranges at once, so that one that is not in memory is loaded only once."""
    whole = _whole(worker, shard, unseen)
    for first in range(0, worker.pool.rows, step):
        _piece(worker, shard, first, step, unseen, whole)


def _piece(
    worker: Worker, shard: int, first: int, step: int, unseen: UnseenClasses | None, whole: Piece | None = None
) -> Piece:
    def cut() -> Piece:
        source = whole or _whole(worker, shard, unseen)
        span = slice(*np.searchsorted(source.rows, [first, first + step]))
        return Piece(*(column[span] for column in vars(source).values()))

    return worker.store.get(f"piece {shard} {first}", worker.fit_name, cut)


def _whole(worker: Worker, shard: int, unseen: UnseenClasses | None) -> Piece:
    sharding, labels, scores = worker.model.sharding, worker.labels, worker.scores(shard)
    classes, probability, unreached = scores.classes.copy(), scores.probability.T.copy(), scores.unreached.copy()
    if unseen:
        unseen.discount(worker.model.encoded(worker, shard), probability.T)
    own, places, _ = labels.split(sharding.slots(shard))
    classes[places], probability[places], unreached[places] = labels.classes[own], labels.targets(own), False
    rows = sharding.read(shard, worker.pool.rows_in)
    order = np.argsort(rows)
    return Piece(rows[order], classes[order], probability[order], unreached[order])
