"""All predictions in input order, a range of rows at a time, so that rank 0 never holds them all."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autodal_mpi.learner.worker import Crew, Worker
from autodal_mpi.storage.run import Predictions

RANGE_VALUES = 1 << 21


@dataclass(frozen=True)
class Piece:
    """The rows of one shard that fall in one range."""

    rows: np.ndarray
    classes: np.ndarray
    probability: np.ndarray  # rows x classes
    unreached: np.ndarray


def stream_predictions(crew: Crew) -> Iterator[Predictions]:
    """Classes are numbered as in the workers' labels."""
    worker = crew.worker
    rows, classes, shards = worker.pool.rows, len(worker.labels.present), range(worker.model.layout.count)
    step = RANGE_VALUES // (classes + 3)
    if rows > step:
        crew.on_shards("predict", _cut_all, shards, step)
    for first in range(0, rows, step):
        count = min(step, rows - first)
        block = Predictions(np.empty(count, np.int32), np.empty((count, classes), np.float32), np.empty(count, bool))
        for piece in crew.on_shards("predict", _piece, shards, first, step):
            for name, column in vars(block).items():
                column[piece.rows - first] = getattr(piece, name)
        yield block


def _cut_all(worker: Worker, shard: int, step: int) -> None:
    """Cut a shard for all ranges at once, so that one that is not in memory is loaded only once."""
    whole = _whole(worker, shard)
    for first in range(0, worker.pool.rows, step):
        _piece(worker, shard, first, step, whole)


def _piece(worker: Worker, shard: int, first: int, step: int, whole: Piece | None = None) -> Piece:
    def cut() -> Piece:
        source = whole or _whole(worker, shard)
        span = slice(*np.searchsorted(source.rows, [first, first + step]))
        return Piece(*(column[span] for column in vars(source).values()))

    return worker.store.get(f"piece {shard} {first}", worker.fit_name, Piece, cut)


def _whole(worker: Worker, shard: int) -> Piece:
    layout, labels, scores = worker.model.layout, worker.labels, worker.scores(shard)
    classes, probability, unreached = scores.classes.copy(), scores.probability.T.copy(), scores.unreached.copy()
    own, places, _ = labels.split(layout.slots(shard))
    classes[places], probability[places], unreached[places] = labels.classes[own], labels.targets(own), False
    rows = layout.read(shard, worker.pool.rows_in)
    order = np.argsort(rows)
    return Piece(rows[order], classes[order], probability[order], unreached[order])
