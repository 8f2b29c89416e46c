"""The hyperparameters of `--method auto`."""

import math

from autodal_mpi.errors import InputError
from autodal_mpi.features.encoding import COMPONENTS, Representation
from autodal_mpi.features.scaling import SCALINGS
from autodal_mpi.search.space import Choice, Integer, Params, Real, Space, Variable
from autodal_mpi.settings import Settings

USUAL: Params = {
    "scaling": "mixed",
    "distance": "euclidean",
    "dimensions": 32,
    "kernel": "knn",
    "k": 10,
    "width": 0.35,
    "mu": 0.003,
    "gamma": 10.0,
    "depth": 1,
    "units": 32,
}
OTHER_STARTS: list[Params] = [{"dimensions": 8}, {"scaling": "none"}, {"scaling": "none", "distance": "cosine"}]
MEMBERS = ("spreading", "forest", "focused", "discriminant", "linear")
ON_REQUEST = ("neural",)
REPRESENTATION = ("scaling", "distance", "dimensions")  # what decides who is whose neighbour
SWITCH_COST, MOVE_COST = 2.5, 5.0  # in wrong labels


def members_of(settings: Settings) -> list[str]:
    """From `--set members=A,B`, or `members=+A` to add to the usual ones. Spreading is always among them."""
    text = settings.overrides.get("members", ",".join(MEMBERS))
    names = {"spreading", *(MEMBERS if text.startswith("+") else ()), *map(str.strip, text.lstrip("+").split(","))}
    if unknown := sorted(names - {*MEMBERS, *ON_REQUEST}):
        raise InputError(f"there is no member {unknown[0]!r}; choose from {', '.join(MEMBERS + ON_REQUEST)}")
    return [name for name in MEMBERS + ON_REQUEST if name in names]


def auto_space(settings: Settings) -> Space:
    variables: list[Variable] = [
        Choice("scaling", SCALINGS),
        Choice("distance", ("euclidean", "cosine")),
        Choice("dimensions", (4, 8, 16, 32, 64), on_request=(2, 128, 256)),
        Choice("kernel", ("knn", "rbf")),
        Integer("k", 5, 20, log=True, limits=(1, 100)),
        Real("width", 0.25, 1, log=True, limits=(0.01, 100)),
        Real("mu", 0.002, 0.1, log=True, limits=(1e-4, 100)),
        Real("gamma", 0.3, 30, log=True, limits=(0, 1000)),
    ]
    if "neural" in members_of(settings):
        variables += [Integer("depth", 1, 3, limits=(1, 8)), Integer("units", 8, 128, log=True, limits=(1, 1024))]
    return Space(variables).restrict({name: text for name, text in settings.overrides.items() if name != "members"})


def most_neighbours(space: Space) -> int:
    return int(next(variable for variable in space.variables if variable.name == "k").decode(1.0))


def representation_of(params: Params) -> Representation:
    return Representation(str(params["scaling"]), str(params["distance"]), max(int(params["dimensions"]), COMPONENTS))


def architecture_of(params: Params) -> tuple[int, int]:
    """The network's depth and width; zeros if it is no member."""
    return int(params.get("depth", 0)), int(params.get("units", 0))


def departure(space: Space, params: Params) -> float:
    """The cost, in wrong labels, of leaving the usual setting. Without it, a search fits the labels' noise."""
    usual = space.complete([USUAL])[0]
    moves = zip(space.free, space.encode(params), space.encode(usual), strict=True)
    costs = (
        MOVE_COST * (a - b) ** 2 if v.name not in REPRESENTATION and v.ordered else SWITCH_COST * (a != b)
        for v, a, b in moves
    )
    return math.fsum(costs)
