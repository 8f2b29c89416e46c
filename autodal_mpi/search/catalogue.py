"""The searches by name. Each is made by calling its entry with the space and a random generator."""

import math
from functools import partial

from autodal_mpi.catalogue import Catalogue
from autodal_mpi.errors import InputError
from autodal_mpi.extras import require_extra
from autodal_mpi.search.protocol import SearchMaker

SEARCHES = Catalogue(
    "search",
    "autodal.searches",
    {
        "ga-gss": "autodal_mpi.search.ga_gss:GaGss",
        "grid": "autodal_mpi.search.blind:grid_search",
        "random": "autodal_mpi.search.blind:random_search",
        "tpe": "autodal_mpi.search.optuna_search:tpe_search",
        "gp": "autodal_mpi.search.bayesian:expected_improvement_search",
        "gp-ei": "autodal_mpi.search.bayesian:expected_improvement_search",
        "gp-pi": "autodal_mpi.search.bayesian:likely_improvement_search",
        "gp-lcb": "autodal_mpi.search.bayesian:lower_bound_search",
        "forest": "autodal_mpi.search.bayesian:forest_search",
        "smac": "autodal_mpi.search.bayesian:forest_search",
    },
)
WEIGHTED = "gp-lcb:"


def search_named(name: str) -> SearchMaker:
    """Refuses an unknown name, a bad weight, and a search whose extra is not installed."""
    if name == "tpe":
        require_extra("optuna", "optuna", "the search tpe")
    if not name.startswith(WEIGHTED):
        return SEARCHES.get(name)
    try:
        weight = float(name.removeprefix(WEIGHTED))
    except ValueError:
        weight = math.nan
    if not 0 <= weight < math.inf:
        raise InputError(f"write gp-lcb:WEIGHT with a number of at least 0, such as gp-lcb:2, not {name!r}")
    return partial(SEARCHES.get("gp-lcb"), weight=weight)
