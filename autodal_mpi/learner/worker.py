"""One rank's part of the learner, and the ways in which rank 0 sets it to work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Protocol, TypeVar

import numpy as np

from autodal_mpi import __version__
from autodal_mpi.features.encoding import Encoder, Representation
from autodal_mpi.learner.records import Known
from autodal_mpi.learner.shards import Layout
from autodal_mpi.learner.store import Store
from autodal_mpi.model.labels import capped, one_hot
from autodal_mpi.parallel.team import Team
from autodal_mpi.parallel.threads import thread_map
from autodal_mpi.progress import Progress
from autodal_mpi.settings import Settings
from autodal_mpi.storage.cache import Cache
from autodal_mpi.storage.pool import Pool

SAMPLE_ROWS = 3072
REPLICATED_LABELS = 16384
Result = TypeVar("Result")


@dataclass(frozen=True)
class Labels:
    """Classes are numbered among those that have a label."""

    slots: np.ndarray
    classes: np.ndarray
    present: np.ndarray  # each one's number in the run
    replicated: np.ndarray  # positions of the labels that every shard sees
    features: np.ndarray  # of those
    chosen_share: float  # of all labels, picked by a query strategy

    @staticmethod
    def of(known: Known, pool: Pool, seed: int) -> "Labels":
        present, classes = np.unique(known.classes, return_inverse=True)
        replicated = capped(classes, REPLICATED_LABELS, seed)
        chosen_share = float(known.chosen.sum() / max(len(classes), 1))
        return Labels(pool.slots_of(known.rows), classes, present, replicated, known.features[replicated], chosen_share)

    def targets(self, positions: np.ndarray) -> np.ndarray:
        return one_hot(self.classes[positions], len(self.present))

    @cached_property
    def shares(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.present)) / max(len(self.classes), 1)

    def split(self, slots: np.ndarray, guests: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For a shard with these rising slots: its own labels, where they are in it, and which `guests` lie outside.

        Guests are positions in `replicated`. If some are named, the shard's own labels are limited to them too.
        """
        places = np.minimum(np.searchsorted(slots, self.slots), len(slots) - 1)
        inside = slots[places] == self.slots
        own = np.flatnonzero(inside) if guests is None else self.replicated[guests][inside[self.replicated[guests]]]
        guests = np.arange(len(self.replicated)) if guests is None else guests
        return own, places[own], guests[~inside[self.replicated[guests]]]


@dataclass(frozen=True)
class Scores:
    """The model's view of some rows, labelled ones included."""

    probability: np.ndarray  # classes x rows
    unreached: np.ndarray
    emphasis: np.ndarray  # a factor per class, applied before deciding
    classes: np.ndarray

    @staticmethod
    def of(probability: np.ndarray, unreached: np.ndarray, emphasis: np.ndarray) -> "Scores":
        classes, top = np.full(len(unreached), -1, np.int32), np.full(len(unreached), -1, np.float32)
        for number, line in enumerate(probability * emphasis[:, None]):
            np.putmask(classes, line > top, number)
            np.maximum(top, line, out=top)
        return Scores(probability, unreached, emphasis, classes)


class Fitted(Protocol):
    """A round's model, as every rank holds it."""

    @property
    def layout(self) -> Layout: ...

    def spread(self, worker: "Worker", shard: int) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities, classes x rows, and which rows no label reaches."""

    def extend(self, worker: "Worker", features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same for new rows."""

    def points(self, worker: "Worker", shard: int, places: np.ndarray) -> np.ndarray:
        """Where some rows of a shard lie, for measuring distances."""

    def embed(self, worker: "Worker", features: np.ndarray) -> np.ndarray:
        """The same for new rows."""


