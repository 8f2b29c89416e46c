"""A genetic algorithm whose best points also poll along each axis (generating set search)."""

import math
from dataclasses import dataclass

import numpy as np

from autodal_mpi.search.protocol import Trial
from autodal_mpi.search.space import Choice, Params, Real, Space, Value, Variable

POPULATION = 10
FIRST_STEP = 0.25  # of a variable's range


@dataclass
class Member:
    params: Params
    loss: float
    step: float = 1.0  # in multiples of each variable's first step


class GaGss:
    def __init__(self, space: Space, rng: np.random.Generator, published: bool) -> None:
        self.space, self.rng, self.published = space, rng, published
        self.population: list[Member] = []
        self.seen: set[tuple[Value, ...]] = set()
        self.seeded = False
        self.lengths: list[float] = []  # of the steps that the best point is polling
        self.scale = 1.0

    def ask(self) -> list[Params]:
        if not self.seeded:
            self.seeded = True
            count = 2 if self.population and not self.published else max(2, POPULATION - len(self.population))
            return self.space.latin_hypercube(count, self.rng)
        best = self.population[0]
        polls = [poll for variable in self.space.free for poll in self._poll(best, variable)]
        polls = [polls[index] for index in self.rng.permutation(len(polls))]
        self.lengths = [length for _, length in polls]
        return [params for params, _ in polls] + [self._child() for _ in range(POPULATION if self.published else 3)]

    def tell(self, trials: list[Trial]) -> None:
        if self.lengths:
            centre = self.population[0]
            trial, length = min(zip(trials, self.lengths, strict=False), key=lambda pair: pair[0].loss)
            if trial.loss < centre.loss - self.scale * length**2:
                centre.params, centre.loss = trial
            else:
                centre.step /= 2
            self.seen.update(self.space.key(poll.params) for poll in trials[: len(self.lengths)])
            self.lengths = []
        for params, loss in trials:
            if (key := self.space.key(params)) not in self.seen:
                self.seen.add(key)
                self.population.append(Member(params, loss))
        self.population = sorted(self.population, key=lambda member: member.loss)[:POPULATION]
        finite = [member.loss for member in self.population if member.loss < math.inf]
        if finite and not self.published:
            self.scale = 0.1 * (finite[len(finite) // 2] - finite[0])

    def _poll(self, member: Member, variable: Variable) -> list[tuple[Params, float]]:
        value = member.params[variable.name]
        length = member.step * FIRST_STEP
        moved: list[Value | None]
        if isinstance(variable, Choice) and not variable.ordered:
            moved = list(variable.values)
        elif self.published and isinstance(variable, Real) and variable.step:
            length = member.step * variable.step
            moved = [variable.nearest(float(value) + sign * length) for sign in (1, -1)]
        else:
            moved = [variable.decode(variable.encode(value) + sign * length) for sign in (1, -1)]
        return [(member.params | {variable.name: new}, length) for new in moved if new is not None and new != value]

    def _child(self) -> Params:
        mother, father = (
            self.space.encode(self.population[int(min(pair) * len(self.population))].params)
            for pair in self.rng.random((2, 2)).tolist()
        )
        draws = self.rng.random((len(mother), 3)).tolist()
        return self.space.decode(
            fresh if mutate * len(mother) < 1 else a + (b - a) * (2 * mix - 0.5 if v.ordered else mix < 0.5)
            for v, a, b, (mutate, fresh, mix) in zip(self.space.free, mother, father, draws, strict=True)
        )
