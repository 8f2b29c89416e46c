"""One round of the learner, as rank 0 leads it: the paper's Algorithm 1, for any method."""

import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from autodal_mpi.features.representation import Representation
from autodal_mpi.learner.crew import Crew
from autodal_mpi.learner.labels import SharedLabels
from autodal_mpi.learner.records import Evaluation, Fit, LearnerState
from autodal_mpi.learner.shards import Sharding, shards_in_play
from autodal_mpi.learner.worker import ShardModel, Worker
from autodal_mpi.search.protocol import SearchMaker
from autodal_mpi.search.run import minimise
from autodal_mpi.search.space import Params, Space


class Method(Protocol):
    query: str  # its own strategy

    def search(self, round: "Round", state: LearnerState) -> LearnerState:
        """The state with this round's `best`: ranks score the search's candidates on their shards."""

    def representation(self, best: Params) -> Representation: ...

    def fit(self, round: "Round", state: LearnerState) -> tuple[ShardModel, LearnerState]: ...

    def held_out(self, round: "Round", state: LearnerState) -> tuple[np.ndarray, np.ndarray]:
        """Positions of some labels, and their outputs by fits that did not see them."""


def fit_round(method: Method, round: "Round", labels: SharedLabels, state: LearnerState) -> Fit:
    """Broadcast the labels, search, fit the winner, and spread it over the shards."""
    crew = round.crew
    crew.all(Worker.learn, labels, round.room)
    state = method.search(round, state)
    with round.phase("members"):
        crew.choose(method.representation(state.best))
        model, state = method.fit(round, state)
    with round.phase("spread"):
        crew.all(Worker.adopt, model, uuid.uuid4().hex)
        watched = _spread(round, model.sharding)
    state = replace(state, searches=round.searches)
    return Fit(state.params, round.evaluations, state, labels.for_run(watched), dict(round.seconds))


@dataclass(frozen=True)
class Round:
    """What one fit works with, and what it has measured so far."""

    crew: Crew
    sharding: Sharding
    number: int
    batch: tuple[int, int]
    room: int  # bytes of its shards that a rank may keep
    everywhere: bool  # else only the shards that the next batch comes from are scored
    make_search: SearchMaker | None  # None: repeat the fit that ended in the given state
    searches: list[int]
    evaluations: list[Evaluation] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """The time of a phase inside another counts for the inner one only."""
        started = time.perf_counter() - sum(self.seconds.values())
        yield
        self.seconds[name] += time.perf_counter() - sum(self.seconds.values()) - started

    def minimise(
        self, space: Space, evaluate: Callable[[list[Params]], list[Evaluation]], starts: Sequence[Params], usual: int
    ) -> Params:
        """Run the search for its `usual` number of evaluations, unless the settings give another."""
        assert self.make_search
        settings = self.crew.worker.settings
        given = settings.evaluations
        if isinstance(given, list):
            given = given[min(len(self.searches), len(given) - 1)]
        with self.crew.progress.bar("search", given or usual) as bar, self.phase("propose"):

            def losses(generation: list[Params]) -> list[float]:
                with self.phase("search"):
                    self.evaluations.extend(evaluate(generation))
                    bar.advance(len(generation))
                return [each.loss for each in self.evaluations[-len(generation) :]]

            trials = minimise(
                self.make_search,
                space,
                losses,
                seed=[settings.seed, self.number],
                evaluations=given or (2**31 if settings.search_seconds else usual),
                seconds=settings.search_seconds,
                starts=starts,
            )
        self.searches.append(len(trials))
        return min(trials, key=lambda trial: trial.loss).params


def _spread(round: Round, sharding: Sharding) -> np.ndarray:
    """Score the shards, and return the predictions of the first slots, which are followed from round to round."""
    shards = range(sharding.count) if round.everywhere else shards_in_play(sharding, round.number)
    count = min(len(round.crew.worker.sample), round.sharding.size(0))
    slots, decided = map(np.concatenate, zip(*round.crew.on_shards("spread", _watch, shards, count), strict=True))
    return decided[np.argsort(slots)]


def _watch(worker: Worker, shard: int, watched: int) -> tuple[np.ndarray, np.ndarray]:
    slots = worker.model.sharding.slots(shard)
    count = np.searchsorted(slots, watched)
    return slots[:count].copy(), worker.scores(shard).decided[:count]
