"""Letting remote groups of rows take a few places in a batch."""

import numpy as np

from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.worker import Worker
from autodal_mpi.query.remote import LANDMARKS, RemoteRows, pick_remote, remote_rows

# Remote rows are often just odd, so one is asked about each time that the labels grow by this factor.
EXPLORING_GROWTH, FIRST_EXPLORING = 1.5, 12


def remote_places(worker: Worker, batch: int) -> int:
    """How many places of a batch remote rows may take."""
    labels = len(worker.labels)
    if not labels or not len(worker.standardised.columns):
        return 0
    if not worker.labels.can_fit or (worker.settings.find is not None and worker.labels.sought < 0):
        return (batch + 1) // 2
    before, after = np.log(np.maximum([labels, labels + batch], FIRST_EXPLORING)) // np.log(EXPLORING_GROWTH)
    return min(max(int(after - before), batch // 32), (batch + 3) // 4)


def select_remote(crew: Crew, shards: list[int], closed: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    worker = crew.worker
    offers = crew.on_shards("select", _offer_remote, shards, closed)
    rows, outputs, points, spacing = map(np.concatenate, zip(*offers, strict=True))
    labelled = worker.standardised(worker.labels.inputs.dense)
    picks = pick_remote(RemoteRows(np.arange(len(rows)), points, spacing), labelled, _landmarks(worker), count)
    return rows[picks], outputs[picks]


def _offer_remote(worker: Worker, shard: int, closed: np.ndarray) -> tuple[np.ndarray, ...]:
    sharding = worker.model.sharding
    slots, rows = sharding.slots(shard), sharding.read(shard, worker.pool.rows_in)

    def read(start: int, stop: int) -> np.ndarray:
        in_a_run = slots[stop - 1] - slots[start] == stop - 1 - start
        pool = worker.pool
        inputs = pool.inputs(slots[start], slots[stop - 1] + 1) if in_a_run else pool.inputs_at(rows[start:stop])
        return worker.standardised(inputs.dense)

    found = worker.store.get(
        f"remote {shard}",
        (sharding, worker.ignores_length),
        lambda: remote_rows(read, len(slots), _landmarks(worker)),
        lasting=True,
    )
    open_rows = ~np.isin(slots[found.places], closed)
    places = found.places[open_rows]
    return (
        rows[places],
        worker.scores(shard).outputs[:, places].T,
        found.points[open_rows],
        found.spacing[open_rows],
    )


def _landmarks(worker: Worker) -> np.ndarray:
    return worker.standardised(worker.sample.inputs.dense[:LANDMARKS])
