"""What the learner asks of a method, and what all methods share."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autodal_mpi.learner.records import Evaluation
from autodal_mpi.learner.shards import Layout
from autodal_mpi.learner.worker import Crew, Fitted
from autodal_mpi.search.run import minimise
from autodal_mpi.search.space import Params, Space


@dataclass(frozen=True)
class Round:
    """One fit, seen from rank 0. The workers already hold its labels."""

    crew: Crew
    layout: Layout
    number: int
    state: dict[str, Any]
    batch: tuple[int, int]
    may_search: bool
    sampler: object
    searches: list[int]  # the evaluations of each of the run's searches so far
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """The time of a phase inside another counts for the inner one only."""
        started = time.perf_counter() - sum(self.seconds.values())
        yield
        self.seconds[name] += time.perf_counter() - sum(self.seconds.values()) - started

    def search(
        self,
        space: Space,
        evaluate: Callable[[list[Params]], Sequence[float]],
        starts: list[Params],
        usual_budget: int,
        published: bool = False,
    ) -> Params:
        settings = self.crew.worker.settings
        given = settings.evaluations
        if isinstance(given, list):
            given = given[min(len(self.searches), len(given) - 1)]
        budget = given or (2**31 if settings.search_seconds else usual_budget)
        with self.crew.progress.bar("search", given or usual_budget) as bar, self.phase("propose"):

            def counted(generation: list[Params]) -> Sequence[float]:
                with self.phase("search"):
                    losses = evaluate(generation)
                    bar.advance(len(generation))
                return losses

            trials = minimise(
                settings.search,
                space,
                counted,
                seed=[settings.seed, self.number],
                evaluations=budget,
                seconds=settings.search_seconds,
                starts=starts,
                published=published,
                sampler=self.sampler,
            )
        self.searches.append(len(trials))
        return min(trials, key=lambda trial: trial.loss).params


@dataclass(frozen=True)
class Outcome:
    model: Fitted
    best: Params
    evaluations: list[Evaluation]
    state: dict[str, Any]
    smoothness: float = 1.0  # spreading's share of the blend
    batch: int | None = None  # the size, if the search chose it


@dataclass(frozen=True)
class Method:
    space: Callable[..., Space]  # from the settings; raises InputError for a wrong --set
    fit: Callable[[Round], Outcome]
    held_out: Callable[[Round, Outcome], tuple[np.ndarray, np.ndarray]]  # positions of labels, and their probabilities
    query: str
