"""Letting remote rows, and groups without a label, take a few places in a batch."""

import numpy as np

from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.worker import Worker
from autodal_mpi.query.cover import AGREEING_LABELS
from autodal_mpi.query.remote import LANDMARKS, RemoteRows, pick_remote, remote_rows

# Remote rows are often just odd, so one is asked about each time that the labels grow by this factor.
EXPLORING_GROWTH, FIRST_EXPLORING = 1.5, 12
SEARCHED_SHARDS = 4  # shards are random, so further ones would show the same groups
GROUP_SHARE = 0.2  # of a batch, at most, goes to groups that have no label


def explore(
    crew: Crew, shards: list[int], closed: np.ndarray, asked: np.ndarray, batch: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that take places in a batch of this size, and their outputs: rows x outputs."""
    worker = crew.worker
    slots = _unlabelled_groups(worker, closed, asked)[: round(GROUP_SHARE * batch)]
    rows = worker.pool.rows_in(0, len(worker.sample))[slots]
    outputs = worker.scores(0).outputs[:, np.searchsorted(worker.model.sharding.slots(0), slots)].T
    if count := min(_remote_places(worker, batch), batch - len(slots)):
        remote, their_outputs = _select_remote(crew, shards, np.union1d(closed, slots), count)
        return np.append(rows, remote), np.concatenate([outputs, their_outputs])
    return rows, outputs


def _remote_places(worker: Worker, batch: int) -> int:
    """How many places of a batch remote rows may take."""
    labels = len(worker.labels)
    # The first few labels have to stand for whole classes.
    if labels < AGREEING_LABELS or not len(worker.standardised.columns):
        return 0
    if not worker.labels.can_fit or (worker.settings.find is not None and worker.labels.sought < 0):
        return (batch + 1) // 2
    before, after = np.log(np.maximum([labels, labels + batch], FIRST_EXPLORING)) // np.log(EXPLORING_GROWTH)
    return min(max(int(after - before), batch // 32), (batch + 3) // 4)


def _select_remote(crew: Crew, shards: list[int], closed: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    worker = crew.worker
    searched = [shard for shard in shards if shard < shards[0] + SEARCHED_SHARDS]
    offers = crew.on_shards("select", _offer_remote, searched, closed)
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


def _unlabelled_groups(worker: Worker, closed: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """A slot of each group in the sample that has no label and none of the rows `asked`, the largest groups first."""
    groups, labelled = worker.sample.inputs.groups, worker.labels.inputs.groups
    if groups is None or labelled is None:
        return np.zeros(0, int)
    covered = np.append(labelled, worker.pool.inputs_at(asked).groups)  # type: ignore[arg-type]
    slots = np.setdiff1d(np.flatnonzero(~np.isin(groups, covered)), closed)
    slots = slots[np.isin(slots, worker.model.sharding.slots(0))]
    _, firsts, sizes = np.unique(groups[slots], return_index=True, return_counts=True)
    return slots[firsts[np.argsort(-sizes, kind="stable")]]
