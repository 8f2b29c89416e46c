"""The learner as rank 0 drives it: fit on the labels, select a batch, and predict."""

from collections.abc import Iterator

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.features.embedding import DIMENSIONS
from autodal_mpi.features.encoding import COLUMNS
from autodal_mpi.features.extraction import NARROW_SPARSE
from autodal_mpi.features.geometry import find_geometry
from autodal_mpi.features.representation import Sample
from autodal_mpi.features.shapes import MOST_FEATURES
from autodal_mpi.learner.auto import Auto
from autodal_mpi.learner.auto_space import AutoSpace, most_neighbours
from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.gathering import stream_predictions
from autodal_mpi.learner.labels import SharedLabels
from autodal_mpi.learner.memory import Workload, divide_memory
from autodal_mpi.learner.paper import Paper, paper_space
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.learner.pools import RowSource
from autodal_mpi.learner.records import Batch, Fit, LabelledRows, LearnerState, Overview
from autodal_mpi.learner.round import Method, Round, fit_round
from autodal_mpi.learner.selection import select
from autodal_mpi.learner.shards import Sharding
from autodal_mpi.model.fitted import FittedModel
from autodal_mpi.model.unseen import UnseenClasses
from autodal_mpi.parallel.memory import available_per_rank
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.search.published import PublishedGaGss
from autodal_mpi.settings import Settings
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.run import Predictions

METHODS: dict[str, Method] = {"auto": Auto(), "paper": Paper()}
METRICS = ("error", "balanced")
SAMPLE_ROWS = 3072
MOST_SHARDS = 1 << 16


def check_settings(settings: Settings, plugins: Plugins) -> None:
    """Refuse what is wrong whatever the data."""
    for option, names in {"method": [*METHODS], "metric": [*METRICS]}.items():
        if (name := getattr(settings, option)) not in names:
            raise InputError(f"there is no --{option} {name!r}; choose from {', '.join(names)}")
    for option, least in {"seed": 0, "shards": 1, "shard_rows": 1}.items():
        if (number := getattr(settings, option)) is not None and number < least:
            raise InputError(f"--{option.replace('_', '-')} must be at least {least}, not {number}")
    if settings.method == "paper" and settings.members:
        raise InputError("--method paper blends no members")
    plugins.strategy(settings.query or METHODS[settings.method].query)
    plugins.search_maker(settings.search)


def check_space(pool: RowSource, settings: Settings, plugins: Plugins) -> tuple[Sample, int]:
    """Refuse a `--set` that does not suit these rows. Returns the pool's sample, and the largest k."""
    inputs = pool.inputs(0, min(SAMPLE_ROWS, pool.rows))
    if settings.method == "paper":
        return Sample(inputs, None), most_neighbours(paper_space(settings))
    sample = Sample(inputs, find_geometry(pool.schema, inputs.dense))
    return sample, AutoSpace.of(sample, 2, plugins.all_members(settings), settings.overrides).most_neighbours


