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
from autodal_mpi.model.fitted import Predictor
from autodal_mpi.model.members.protocol import Member
from autodal_mpi.query.remote import Standardised
from autodal_mpi.settings import Settings
from autodal_mpi.storage.records import stored

Memo = TypeVar("Memo")


@stored("shard scores")
@dataclass(frozen=True)
class ShardScores:
    """The model's view of a shard's rows, labelled ones included."""

    probability: np.ndarray  # classes x rows
    unreached: np.ndarray
    emphasis: np.ndarray  # a factor per class, applied before deciding
    classes: np.ndarray

    @staticmethod
    def of(probability: np.ndarray, unreached: np.ndarray, emphasis: np.ndarray) -> "ShardScores":
        classes, top = np.full(len(unreached), -1, np.int32), np.full(len(unreached), -1, np.float32)
        for number, (line, factor) in enumerate(zip(probability, emphasis, strict=True)):
            np.putmask(classes, line * factor > top, number)
            np.maximum(top, line * factor, out=top)
        return ShardScores(probability, unreached, emphasis, classes)


class ShardModel(Protocol):
    """A round's model, as every rank holds it."""

    @property
    def sharding(self) -> Sharding: ...

    @property
    def representation(self) -> Representation: ...

    @property
    def smoothness(self) -> float:
        """Spreading's share of the blend."""

    def encoded(self, worker: "Worker", shard: int) -> EncodedRows: ...

    def spread(self, worker: "Worker", shard: int) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities, classes x rows, and which rows no label reaches."""

    def points(self, rows: EncodedRows, places: np.ndarray) -> np.ndarray:
        """Where some of the rows lie, for measuring distances."""

    def predictor(self, worker: "Worker") -> Predictor:
        """What labels new rows without the pool."""


class Worker:
    labels: SharedLabels
    model: ShardModel
    fit_name = ""

    def __init__(self, pool: RowSource, settings: Settings, plugins: Plugins, sample: Sample, store: Store) -> None:
        self.pool, self.settings, self.plugins, self.sample, self.store = pool, settings, plugins, sample, store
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

    def encoded_sample(self, representation: Representation) -> EncodedRows:
        def build() -> EncodedRows:
            return self.encoder(representation).encode(self.sample.inputs, (CODES, COLUMNS))

        return self.store.get("sample", representation, build)

    def scores(self, shard: int) -> ShardScores:
        return self.store.get(f"scores {shard}", self.fit_name, lambda: self._score(shard))

    def _score(self, shard: int) -> ShardScores:
        rows, classes = self.model.sharding.size(shard), len(self.labels.present)
        if classes > 1:
            probability, unreached = self.model.spread(self, shard)
        else:  # it takes two classes for the model to have a say
            probability, unreached = np.ones((classes, rows), np.float32), np.full(rows, not classes)
        emphasis = np.ones(classes, np.float32)
        if self.balanced:
            # A random shard's class shares stand for the pool's.
            emphasis = 1 / (probability.mean(axis=1) + np.float32(1 / rows))
        return ShardScores.of(probability, unreached, emphasis)
