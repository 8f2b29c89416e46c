"""Choosing a batch: shards send shortlists, and rank 0 picks from them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.exploring import explore
from autodal_mpi.learner.shards import shards_in_play
from autodal_mpi.learner.worker import Worker
from autodal_mpi.model.failures import Failures
from autodal_mpi.parallel.threads import working_alone
from autodal_mpi.query.protocol import Candidates, Request

RISKY = 0.3  # a row that is likelier than this to fail is asked about only when too few others are left


@dataclass(frozen=True)
class Asking:
    """One choice of a batch, as every rank knows it."""

    strategy: str
    round: int
    closed: np.ndarray  # slots that may not be asked about
    failures: Failures | None


def select(crew: Crew, asking: Asking, sizes: tuple[int, int], running: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The batch's rows, and their outputs: rows x outputs. The answers of the rows `running` are still to come."""
    worker = crew.worker
    strategy, sharding, labels = worker.plugins.strategy(asking.strategy), worker.model.sharding, worker.labels
    taken = np.bincount(sharding.shards_of(asking.closed), minlength=sharding.count)
    for shards in (shards_in_play(sharding, asking.round), range(sharding.count)):
        open_rows = {shard: sharding.size(shard) - taken[shard] for shard in shards}
        if sum(open_rows.values()) >= 8 * sizes[1]:
            break
    shards = [shard for shard, rows in open_rows.items() if rows]
    if not shards:
        return np.zeros(0, np.int64), np.zeros((0, len(labels.shares)), np.float32)
    given, count = len(labels) > 0 and labels.chosen_share < 1, int(sum(open_rows.values()))
    request = Request(
        *sizes, count, len(labels), worker.model.smoothness, worker.balanced, given, worker.task.goal(worker)
    )
    shortlists = crew.on_shards("select", _shortlist, shards, asking, request)
    slots, rows, values, outputs, points = map(np.concatenate, zip(*shortlists, strict=True))
    labelled, others = _surroundings(worker, slots, running) if strategy.needs_points else (points[:0], points[:0])
    covariances = partial(_covariances, worker, rows, outputs, running) if worker.model.posterior else None
    candidates = Candidates(
        values, outputs[:, : len(labels.present) * (not len(labels.values))], points, labelled, others, covariances
    )
    rng = np.random.default_rng([worker.settings.seed, asking.round, sharding.count])
    with working_alone():
        picks = np.asarray(strategy.batch(candidates, request, rng))
    rows, outputs = rows[picks], outputs[picks]
    if not strategy.explores:
        return rows, outputs
    closed = np.union1d(asking.closed, slots[picks])
    unlike, their_outputs = explore(crew, shards, closed, np.append(rows, running), len(picks))
    # They go anywhere among the picks, as a campaign that refills its workers may use only the first few.
    kept = len(picks) - len(unlike)
    places = np.sort(rng.integers(kept + 1, size=len(unlike)))
    return np.insert(rows[:kept], places, unlike), np.insert(outputs[:kept], places, their_outputs, axis=0)


def _shortlist(worker: Worker, shard: int, asking: Asking, request: Request) -> tuple[np.ndarray, ...]:
    model, scores, strategy = worker.model, worker.scores(shard), worker.plugins.strategy(asking.strategy)
    slots, closed = model.sharding.slots(shard), asking.closed
    allowed = np.ones(len(slots), bool)
    allowed[np.searchsorted(slots, closed[model.sharding.shards_of(closed) == shard])] = False
    if asking.failures:
        chances, count = asking.failures.chances(model.encoded(worker, shard)), np.count_nonzero(allowed)
        enough = min(2 * request.high * count // request.rows + 1, count)
        allowed &= chances <= max(RISKY, np.partition(chances[allowed], enough - 1)[enough - 1])
        request = replace(request, rows=max(int(request.rows * np.count_nonzero(allowed) // count), 1))
    rng = np.random.default_rng([worker.settings.seed, asking.round, shard])
    chosen, values = strategy.shortlist(worker.task.for_strategy(worker, scores, allowed), request, rng)
    places = np.flatnonzero(allowed)[chosen]
    points = model.points(model.encoded(worker, shard), places) if strategy.needs_points else places[:, None][:, :0]
    rows = model.sharding.read(shard, worker.pool.rows_in)[places]
    return slots[places], rows, values, scores.outputs[:, places].T, points


def _surroundings(worker: Worker, shortlisted: np.ndarray, running: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points of the labels and the running rows, and of the sample's other rows."""
    model, count = worker.model, len(worker.sample)
    asked = worker.encoded_labels(model.representation), worker.encoded_rows(running)
    # The sample shows how a small pool hangs together. Of a large one it would say little, at some cost.
    others = np.setdiff1d(np.arange(count * (worker.pool.rows <= 4 * count)), [*shortlisted, *worker.labels.slots])
    labelled = np.concatenate([model.points(rows, np.arange(len(rows))) for rows in asked])
    return labelled, model.points(worker.encoded_sample(model.representation), others)


def _covariances(
    worker: Worker, rows: np.ndarray, outputs: np.ndarray, running: np.ndarray, some: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    assert worker.model.posterior
    values = np.append(outputs[some, 0], np.zeros(len(running)))
    return worker.model.posterior.covariances(worker.encoded_rows(np.append(rows[some], running)), values)
