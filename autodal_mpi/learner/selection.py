"""Choosing a batch: shards send shortlists, and rank 0 picks from them."""

import numpy as np

from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.shards import shards_in_play
from autodal_mpi.learner.worker import Worker
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions
from autodal_mpi.query.remote import LANDMARKS, RemoteRows, pick_remote, remote_rows

QUERY_EMPHASIS = 0.2  # at the full emphasis, nearly every uncertain row would be of the commonest class
# Remote rows are often just odd, so one is asked about each time that the labels grow by this factor.
EXPLORING_GROWTH, FIRST_EXPLORING = 1.5, 12


def select(
    crew: Crew, name: str, round: int, sizes: tuple[int, int], closed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The batch's rows, and their probabilities: rows x classes. No slot in `closed` is among them."""
    worker = crew.worker
    strategy, sharding, labels = worker.plugins.strategy(name), worker.model.sharding, worker.labels
    taken = np.bincount(sharding.shards_of(closed), minlength=sharding.count)
    for shards in (shards_in_play(sharding, round), range(sharding.count)):
        open_rows = {shard: sharding.size(shard) - taken[shard] for shard in shards}
        if sum(open_rows.values()) >= 8 * sizes[1]:
            break
    shards = [shard for shard, rows in open_rows.items() if rows]
    if not shards:
        return np.zeros(0, np.int64), np.zeros((0, len(labels.present)), np.float32)
    given = len(labels) > 0 and labels.chosen_share < 1
    request = Request(
        *sizes, int(sum(open_rows.values())), len(labels), worker.model.smoothness, worker.balanced, given
    )
    shortlists = crew.on_shards("select", _shortlist, shards, name, request, round, closed)
    slots, rows, values, probability, points = map(np.concatenate, zip(*shortlists, strict=True))
    labelled, others = _surroundings(worker, slots) if strategy.needs_points else (points[:0], points[:0])
    rng = np.random.default_rng([worker.settings.seed, round, sharding.count])
    picks = np.asarray(strategy.batch(Candidates(values, probability, points, labelled, others), request, rng))
    rows, probability = rows[picks], probability[picks]
    if strategy.explores and (count := _explorations(worker, len(picks))):
        remote, their_probability = _remote(crew, shards, np.union1d(closed, slots[picks]), count)
        kept = len(picks) - len(remote)
        return np.append(rows[:kept], remote), np.concatenate([probability[:kept], their_probability])
    return rows, probability


def _shortlist(
    worker: Worker, shard: int, name: str, request: Request, round: int, closed: np.ndarray
) -> tuple[np.ndarray, ...]:
    model, scores, strategy = worker.model, worker.scores(shard), worker.plugins.strategy(name)
    slots = model.sharding.slots(shard)
    allowed = np.ones(len(slots), bool)
    allowed[np.searchsorted(slots, closed[model.sharding.shards_of(closed) == shard])] = False
    probability = scores.probability.compress(allowed, axis=1)
    if request.balanced:
        probability *= scores.emphasis[:, None] ** QUERY_EMPHASIS
        probability /= probability.sum(axis=0)
    rng = np.random.default_rng([worker.settings.seed, round, shard])
    chosen, values = strategy.shortlist(ShardPredictions(probability, scores.unreached[allowed]), request, rng)
    places = np.flatnonzero(allowed)[chosen]
    points = model.points(model.encoded(worker, shard), places) if strategy.needs_points else places[:, None][:, :0]
    rows = model.sharding.read(shard, worker.pool.rows_in)[places]
    return slots[places], rows, values, scores.probability[:, places].T, points


def _surroundings(worker: Worker, shortlisted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points of the labels, and of the sample's other rows."""
    model, count = worker.model, len(worker.sample)
    labelled = worker.encoded_labels(model.representation)
    # The sample shows how a small pool hangs together. Of a large one it would say little, at some cost.
    others = np.setdiff1d(np.arange(count * (worker.pool.rows <= 4 * count)), [*shortlisted, *worker.labels.slots])
    return model.points(labelled, np.arange(len(labelled))), model.points(
        worker.encoded_sample(model.representation), others
    )


def _explorations(worker: Worker, batch: int) -> int:
    """How many places of a batch remote rows may take."""
    labels = len(worker.labels)
    if not labels or not len(worker.standardised.columns):
        return 0
    if len(worker.labels.present) == 1:
        return (batch + 1) // 2
    before, after = np.log(np.maximum([labels, labels + batch], FIRST_EXPLORING)) // np.log(EXPLORING_GROWTH)
    return min(max(int(after - before), batch // 32), (batch + 3) // 4)


def _remote(crew: Crew, shards: list[int], closed: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    worker = crew.worker
    offers = crew.on_shards("select", _offer_remote, shards, closed)
    rows, probability, points, spacing = map(np.concatenate, zip(*offers, strict=True))
    labelled = worker.standardised(worker.labels.inputs.dense)
    picks = pick_remote(RemoteRows(np.arange(len(rows)), points, spacing), labelled, _landmarks(worker), count)
    return rows[picks], probability[picks]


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
        worker.scores(shard).probability[:, places].T,
        found.points[open_rows],
        found.spacing[open_rows],
    )


def _landmarks(worker: Worker) -> np.ndarray:
    return worker.standardised(worker.sample.inputs.dense[:LANDMARKS])
