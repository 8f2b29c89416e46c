"""The ways in which rank 0 sets all ranks' workers to work."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from autodal_mpi.features.representation import Representation, Sample
from autodal_mpi.kernels.compiling import start_numba
from autodal_mpi.learner.plugins import Plugins
from autodal_mpi.learner.pools import RowSource
from autodal_mpi.learner.store import Store
from autodal_mpi.learner.worker import Task, Worker
from autodal_mpi.parallel.team import Team
from autodal_mpi.parallel.threads import thread_map
from autodal_mpi.progress import Progress
from autodal_mpi.settings import Settings
from autodal_mpi.storage.cache import Cache

Result = TypeVar("Result")


class Crew:
    """Each function is at module level and takes the worker first."""

    at_once = 1  # shards that a rank's memory lets it work on

    def __init__(
        self,
        team: Team,
        task: Task,
        pool: RowSource,
        settings: Settings,
        plugins: Plugins,
        sample: Sample,
        cache: Cache,
        progress: Progress,
    ) -> None:
        self.team, self.progress = team, progress
        self._seconds: dict[tuple[Callable[..., Any], Any], float] = {}
        team.everywhere(_start, task, pool, settings, replace(plugins, search=None, sampler=None), sample, cache)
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
        results = list(map(iter, self.team.each(_play, hands, function, self.at_once, args)))
        return [next(results[rank]) for rank in ranks]

    def share(self, function: Callable[..., Result], items: Sequence[Any], *args: Any) -> list[Result]:
        """Work that any rank can do. What took longest last time goes first, each to the rank that has least."""
        seconds = [self._seconds.get((function, item), 1e-3) for item in items]
        loads, ranks = np.zeros(self.team.size), [0] * len(items)
        for index in np.argsort(seconds, kind="stable")[::-1]:
            ranks[index] = int(loads.argmin())
            loads[ranks[index]] += seconds[index]
        timed = self.deal(_timed, items, ranks, function, args)
        self._seconds |= {(function, item): took for item, (_, took) in zip(items, timed, strict=True)}
        return [result for result, _ in timed]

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

    def choose(self, representation: Representation) -> None:
        """Fit the features once, here, and send them to every rank."""
        worker = self.worker
        if not worker.chosen or worker.chosen[0] != representation:
            encoder = worker.store.get("encoder", representation, lambda: worker.encoder(representation), lasting=True)
            self.all(Worker.choose, representation, encoder)


def _start(
    team: Team, task: Task, pool: RowSource, settings: Settings, plugins: Plugins, sample: Sample, cache: Cache
) -> None:
    start_numba()
    store = Store(cache, f"{pool.fingerprint} {sample.geometry}")
    team.state["worker"] = Worker(task, pool, settings, plugins, sample, store)


def _call(team: Team, function: Callable[..., Result], args: tuple[Any, ...]) -> Result:
    return function(team.state["worker"], *args)


def _timed(worker: Worker, item: Any, function: Callable[..., Result], args: tuple[Any, ...]) -> tuple[Result, float]:
    started = time.perf_counter()
    return function(worker, item, *args), time.perf_counter() - started


def _play(
    team: Team, hand: list[Any], function: Callable[..., Result], at_once: int, args: tuple[Any, ...]
) -> list[Result]:
    def play(item: Any) -> Result:
        result = function(team.state["worker"], item, *args)
        if bar := team.state.get("bar"):
            bar.advance(1)
        return result

    step = at_once if at_once < team.threads else max(len(hand), 1)
    waves = (hand[first : first + step] for first in range(0, len(hand), step))
    return [result for wave in waves for result in thread_map(play, wave)]
