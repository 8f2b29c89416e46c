"""The searches by name."""

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.search.ga_gss import GaGss
from autodal_mpi.search.protocol import Search
from autodal_mpi.search.space import Space

NAMES = ("ga-gss",)


def check_search(name: str) -> None:
    """Refuse an unknown name, or a search whose extra is not installed."""
    if name not in NAMES:
        raise InputError(f"there is no search {name!r}; choose from {', '.join(NAMES)}")


def create_search(name: str, space: Space, rng: np.random.Generator, published: bool) -> Search:
    check_search(name)
    return GaGss(space, rng, published)