class Worker:
    labels: Labels
    model: Fitted
    fit_name = ""

    def __init__(self, pool: Pool, settings: Settings, sample: np.ndarray, store: Store) -> None:
        self.pool, self.settings, self.sample, self.store = pool, settings, sample, store
        self.balanced = settings.metric == "balanced"
        self.encoder: Callable[[Representation], Encoder] = lru_cache(16)(partial(Encoder, sample))
        self.hosts: dict[int, Any] = {}  # by a shard's first slot: its last guests, and their neighbours
        self._memos: dict[Any, Any] = {}

    def learn(self, labels: Labels) -> None:
        self.labels, self._memos = labels, {}

    def adopt(self, model: Fitted, fit_name: str) -> None:
        self.model, self.fit_name = model, fit_name

    def memo(self, key: Any, build: Callable[[], Result]) -> Result:
        """Something small, kept until the labels change."""
        if key not in self._memos:
            self._memos[key] = build()
        return self._memos[key]

    def scores(self, shard: int) -> Scores:
        return self.store.get(f"scores {shard}", self.fit_name, Scores, lambda: self._score(shard))

    def beliefs(
        self, rows: int, of_model: Callable[[], tuple[np.ndarray, np.ndarray]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities, and which rows no label reaches. It takes two classes for the model to have a say."""
        classes = len(self.labels.present)
        return of_model() if classes > 1 else (np.ones((classes, rows), np.float32), np.full(rows, not classes))

    def _score(self, shard: int) -> Scores:
        rows = self.model.layout.size(shard)
        probability, unreached = self.beliefs(rows, lambda: self.model.spread(self, shard))
        emphasis = np.ones(len(probability), np.float32)
        if self.balanced:
            # A random shard's class shares stand for the pool's.
            emphasis = 1 / (probability.mean(axis=1) + np.float32(1 / rows))
        return Scores.of(probability, unreached, emphasis)


class Crew:
    """Rank 0's handle on all workers. Each function is at module level and takes the worker first."""

    def __init__(
        self, team: Team, pool: Pool, settings: Settings, cache: Cache, progress: Progress, room: int, at_once: int
    ) -> None:
        self.team, self.progress, self._at_once = team, progress, at_once
        team.everywhere(_start, pool, settings, pool.features(0, min(SAMPLE_ROWS, pool.rows)), cache, room)
        self.worker: Worker = team.state["worker"]

    def all(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        return self.team.everywhere(_call, function, args)

    def deal(
        self, function: Callable[..., Result], items: Sequence[Any], ranks: Sequence[int], *args: Any
    ) -> list[Result]:
        """`function(worker, item, *args)` for each item, on the rank named for it."""
        hands: list[list[Any]] = [[] for _ in range(self.team.size)]
        for item, rank in zip(items, ranks, strict=True):
            hands[rank].append(item)
        results = list(map(iter, self.team.everywhere(_play, function, hands, self._at_once, args)))
        return [next(results[rank]) for rank in ranks]

    def share(self, function: Callable[..., Result], items: Sequence[Any], *args: Any) -> list[Result]:
        """Work that any rank can do."""
        return self.deal(function, items, [index % self.team.size for index in range(len(items))], *args)

    def on_shards(self, label: str, function: Callable[..., Result], shards: Sequence[int], *args: Any) -> list[Result]:
        """Work on shards, each by the rank that holds it."""
        ranks = [shard % self.team.size for shard in shards]
        # Rank 0's own shards stand for all, as asking the others how far they are would make them wait for each other.
        with self.progress.bar(label, ranks.count(0)) as bar:
            self.team.state["bar"] = bar
            try:
                return self.deal(function, shards, ranks, *args)
            finally:
                del self.team.state["bar"]


def _start(team: Team, pool: Pool, settings: Settings, sample: np.ndarray, cache: Cache, room: int) -> None:
    store = Store(room, cache, f"{__version__} {np.__version__} {pool.fingerprint}")
    team.state["worker"] = Worker(pool, settings, sample, store)


def _call(team: Team, function: Callable[..., Result], args: tuple[Any, ...]) -> Result:
    return function(team.state["worker"], *args)


def _play(
    team: Team, function: Callable[..., Result], hands: list[list[Any]], at_once: int, args: tuple[Any, ...]
) -> list[Result]:
    hand, worker = hands[team.rank], team.state["worker"]

    def play(item: Any) -> Result:
        result = function(worker, item, *args)
        if bar := team.state.get("bar"):
            bar.advance(1)
        return result

    step = at_once if at_once < team.threads else max(len(hand), 1)
    waves = (hand[first : first + step] for first in range(0, len(hand), step))
    return [result for wave in waves for result in thread_map(play, wave)]
