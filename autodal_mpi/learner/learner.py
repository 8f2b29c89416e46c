"""The learner as rank 0 drives it: fit on the labels, select a batch, and predict."""

import uuid
from collections.abc import Iterator
from typing import Any

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.learner.auto import AUTO
from autodal_mpi.learner.auto_space import USUAL, most_neighbours, representation_of
from autodal_mpi.learner.gathering import stream_predictions
from autodal_mpi.learner.memory import divide_memory, working_bytes
from autodal_mpi.learner.method import Round
from autodal_mpi.learner.paper import PAPER
from autodal_mpi.learner.records import Batch, Fit, Known, Overview
from autodal_mpi.learner.selection import select, shards_in_play
from autodal_mpi.learner.shards import Layout
from autodal_mpi.learner.worker import SAMPLE_ROWS, Crew, Labels, Scores, Worker
from autodal_mpi.model.novelty import Novelty
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.query.catalogue import STRATEGIES
from autodal_mpi.search.catalogue import check_search
from autodal_mpi.settings import Settings
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.pool import Pool
from autodal_mpi.storage.run import Predictions

METHODS = {"auto": AUTO, "paper": PAPER}
METRICS = ("error", "balanced")
MOST_SHARDS = 1 << 16


def check_settings(settings: Settings) -> None:
    for option, names in {"method": [*METHODS], "query": [*STRATEGIES], "metric": [*METRICS]}.items():
        if (name := getattr(settings, option)) is not None and name not in names:
            raise InputError(f"there is no --{option} {name!r}; choose from {', '.join(names)}")
    for option, least in {"seed": 0, "shards": 1, "shard_rows": 1}.items():
        if (number := getattr(settings, option)) is not None and number < least:
            raise InputError(f"--{option.replace('_', '-')} must be at least {least}, not {number}")
    check_search(settings.search)
    METHODS[settings.method].space(settings)


