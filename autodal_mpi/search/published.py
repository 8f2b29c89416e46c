"""GA+GSS as the AutoDAL paper gives it: steps in each variable's own units, and a raw sufficient decrease."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.search.genetic import breed, tournament
from autodal_mpi.search.protocol import Trial
from autodal_mpi.search.space import Choice, Params, Space, Value, Variable

POPULATION = 10
MUTATION_STEP = 0.1  # the paper does not give its genetic operators


@dataclass
class PublishedIndividual:
    params: Params
    loss: float
    step: float = 1.0  # in multiples of each variable's own step


class PublishedGaGss:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self.population: list[PublishedIndividual] = []  # best first
        self.seen: set[tuple[Value, ...]] = set()
        self.seeded = False
        self.lengths: list[float] = []  # of the steps that the best point is polling

    def ask(self) -> list[Params]:
        if not self.seeded:
            self.seeded = True
            return self.space.latin_hypercube(max(2, POPULATION - len(self.population)), self.rng)
        polls = [poll for variable in self.space.free for poll in _polls(self.population[0], variable)]
        self.lengths = [length for _, length in polls]
        points = np.array([self.space.encode(member.params) for member in self.population])
        mothers, fathers = tournament(points, POPULATION, self.rng), tournament(points, POPULATION, self.rng)
        children = breed(self.space, mothers, fathers, MUTATION_STEP, self.rng)
        return [params for params, _ in polls] + [self.space.decode(child) for child in children.tolist()]

    def tell(self, trials: list[Trial]) -> None:
        polls = list(zip(trials, self.lengths, strict=False))
        if polls:
            centre = self.population[0]
            trial, length = min(polls, key=lambda poll: poll[0].loss)
            if trial.loss < centre.loss - length**2:
                centre.params, centre.loss = trial
            else:
                centre.step /= 2
        self.seen.update(self.space.key(trial.params) for trial, _ in polls)
        self.lengths = []
        for params, loss in trials:
            if (key := self.space.key(params)) not in self.seen:
                self.seen.add(key)
                self.population.append(PublishedIndividual(params, loss))
        self.population = sorted(self.population, key=lambda member: member.loss)[:POPULATION]


def _polls(member: PublishedIndividual, variable: Variable) -> list[tuple[Params, float]]:
    """The neighbours along one axis, each with the length of its step. A choice has no length."""
    value = member.params[variable.name]
    if isinstance(variable, Choice):
        return [(member.params | {variable.name: other}, 0.0) for other in variable.values if other != value]
    length = member.step * (variable.step or (variable.high - variable.low) / 4)
    moved = [variable.nearest(float(value) + sign * length) for sign in (1, -1)]
    return [(member.params | {variable.name: new}, length) for new in moved if new is not None and new != value]
