"""The learner as rank 0 drives it: fit on the labels, select a batch, and predict."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.features.embedding import DIMENSIONS
from autodal_mpi.features.encoding import COLUMNS
from autodal_mpi.features.extraction import NARROW_SPARSE
from autodal_mpi.features.geometry import find_geometry
from autodal_mpi.features.groups import SAMPLED_ROWS, some_of_each_group
from autodal_mpi.features.representation import Sample
from autodal_mpi.features.shapes import MOST_FEATURES
from autodal_mpi.learner.auto import Auto
from autodal_mpi.learner.auto_space import AutoSpace, most_neighbours
from autodal_mpi.learner.classes import Classification
from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.gathering import stream_predictions
from autodal_mpi.learner.labels import SharedLabels
from autodal_mpi.learner.memory import Workload, divide_memory
from autodal_mpi.learner.new_groups import NewGroups, on_new_groups
from autodal_mpi.learner.numbers import Regression
from autodal_mpi.learner.paper import Paper, paper_space
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.learner.pools import RowSource
from autodal_mpi.learner.records import Batch, Fit, LabelledRows, LearnerState, Overview
from autodal_mpi.learner.round import Method, Round, fit_round
from autodal_mpi.learner.selection import Asking, select
from autodal_mpi.learner.shards import Sharding
from autodal_mpi.learner.worker import Task
from autodal_mpi.model.failures import Failures
from autodal_mpi.model.fitted import Constant, Finishing, FittedModel
from autodal_mpi.model.labels import capped
from autodal_mpi.model.members.protocol import SCORED_LABELS
from autodal_mpi.parallel.memory import available_per_rank
from autodal_mpi.parallel.team import Team
from autodal_mpi.progress import Progress
from autodal_mpi.search.published import PublishedGaGss
from autodal_mpi.settings import CLASSES, NUMBERS, Settings
from autodal_mpi.storage.cache import Cache

METHODS: dict[str, Method] = {"auto": Auto(), "paper": Paper()}
TASKS: dict[str, Task] = {CLASSES: Classification(), NUMBERS: Regression()}
NO_ROWS = np.zeros(0, np.int64)
METRICS = ("error", "balanced")
SAMPLE_ROWS = 3072
GROUPED_ROWS = 1 << 17  # are looked through for rows of each group
MOST_SHARDS = 1 << 16


def check_settings(settings: Settings, plugins: Plugins) -> None:
    """Refuse what is wrong whatever the data."""
    for option, names in {"method": [*METHODS], "task": [*TASKS], "metric": [*METRICS]}.items():
        if (name := getattr(settings, option)) not in names:
            raise InputError(f"there is no --{option} {name!r}; choose from {', '.join(names)}")
    for option, least in {"seed": 0, "shards": 1, "shard_rows": 1}.items():
        if (number := getattr(settings, option)) is not None and number < least:
            raise InputError(f"--{option.replace('_', '-')} must be at least {least}, not {number}")
    if settings.method == "paper" and (settings.members or settings.task != CLASSES):
        raise InputError("--method paper takes classes, and blends no members")
    name = strategy_name(settings)
    if settings.task not in plugins.strategy(name).tasks:
        raise InputError(f"--query {name} does not serve --task {settings.task}")
    goals = {"find": settings.find, "level": settings.level, "best": settings.goal}
    if name in goals and goals[name] is None:
        raise InputError(f"--query {name} needs {'--minimise or --maximise' if name == 'best' else '--' + name}")
    plugins.search_maker(settings.search)


def strategy_name(settings: Settings) -> str:
    return settings.query or TASKS[settings.task].strategy(settings) or METHODS[settings.method].query


def check_space(pool: RowSource, settings: Settings, plugins: Plugins) -> tuple[Sample, int]:
    """Refuse a `--set` that does not suit these rows. Returns the pool's sample, and the largest k."""
    inputs = pool.inputs(0, min(SAMPLE_ROWS, pool.rows))
    if settings.method == "paper":
        return Sample(inputs, None), most_neighbours(paper_space(settings))
    of_groups = None
    if inputs.groups is not None:
        starts = range(0, min(pool.rows, GROUPED_ROWS), SAMPLE_ROWS)
        of_groups = some_of_each_group((pool.inputs(start, start + SAMPLE_ROWS) for start in starts), SAMPLED_ROWS)
    sample = Sample(inputs, find_geometry(pool.schema, inputs.dense), of_groups)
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
        self._task = TASKS[settings.task]
        is_published = settings.method == "paper" and settings.search == "ga-gss" and plugins.sampler is None
        self._make_search = PublishedGaGss if is_published else plugins.search_maker(settings.search)
        sample, self._neighbours = check_space(pool, settings, plugins)
        self._memory = memory, available_per_rank(team)
        self._labels: SharedLabels | None = None
        self.crew = Crew(team, self._task, pool, settings, plugins, sample, cache, progress)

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
        self._labels = self._task.labels.of(labelled, self._pool, self._settings, self._labels)
        self._fit = fit_round(self._method, self._round, self._labels, state)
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

    def select(self, low: int, high: int, excluded_rows: np.ndarray, running: np.ndarray = NO_ROWS) -> Batch:
        """From `low` to `high` rows that are neither labelled, excluded nor `running`, or all that are left."""
        if "h" in self._fit.best:  # the paper's search chooses the size
            low = high = min(max(int(self._fit.best["h"]), low), high)
        worker = self.crew.worker
        closed = np.union1d(worker.labels.slots, self._pool.slots_of(np.append(excluded_rows, running)))
        asking = Asking(strategy_name(self._settings), self._round.number, closed, self._failures())
        rows, outputs = select(self.crew, asking, (low, high), running)
        finishing = Finishing(self._task.finisher(worker, None, in_pool=True), None, self.class_count)
        block = finishing(worker.encoded_rows(rows), outputs.T, np.zeros(len(rows), bool))
        return Batch(rows.astype(np.int64), *self._task.guesses(block))

    def predictions(self) -> Iterator[Any]:
        """For all rows, in input order: `Predictions` for classes, and `Estimates` for numbers."""
        finisher = self._task.finisher(self.crew.worker, self._held_out, in_pool=True)
        return stream_predictions(self.crew, Finishing(finisher, self._failures(), self.class_count))

    def model(self) -> FittedModel | None:
        """The fitted model on its own, if there is a label."""
        worker, labels = self.crew.worker, self.crew.worker.labels
        if not len(labels):
            return None
        predictor = worker.model.predictor(worker) if labels.can_fit else Constant(labels.shares)
        encoder, finisher = (
            worker.encoder(worker.model.representation),
            self._task.finisher(worker, self._held_out, in_pool=False),
        )
        model = FittedModel(encoder, worker.forms, predictor, finisher, self._failures(), self.class_count)
        if new_groups := self.new_groups():
            groups = cast(np.ndarray, worker.labels.inputs.groups)
            return replace(model, labelled_groups=np.unique(groups), new_groups_power=new_groups.power)
        return model

    def new_groups(self) -> NewGroups | None:
        """What to expect on groups that the pool does not have, if that can be told."""
        return self.crew.worker.memo("new groups", lambda: on_new_groups(self.crew, self._fit.state))

    def doubts(self) -> tuple[np.ndarray, np.ndarray]:
        """Per label: the chance that it is wrong (or NaN), and the class (or -1) or value predicted without it."""
        return self._task.doubts(self.crew.worker, self._held_out)

    def overview(self) -> Overview:
        worker, watched, answers = self.crew.worker, self._fit.sample_classes, self._labelled
        labelled = worker.labels.replicated[:SAMPLE_ROWS]
        others = np.setdiff1d(np.arange(len(watched)), worker.labels.slots)
        sample = worker.encoded_sample(worker.model.representation)[others]
        points = [sample.points(2), worker.encoded_labels(worker.model.representation).points(2)[:SAMPLE_ROWS]]
        positions = np.pad(np.concatenate(points), [(0, 0), (0, 2 - points[0].shape[1])])
        rows = np.concatenate([self._pool.rows_in(0, len(watched))[others], answers.rows[labelled]])
        if answers.values is None:
            return Overview(rows, positions, np.append(watched[others], answers.classes[labelled]))
        finisher = self._task.finisher(worker, self._held_out, in_pool=True)
        doubt = finisher.finish(sample, worker.scores(0).outputs[:, others], NO_ROWS, 0).deviation
        values = np.append(watched[others], answers.values[labelled])
        return Overview(rows, positions, values, np.append(doubt, np.zeros(len(labelled))))

    @property
    def class_count(self) -> int:
        return self._labelled.class_count

    def _held_out(self) -> tuple[np.ndarray, np.ndarray]:
        return self._method.held_out(self._round, self._fit.state)

    def _failures(self) -> Failures | None:
        worker, answered, failed = self.crew.worker, self._labelled.rows, self._labelled.failed

        def learn() -> Failures:
            classes = np.repeat([0, 1], [len(answered), len(failed)])
            kept = capped(classes, SCORED_LABELS, self._settings.seed)
            return Failures.of(worker.encoded_rows(np.append(answered, failed)[kept]), classes[kept])

        return worker.memo("failures", learn) if len(answered) and len(failed) else None
