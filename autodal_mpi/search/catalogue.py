"""The searches by name. Each one's libraries are imported only when it is used."""

import math
from functools import partial

import numpy as np

from autodal_mpi.errors import InputError
from autodal_mpi.extras import require_extra
from autodal_mpi.search.blind import Blind, grid_settings, random_settings
from autodal_mpi.search.ga_gss import GaGss
from autodal_mpi.search.protocol import Search
from autodal_mpi.search.published import PublishedGaGss
from autodal_mpi.search.space import Space

NAMES = ("ga-gss", "grid", "random", "tpe", "gp", "gp-ei", "gp-pi", "gp-lcb", "forest", "smac")
LCB_WEIGHT = 2.0


def check_search(name: str) -> None:
    """Refuse an unknown name, a bad weight, or a search whose extra is not installed."""
    if name.startswith("gp-lcb"):
        _lcb_weight(name)
    elif name not in NAMES:
        raise InputError(f"there is no search {name!r}; choose from {', '.join(NAMES)}")
    elif name == "tpe":
        require_extra("optuna", "optuna", "the search tpe")


def create_search(name: str, space: Space, rng: np.random.Generator, published: bool, sampler: object) -> Search:
    check_search(name)
    if sampler is not None or name == "tpe":
        require_extra("optuna", "optuna", "a sampler")
        from optuna.samplers import TPESampler

        from autodal_mpi.search.optuna_search import OptunaSearch

        tpe = TPESampler(seed=int(rng.integers(2**31)), constant_liar=True)
        return OptunaSearch(space, tpe if sampler is None else sampler)
    if name == "ga-gss":
        return (PublishedGaGss if published else GaGss)(space, rng)
    if name == "grid":
        return Blind(grid_settings(space, rng))
    if name == "random":
        return Blind(random_settings(space, rng))

    from autodal_mpi.search import acquisition
    from autodal_mpi.search.bayesian import Bayesian, gaussian_process, random_forest

    if name.startswith("gp-lcb"):
        bound = partial(acquisition.lower_confidence_bound, weight=_lcb_weight(name))
        return Bayesian(space, rng, gaussian_process, bound)
    if name == "gp-pi":
        return Bayesian(space, rng, gaussian_process, acquisition.probability_of_improvement)
    return Bayesian(space, rng, gaussian_process if "gp" in name else random_forest, acquisition.expected_improvement)


def _lcb_weight(name: str) -> float:
    try:
        weight = LCB_WEIGHT if name == "gp-lcb" else float(name.removeprefix("gp-lcb:"))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"write gp-lcb:WEIGHT with a number of at least 0, such as gp-lcb:2, not {name!r}")
    return weight
