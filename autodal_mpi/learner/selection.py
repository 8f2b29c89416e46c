"""Choosing a batch: shards send shortlists, and rank 0 picks from them."""

import math

import numpy as np

from autodal_mpi.learner.shards import Layout
from autodal_mpi.learner.worker import Crew, Worker
from autodal_mpi.query.catalogue import STRATEGIES
from autodal_mpi.query.protocol import Beliefs, Candidates, Request

ROWS_IN_PLAY = 1 << 19
QUERY_EMPHASIS = 0.2  # at the full emphasis, nearly every uncertain row would be of the commonest class


def shards_in_play(layout: Layout, round: int) -> list[int]:
    """Enough shards to pick a batch from: the first, and others in turn. Shards are random, so few stand for all."""
    count = (
        min(math.ceil(ROWS_IN_PLAY * layout.count / layout.rows), layout.count) if layout.key is None else layout.count
    )
    return [0, *sorted(1 + (round * (count - 1) + step) % (layout.count - 1) for step in range(count - 1))]


def select(
    crew: Crew, strategy: str, round: int, sizes: tuple[int, int], closed: np.ndarray, smoothness: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The batch's rows, their classes and their confidence. No slot in `closed` is among them."""
    worker = crew.worker
    layout, labels = worker.model.layout, worker.labels
    taken = np.bincount(layout.shards_of(closed), minlength=layout.count)
    for shards in (shards_in_play(layout, round), range(layout.count)):
        open_rows = {shard: layout.size(shard) - taken[shard] for shard in shards}
        if sum(open_rows.values()) >= 8 * sizes[1]:
            break
    shards = [shard for shard, rows in open_rows.items() if rows]
    if not shards:
        return np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
    given = len(labels.slots) > 0 and labels.chosen_share < 1
    request = Request(*sizes, int(sum(open_rows.values())), len(labels.slots), smoothness, worker.balanced, given)
    shortlists = crew.on_shards("select", _shortlist, shards, strategy, request, round, closed)
    slots, rows, values, probability, classes, points = map(np.concatenate, zip(*shortlists, strict=True))
    labelled = others = points[:0]
    if STRATEGIES[strategy].needs_points:
        labelled = worker.model.embed(worker, labels.features)
        # The sample shows how a small pool hangs together. Of a large one it would say little, at some cost.
        sample = worker.sample[: len(worker.sample) * (layout.rows <= 4 * len(worker.sample))]
        others = worker.model.embed(worker, sample[~np.isin(np.arange(len(sample)), [*slots, *labels.slots])])
    rng = np.random.default_rng([worker.settings.seed, round, layout.count])
    picks = STRATEGIES[strategy].batch(Candidates(values, probability, points, labelled, others), request, rng)
    confidence = probability[picks, classes[picks]] if len(labels.present) else np.zeros(len(picks), np.float32)
    return rows[picks], classes[picks], confidence


def _shortlist(
    worker: Worker, shard: int, strategy: str, request: Request, round: int, closed: np.ndarray
) -> tuple[np.ndarray, ...]:
    layout, scores = worker.model.layout, worker.scores(shard)
    slots = layout.slots(shard)
    allowed = np.ones(len(slots), bool)
    allowed[np.searchsorted(slots, closed[layout.shards_of(closed) == shard])] = False
    probability = scores.probability.compress(allowed, axis=1)
    if request.balanced:
        probability *= scores.emphasis[:, None] ** QUERY_EMPHASIS
        probability /= probability.sum(axis=0)
    rng = np.random.default_rng([worker.settings.seed, round, shard])
    chosen, values = STRATEGIES[strategy].shortlist(Beliefs(probability, scores.unreached[allowed]), request, rng)
    places = np.flatnonzero(allowed)[chosen]
    points = worker.model.points(worker, shard, places) if STRATEGIES[strategy].needs_points else places[:, None][:, :0]
    rows = layout.read(shard, worker.pool.rows_in)[places]
    return slots[places], rows, values, scores.probability[:, places].T, scores.classes[places], points
