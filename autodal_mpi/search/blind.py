"""Searches that take no notice of the losses."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from autodal_mpi.search.protocol import GENERATION, Trial
from autodal_mpi.search.space import Params, Space


class Blind:
    def __init__(self, settings: Iterator[Params]) -> None:
        self.settings = settings

    def ask(self) -> list[Params]:
        return list(itertools.islice(self.settings, GENERATION))

    def tell(self, trials: list[Trial]) -> None:
        pass


def random_settings(space: Space, rng: np.random.Generator) -> Iterator[Params]:
    while True:
        yield from space.sample(GENERATION, rng)


def grid_settings(space: Space, rng: np.random.Generator) -> Iterator[Params]:
    """Ever finer grids of 1, 3, 9, ... cell centres per axis, each holding the one before, and every category.

    Each grid is shuffled, so that a budget which ends inside it still varies every axis.
    """
    seen = set()
    for level in itertools.count():
        counts = [3**level if variable.ordered else int(variable.size) for variable in space.free]
        axes = [
            list(dict.fromkeys(variable.encode(variable.decode((cell + 0.5) / count)) for cell in range(count)))
            for variable, count in zip(space.free, counts, strict=True)
        ]
        shape = [len(axis) for axis in axes]
        # Drawing cells until all have come up shuffles a grid that may be too large to list.
        cells: set[tuple[int, ...]] = set()
        while len(cells) < math.prod(shape):
            cell = tuple(int(rng.integers(length)) for length in shape)
            cells.add(cell)
            params = space.decode(axis[index] for axis, index in zip(axes, cell, strict=True))
            if (key := space.key(params)) not in seen:
                seen.add(key)
                yield params
        if len(seen) >= space.size or len(cells) < 3**level / 1e4:  # finer cells only round to the same values
            return


def random_search(space: Space, rng: np.random.Generator) -> Blind:
    return Blind(random_settings(space, rng))


def grid_search(space: Space, rng: np.random.Generator) -> Blind:
    return Blind(grid_settings(space, rng))