class Learner:
    """Each `fit` is a pure function of its arguments. The other methods answer for the last one."""

    def __init__(
        self,
        team: Team,
        pool: Pool,
        settings: Settings,
        cache: Cache,
        progress: Progress,
        memory: int | None = None,
        sampler: object = None,
    ) -> None:
        self._pool, self._settings, self._sampler = pool, settings, sampler
        self._method = METHODS[settings.method]
        self._layout = layout = Layout.of(pool.rows, settings)
        if layout.count > MOST_SHARDS:
            raise InputError(f"that would make {layout.count:,} shards, and the limit is {MOST_SHARDS:,}")
        self.shard_sizes = [layout.size(shard) for shard in range(layout.count)]
        self.placement = [list(layout.held_by(rank, team.size)) for rank in range(team.size)]
        neighbours = most_neighbours(self._method.space(settings))
        working = working_bytes(max(self.shard_sizes), pool.columns, neighbours, 32, self._method is PAPER)
        self.crew = Crew(team, pool, settings, cache, progress, *divide_memory(team, memory, working))

    def fit(
        self,
        known: Known,
        round: int,
        state: dict[str, Any],
        batch: tuple[int, int],
        *,
        everywhere: bool = True,
        search: bool = True,
    ) -> Fit:
        """Start from the last round's `state`; or, without `search`, repeat the fit that ended in `state`.

        Without `everywhere`, only the shards that the next batch comes from are scored.
        """
        self._known = known
        self.crew.all(Worker.learn, Labels.of(known, self._pool, self._settings.seed))
        self._round = Round(
            self.crew, self._layout, round, state, batch, search, self._sampler, [*state.get("searches", [])]
        )
        self._outcome = outcome = self._method.fit(self._round)
        with self._round.phase("spread"):
            self.crew.all(Worker.adopt, outcome.model, uuid.uuid4().hex)
            shards = range(self._layout.count) if everywhere else shards_in_play(outcome.model.layout, round)
            self._watched = np.empty(min(SAMPLE_ROWS, self.shard_sizes[0]), np.int32)
            for slots, classes in self.crew.on_shards("spread", _watch, shards, len(self._watched)):
                self._watched[slots] = self.run_classes(classes)
        state = outcome.state | {"searches": self._round.searches}
        return Fit(outcome.best, outcome.evaluations, state, self._watched, dict(self._round.seconds))

    def select(self, low: int, high: int, excluded_rows: np.ndarray) -> Batch:
        """From `low` to `high` rows that are neither labelled nor excluded, or all that are left."""
        if self._outcome.batch:
            low = high = min(max(self._outcome.batch, low), high)
        closed = np.union1d(self.crew.worker.labels.slots, self._pool.slots_of(excluded_rows))
        strategy = self._settings.query or self._method.query
        rows, classes, confidence = select(
            self.crew, strategy, self._round.number, (low, high), closed, self._outcome.smoothness
        )
        return Batch(rows.astype(np.int64), self.run_classes(classes), confidence)

    def predictions(self) -> Iterator[Predictions]:
        """For all rows, in input order."""
        return map(self._for_the_run, stream_predictions(self.crew))

    def predict(self, features: np.ndarray) -> Predictions:
        worker = self.crew.worker
        probability, unreached = worker.beliefs(
            len(features), lambda: worker.model.extend(worker, np.ascontiguousarray(features))
        )
        decided = Scores.of(probability, unreached, worker.scores(0).emphasis).classes
        if len(probability) > 1:
            cosine = self._settings.overrides.get("distance") == "cosine"  # only a user knows that length is noise
            novelty = worker.memo("novelty", lambda: Novelty(worker.sample, worker.labels.features, cosine))
            probability = novelty.discount(features, probability.T).T
        return self._for_the_run(Predictions(decided, probability.T, unreached))

    def doubts(self) -> tuple[np.ndarray, np.ndarray]:
        """Per label, held out: the probability of the other classes (or NaN), and the likeliest class (or -1)."""
        labels = self.crew.worker.labels
        doubt, suggested = np.full(len(labels.slots), np.nan, np.float32), np.full(len(labels.slots), -1, np.int32)
        if len(labels.present) > 1:
            positions, probability = self._method.held_out(self._round, self._outcome)
            doubt[positions] = 1 - probability[np.arange(len(positions)), labels.classes[positions]]
            suggested[positions] = self.run_classes(probability.argmax(axis=1))
        return doubt, suggested

    def overview(self) -> Overview:
        worker, known = self.crew.worker, self._known
        labelled = worker.labels.replicated[:SAMPLE_ROWS]
        others = np.setdiff1d(np.arange(len(self._watched)), worker.labels.slots)
        features = np.concatenate([worker.sample[others], known.features[labelled]])
        encoder = worker.encoder(representation_of(USUAL | self._outcome.best))
        positions = encoder.view_of(features, codes=False).points(2)
        rows = np.concatenate([self._pool.rows_in(0, len(self._watched))[others], known.rows[labelled]])
        classes = np.concatenate([self._watched[others], known.classes[labelled]])
        return Overview(rows, np.pad(positions, [(0, 0), (0, 2 - positions.shape[1])]), classes)

    @property
    def class_count(self) -> int:
        return self._known.class_count

    def run_classes(self, classes: np.ndarray) -> np.ndarray:
        """From the workers' numbers, which skip classes that have no label, to the run's."""
        return np.append(self.crew.worker.labels.present, -1).astype(np.int32)[classes]

    def _for_the_run(self, block: Predictions) -> Predictions:
        present, probability = self.crew.worker.labels.present, block.probability
        if len(present) < self.class_count:
            probability = np.full(
                (len(probability), self.class_count), 0 if len(present) else 1 / self.class_count, np.float32
            )
            probability[:, present] = block.probability
        return Predictions(self.run_classes(block.classes), probability, block.unreached)


def _watch(worker: Worker, shard: int, watched: int) -> tuple[np.ndarray, np.ndarray]:
    """Score a shard, and return its part of the sample whose predictions are followed from round to round."""
    slots = worker.model.layout.slots(shard)
    count = np.searchsorted(slots, watched)
    return slots[:count].copy(), worker.scores(shard).classes[:count]