class Learner:
    """Each `fit` is a pure function of its arguments. The other methods answer for the last one."""

    def __init__(
        self,
        team: Team,
        pool: RowSource,
        settings: Settings,
        plugins: Plugins,
        cache: Cache,
        progress: Progress,
        memory: int | None = None,
    ) -> None:
        check_settings(settings, plugins)
        self._pool, self._settings, self._method = pool, settings, METHODS[settings.method]
        is_published = settings.method == "paper" and settings.search == "ga-gss" and plugins.sampler is None
        self._make_search = PublishedGaGss if is_published else plugins.search_maker(settings.search)
        sample, self._neighbours = check_space(pool, settings, plugins)
        self._memory = memory, available_per_rank(team)
        self.crew = Crew(team, pool, settings, plugins, sample, cache, progress)

    def fit(
        self,
        labelled: LabelledRows,
        round: int,
        state: LearnerState,
        batch: tuple[int, int],
        *,
        everywhere: bool = True,
        search: bool = True,
    ) -> Fit:
        """Start from the last round's `state`; or, without `search`, repeat the fit that ended in `state`.

        Without `everywhere`, only the shards that the next batch comes from are scored.
        """
        sharding, room = self.plan(len(np.unique(labelled.classes)), len(labelled.rows))
        make_search = self._make_search if search else None
        self._labelled = labelled
        self._round = Round(self.crew, sharding, round, batch, room, everywhere, make_search, [*state.searches])
        labels = SharedLabels.of(labelled, self._pool, self._settings.seed)
        self._fit = fit_round(self._method, self._round, labels, state)
        return self._fit

    def plan(self, classes: int, labels: int) -> tuple[Sharding, int]:
        """The shards for so many labels, and the bytes of them that a rank may keep. Refuses what cannot fit."""
        worker, sharding = self.crew.worker, Sharding.of(self._pool.rows, self._settings, classes)
        if sharding.count > MOST_SHARDS:
            raise InputError(f"that would make {sharding.count:,} shards, and the limit is {MOST_SHARDS:,}")
        inputs = worker.sample.inputs
        sparse = 0 if inputs.sparse is None else inputs.sparse.shape[1]
        features = max(inputs.dense.shape[1], MOST_FEATURES // 2 * bool(worker.sample.geometry))
        features += DIMENSIONS * len(inputs.texts) + (sparse if sparse <= NARROW_SPARSE else DIMENSIONS)
        per_feature = 16 if self._settings.method == "paper" else 1 + 8 * (COLUMNS in worker.forms)
        columns = inputs.dense.shape[1] + 4 * DIMENSIONS * (len(inputs.texts) + (sparse > NARROW_SPARSE))
        rows = -(-sharding.rows // sharding.count)
        workload = Workload(rows, columns, features, per_feature, self._neighbours, classes, labels)
        room, self.crew.at_once = divide_memory(self.crew.team, *self._memory, workload)
        return sharding, room

    def select(self, low: int, high: int, excluded_rows: np.ndarray) -> Batch:
        """From `low` to `high` rows that are neither labelled nor excluded, or all that are left."""
        if "h" in self._fit.best:  # the paper's search chooses the size
            low = high = min(max(int(self._fit.best["h"]), low), high)
        worker, strategy = self.crew.worker, self._settings.query or self._method.query
        closed = np.union1d(worker.labels.slots, self._pool.slots_of(excluded_rows))
        rows, probability = select(self.crew, strategy, self._round.number, (low, high), closed)
        if not probability.size:
            return Batch(rows.astype(np.int64), np.full(len(rows), -1, np.int32), np.zeros(len(rows), np.float32))
        classes = (probability * worker.scores(0).emphasis).argmax(axis=1)
        if unseen := self._unseen_in_pool():
            encoded = worker.encoder(worker.model.representation).encode(self._pool.inputs_at(rows), worker.forms)
            unseen.discount(encoded, probability.T)
        confidence = probability[np.arange(len(rows)), classes]
        return Batch(rows.astype(np.int64), worker.labels.run_classes(classes), confidence)

    def predictions(self) -> Iterator[Predictions]:
        """For all rows, in input order."""
        return stream_predictions(self.crew, self._unseen_in_pool(), self.class_count)

    def model(self) -> FittedModel | None:
        """The fitted model on its own, if there is a label."""
        worker, present = self.crew.worker, self.crew.worker.labels.present
        if not len(present):
            return None
        predictor = worker.model.predictor(worker) if len(present) > 1 else None
        encoder, emphasis = worker.encoder(worker.model.representation), worker.scores(0).emphasis
        return FittedModel(encoder, worker.forms, predictor, self._unseen(), emphasis, present, self.class_count)

    def doubts(self) -> tuple[np.ndarray, np.ndarray]:
        """Per label, held out: the probability of the other classes (or NaN), and the likeliest class (or -1)."""
        labels = self.crew.worker.labels
        doubt, suggested = np.full(len(labels), np.nan, np.float32), np.full(len(labels), -1, np.int32)
        if len(labels.present) > 1:
            positions, probability = self._method.held_out(self._round, self._fit.state)
            doubt[positions] = 1 - probability[np.arange(len(positions)), labels.classes[positions]]
            suggested[positions] = labels.run_classes(probability.argmax(axis=1))
        return doubt, suggested

    def overview(self) -> Overview:
        worker, watched, representation = (
            self.crew.worker,
            self._fit.sample_classes,
            self.crew.worker.model.representation,
        )
        labelled, others = (
            worker.labels.replicated[:SAMPLE_ROWS],
            np.setdiff1d(np.arange(len(watched)), worker.labels.slots),
        )
        sample, labels = worker.encoded_sample(representation), worker.encoded_labels(representation)
        positions = np.concatenate([sample.points(2)[others], labels.points(2)[:SAMPLE_ROWS]])
        rows = np.concatenate([self._pool.rows_in(0, len(watched))[others], self._labelled.rows[labelled]])
        classes = np.concatenate([watched[others], self._labelled.classes[labelled]])
        return Overview(rows, np.pad(positions, [(0, 0), (0, 2 - positions.shape[1])]), classes)

    @property
    def class_count(self) -> int:
        return self._labelled.class_count

    def _unseen(self) -> UnseenClasses:
        worker, representation = self.crew.worker, self.crew.worker.model.representation
        labelled, sample = worker.encoded_labels(representation), worker.encoded_sample(representation)
        classes = worker.labels.classes[worker.labels.replicated]
        return worker.memo("unseen", lambda: UnseenClasses.of(labelled, classes, sample, not worker.ignores_length))

    def _unseen_in_pool(self) -> UnseenClasses | None:
        """The paper's probabilities stay as published, once there are two classes to have any."""
        classes = len(self.crew.worker.labels.present)
        return self._unseen() if classes == 1 or (classes and self._settings.method != "paper") else None
