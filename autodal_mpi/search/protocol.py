"""The ask and tell interface that every search offers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from autodal_mpi.search.space import Params, Space

GENERATION = 4  # settings that are evaluated side by side; fixed, so that results never depend on the ranks


class Trial(NamedTuple):
    params: Params
    loss: float  # infinite for a setting that failed


class Search(Protocol):
    """A search is never told its budget, so a short run is the beginning of a long one and a count replays it."""

    def ask(self) -> list[Params]:
        """The next generation, most promising first, or none to end. Repeats come from the cache and cost nothing."""

    def tell(self, trials: list[Trial]) -> None:
        """The losses of the last generation, in its order, or of settings that the search did not ask for."""


SearchMaker = Callable[[Space, np.random.Generator], Search]
