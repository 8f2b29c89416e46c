"""A search space: named variables, of which the free ones span a unit cube."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.search.variables import Choice, Integer, Real, Value, Variable

__all__ = ["Choice", "Integer", "Params", "Real", "Space", "Value", "Variable"]

Params = dict[str, Value]


class Space:
    def __init__(self, variables: Iterable[Variable], settle: Callable[[Params], Params] = dict) -> None:
        """`settle` gives one value to variables that others make void, so that no setting is evaluated twice."""
        self.settle = settle
        self.variables = tuple(variables)
        self.free = tuple(variable for variable in self.variables if variable.size > 1)
        self.ordered = np.array([variable.ordered for variable in self.free])
        self.size = math.prod(variable.size for variable in self.variables)  # settings in all; may be infinite
        self._centre = {variable.name: variable.decode(0.5) for variable in self.variables}

    def restrict(self, overrides: Mapping[str, str]) -> "Space":
        """Narrow or move variables, each by a text of the form VALUE, LO:HI or A,B."""
        for name in overrides:
            if name not in self._centre:
                raise InputError(f"there is no hyperparameter {name!r}; choose from {', '.join(self._centre)}")
        variables = [v.restrict(overrides[v.name]) if v.name in overrides else v for v in self.variables]
        return Space(variables, self.settle)

    def decode(self, point: Iterable[float]) -> Params:
        return self.settle(self._centre | {v.name: v.decode(at) for v, at in zip(self.free, point, strict=True)})

    def encode(self, params: Params) -> list[float]:
        return [variable.encode(params[variable.name]) for variable in self.free]

    def embed(self, settings: Sequence[Params]) -> np.ndarray:
        """Coordinates for a model of the loss: as in the unit cube, but with an axis for each category."""
        columns: list[list[float]] = []
        for variable in self.free:
            values = [params[variable.name] for params in settings]
            if isinstance(variable, Choice) and not variable.ordered:
                columns += [[0.5 * (value == category) for value in values] for category in variable.values]
            else:
                columns.append([variable.encode(value) for value in values])
        return np.array(columns).reshape(len(columns), len(settings)).T

    def key(self, params: Params) -> tuple[Value, ...]:
        return tuple([params[variable.name] for variable in self.free])

    def complete(self, starts: Sequence[Mapping[str, Value]]) -> list[Params]:
        """Move settings into the space. A gap is filled from the first one that has a value, else from the centre."""
        usable = [
            {v.name: value for v in self.free if v.name in start and (value := v.nearest(start[v.name])) is not None}
            for start in starts
        ]
        fallback = dict(self._centre)
        for params in reversed(usable):
            fallback |= params
        return [self.settle(fallback | params) for params in usable]

    def sample(self, count: int, rng: np.random.Generator) -> list[Params]:
        return [self.decode(point) for point in rng.random((count, len(self.free))).tolist()]

    def latin_hypercube(self, count: int, rng: np.random.Generator) -> list[Params]:
        """One setting in each of `count` equal slices of every variable."""
        shape = (count, len(self.free))
        slices = rng.random(shape).argsort(axis=0)
        return [self.decode(point) for point in ((slices + rng.random(shape)) / count).tolist()]
