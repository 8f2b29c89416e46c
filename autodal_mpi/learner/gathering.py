"""All predictions in input order, a range of rows at a time, so that rank 0 never holds them all."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.fitted import Finishing

RANGE_VALUES = 1 << 20
OTHER_VALUES = 8  # of a row, besides its probabilities

Piece = dict[str, np.ndarray]  # the rows of one shard that fall in one range: "row", and their predictions' columns


def stream_predictions(crew: Crew, finishing: Finishing) -> Iterator[Any]:
    worker = crew.worker
    rows, shards = worker.pool.rows, range(worker.model.sharding.count)
    step = RANGE_VALUES // (finishing.class_count + OTHER_VALUES)
    crew.on_shards("predict", _cut, shards, step, finishing)
    for first in range(0, rows, step):
        pieces = crew.on_shards("predict", _piece, shards, first, step)
        places = np.empty(min(step, rows - first), np.int64)
        places[np.concatenate([piece.pop("row") for piece in pieces]) - first] = np.arange(len(places))
        yield finishing.finisher.record(
            **{name: np.concatenate([each[name] for each in pieces]).take(places, axis=0) for name in pieces[0]}
        )


def _cut(worker: Worker, shard: int, step: int, finishing: Finishing) -> None:
    """Cut a shard for all ranges at once, so that one that is not in memory is loaded only once."""
    worker.finishing = finishing
    whole = _whole(worker, shard)
    for first in range(0, worker.pool.rows, step):
        _piece(worker, shard, first, step, whole)


def _piece(worker: Worker, shard: int, first: int, step: int, whole: Piece | None = None) -> Piece:
    def cut() -> Piece:
        source = whole or _whole(worker, shard)
        span = slice(*np.searchsorted(source["row"], [first, first + step]))
        return {name: column[span] for name, column in source.items()}

    return dict(worker.store.get(f"piece {shard} {first}", (worker.fit_name, step), cut))


def _whole(worker: Worker, shard: int) -> Piece:
    sharding, scores = worker.model.sharding, worker.scores(shard)
    block = worker.finishing(worker.model.encoded(worker, shard), scores.outputs, scores.unreached)
    own, places, _ = worker.labels.split(sharding.slots(shard))
    worker.labels.write_into(block, places, own)
    rows = sharding.read(shard, worker.pool.rows_in)
    order = np.argsort(rows)
    return {name: column[order] for name, column in (vars(block) | {"row": rows}).items() if column is not None}
