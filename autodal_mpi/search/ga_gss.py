"""GA+GSS for small budgets: it breeds and polls many points, and evaluates the most promising few."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from autodal_mpi.search.genetic import breed, tournament
from autodal_mpi.search.protocol import GENERATION, Trial
from autodal_mpi.search.screening import Screen
from autodal_mpi.search.space import Choice, Params, Space, Value

HYPERCUBE = 8  # each start stands in for two of its points
PARENTS = 6
CHILDREN = 64
REMEMBERED = 32
FIRST_STEP, LAST_STEP = 0.2, 1e-4  # of a variable's range


@dataclass
class Individual:
    point: list[float]
    loss: float
    step: float


class GaGss:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self.members: list[Individual] = []  # best first
        self.seen: set[tuple[Value, ...]] = set()
        self.centre: Individual | None = None  # the point that the last generation polled

    def ask(self) -> list[Params]:
        if not self.centre and (missing := min(HYPERCUBE, self.space.size) - 2 * len(self.seen)) > 0:
            return self.space.latin_hypercube(int(missing), self.rng)
        self.centre = self.members[0]
        points = np.array([member.point for member in self.members])
        polls = self._polls(self.centre)
        fathers = tournament(points[:PARENTS], CHILDREN, self.rng)
        steps = np.geomspace(self.centre.step, FIRST_STEP, CHILDREN)[:, None]
        candidates = np.concatenate([polls, breed(self.space, points[:1], fathers, steps, self.rng)])
        for axis, variable in enumerate(self.space.free):
            if isinstance(variable, Choice):
                cells = np.minimum(np.floor(candidates[:, axis] * variable.size), variable.size - 1)
                candidates[:, axis] = (cells + 0.5) / variable.size

        screen = Screen(points, np.array([member.loss for member in self.members]), candidates, self.space.ordered)
        generation: dict[tuple[Value, ...], Params] = {}

        def take_first_new(indices: Iterable[int]) -> None:
            for index in indices:
                params = self.space.decode(candidates[index].tolist())
                if (key := self.space.key(params)) not in self.seen and key not in generation:
                    generation[key] = params
                    screen.pick(index)
                    return

        # Where the screen is wrong, one poll keeps the local search going and one unscreened child the global one.
        take_first_new(index for index in screen.ranking() if index < len(polls))
        if len(self.seen) > REMEMBERED:
            take_first_new([len(candidates) - 1])
        for _ in range(GENERATION - len(generation)):
            take_first_new(screen.ranking())
        return list(generation.values()) or self.space.sample(GENERATION, self.rng)

    def tell(self, trials: list[Trial]) -> None:
        step = self._next_step(self.centre, min(trial.loss for trial in trials)) if self.centre else FIRST_STEP
        for params, loss in trials:
            if (key := self.space.key(params)) not in self.seen:
                self.seen.add(key)
                self.members.append(Individual(self.space.encode(params), loss, step))
        self.members = sorted(self.members, key=lambda member: member.loss)[:REMEMBERED]

    def _next_step(self, centre: Individual, loss: float) -> float:
        finite = [member.loss for member in self.members if member.loss < math.inf]
        scale = finite[len(finite) // 2] - finite[0] if finite else 0
        if not loss < centre.loss - scale * centre.step**2:
            # A point that has converged looks far afield again.
            centre.step = centre.step / 2 if centre.step > LAST_STEP else FIRST_STEP
        return centre.step

    def _polls(self, centre: Individual) -> np.ndarray:
        """A step each way along each axis, but at least to the next value; and every other category."""
        polls = []
        for axis, (variable, position) in enumerate(zip(self.space.free, centre.point, strict=True)):
            step = max(centre.step, 1 / variable.size)
            moves = (
                [position - step, position + step]
                if variable.ordered
                else np.arange(0.5, variable.size) / variable.size
            )
            polls += [[*centre.point[:axis], move, *centre.point[axis + 1 :]] for move in moves]
        return np.clip(polls, 0, 1)
