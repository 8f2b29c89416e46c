"""One rank's part of the learner: its shards, the labels, and the round's model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, TypeVar

import numpy as np

from autodal_mpi.features.encoding import CODES, COLUMNS, EncodedRows, Encoder
from autodal_mpi.features.representation import Representation, Sample
from autodal_mpi.learner.labels import SharedLabels
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.learner.pools import RowSource
from autodal_mpi.learner.shards import Sharding
from autodal_mpi.learner.store import Store
from autodal_mpi.model.blend import Blend
from autodal_mpi.model.fitted import Finisher, Finishing, Predictor
from autodal_mpi.model.members.process import Posterior
from autodal_mpi.model.members.protocol import Member, TrainingSet
from autodal_mpi.query.protocol import Goal, ShardPredictions
from autodal_mpi.query.remote import Standardised
from autodal_mpi.settings import Settings
from autodal_mpi.storage.records import stored

Memo = TypeVar("Memo")
HeldOut = Callable[[], tuple[np.ndarray, np.ndarray]]  # positions of some labels, and their outputs without them


@stored("shard scores")
@dataclass(frozen=True)
class ShardScores:
    """The model's view of a shard's rows, labelled ones included."""

    outputs: np.ndarray  # classes x rows of probabilities, or one line of scaled values
    unreached: np.ndarray
    emphasis: np.ndarray  # a factor per output, applied before deciding
    decided: np.ndarray  # each row's class, or its scaled value


class Task(Protocol):
    """All that differs between classes and numbers: `classes.py` and `numbers.py` each say it for one."""

    @property
    def labels(self) -> type[SharedLabels]: ...

    @property
    def blend(self) -> type[Blend]: ...

    def strategy(self, settings: Settings) -> str | None:
        """The one that the user's goal calls for; None leaves the choice to the method."""

    def goal(self, worker: "Worker") -> Goal: ...

    def weigh(
        self, training: TrainingSet, held_out: dict[str, np.ndarray], priors: dict[str, float]
    ) -> tuple[dict[str, float], float]:
        """The blend's weights and its sharpness."""

    def scores(self, outputs: np.ndarray, unreached: np.ndarray, balanced: bool) -> ShardScores: ...

    def for_strategy(self, worker: "Worker", scores: ShardScores, allowed: np.ndarray) -> ShardPredictions: ...

    def finisher(self, worker: "Worker", held_out: HeldOut | None, in_pool: bool) -> Finisher:
        """Without `held_out` it is a quick one, for a batch's guesses."""

    def guesses(self, block: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class and confidence, or its value and deviation."""

    def doubts(self, worker: "Worker", held_out: HeldOut) -> tuple[np.ndarray, np.ndarray]:
        """Per label: the chance that it is wrong (or NaN), and what the model would say without it."""


class ShardModel(Protocol):
    """A round's model, as every rank holds it."""

    @property
    def sharding(self) -> Sharding: ...

    @property
    def representation(self) -> Representation: ...

    @property
    def smoothness(self) -> float:
        """Spreading's share of the blend."""

    @property
    def posterior(self) -> Posterior | None: ...

    def encoded(self, worker: "Worker", shard: int) -> EncodedRows: ...

    def spread(self, worker: "Worker", shard: int) -> tuple[np.ndarray, np.ndarray]:
        """Outputs x rows, and which rows no label reaches."""

    def points(self, rows: EncodedRows, places: np.ndarray) -> np.ndarray:
        """Where some of the rows lie, for measuring distances."""

    def predictor(self, worker: "Worker") -> Predictor:
        """What labels new rows without the pool."""


class Worker:
    labels: SharedLabels
    model: ShardModel
    finishing: Finishing
    fit_name = ""

    def __init__(
        self, task: Task, pool: RowSource, settings: Settings, plugins: Plugins, sample: Sample, store: Store
    ) -> None:
        self.pool, self.settings, self.plugins, self.sample, self.store = pool, settings, plugins, sample, store
        self.task = task
        self.balanced = settings.metric == "balanced"
        self.ignores_length = settings.overrides.get("distance") == "cosine"  # only a user knows that it is noise
        self.hosts: dict[int, Any] = {}  # by a shard's first slot: its last guests, and their neighbours
        self.chosen: tuple[Representation, Encoder] | None = None
        self._memos: dict[Any, Any] = {}

    @cached_property
    def members(self) -> dict[str, Member]:
        return {} if self.settings.method == "paper" else self.plugins.all_members(self.settings)

    @cached_property
    def forms(self) -> tuple[str, ...]:
        """In which rows are encoded. The codes also show which rows lie beyond all others."""
        columns = [COLUMNS] * (self.settings.method == "paper")
        return tuple(sorted({CODES, *columns, *(member.inputs for member in self.members.values())}))

    @cached_property
    def standardised(self) -> Standardised:
        return Standardised(self.sample.inputs.dense, self.ignores_length)

    def learn(self, labels: SharedLabels, room: int) -> None:
        self.labels, self._memos = labels, {}
        self.store.resize(room)

    def choose(self, representation: Representation, encoder: Encoder) -> None:
        self.chosen = representation, encoder

    def adopt(self, model: ShardModel, fit_name: str) -> None:
        self.model, self.fit_name = model, fit_name

    def memo(self, key: Any, build: Callable[[], Memo]) -> Memo:
        """Something small, kept until the labels change."""
        if key not in self._memos:
            self._memos[key] = build()
        return self._memos[key]

    def encoder(self, representation: Representation) -> Encoder:
        """The one that rank 0 has sent, or for a candidate of the search one that is fitted here."""
        if self.chosen and self.chosen[0] == representation:
            return self.chosen[1]
        return self.store.get(f"encoder {representation}", "", lambda: self.sample.encoder(representation))

    def encoded_labels(self, representation: Representation) -> EncodedRows:
        """The replicated ones."""
        return self.memo(representation, lambda: self.encoder(representation).encode(self.labels.inputs, self.forms))

    def encoded_rows(self, rows: np.ndarray) -> EncodedRows:
        """Any of the pool's, as the round's model reads them."""
        return self.encoder(self.model.representation).encode(self.pool.inputs_at(rows), self.forms)

    def encoded_sample(self, representation: Representation) -> EncodedRows:
        def build() -> EncodedRows:
            return self.encoder(representation).encode(self.sample.inputs, (CODES, COLUMNS))

        return self.store.get("sample", representation, build)

    def scores(self, shard: int) -> ShardScores:
        return self.store.get(f"scores {shard}", self.fit_name, lambda: self._score(shard))

    def _score(self, shard: int) -> ShardScores:
        rows, labels = self.model.sharding.size(shard), self.labels
        if labels.can_fit:
            outputs, unreached = self.model.spread(self, shard)
        else:
            outputs, unreached = (
                np.tile(labels.shares.astype(np.float32)[:, None], rows),
                np.full(rows, not len(labels)),
            )
        return self.task.scores(outputs, unreached, self.balanced)
