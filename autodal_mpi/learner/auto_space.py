"""The hyperparameters of `--method auto`, which depend on what the pool's rows are."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from autodal_mpi.features.embedding import DIMENSIONS
from autodal_mpi.features.encoding import FEWEST_COMPONENTS
from autodal_mpi.features.extraction import IMAGE_FEATURES, RAW, SIGNAL_FEATURES, needs_embedding
from autodal_mpi.features.geometry import Geometry
from autodal_mpi.features.representation import WORDS, Representation, Sample
from autodal_mpi.features.scaling import SCALINGS
from autodal_mpi.model.members.protocol import Member
from autodal_mpi.search.space import Choice, Integer, Params, Real, Space, Variable

# The best single setting on twelve public tables.
USUAL: Params = {
    "scaling": "mixed",
    "distance": "euclidean",
    "dimensions": 32,
    "kernel": "knn",
    "k": 10,
    "width": 0.35,
    "mu": 0.003,
    "gamma": 10.0,
}
TABLE_STARTS: list[Params] = [{"dimensions": 8}, {"scaling": "none"}, {"scaling": "none", "distance": "cosine"}]
GRAPH: list[Variable] = [
    Choice("scaling", SCALINGS),
    Choice("distance", ("euclidean", "cosine")),
    Choice("dimensions", (4, 8, 16, 32, 64), on_request=(2, 128, 256)),
    Choice("kernel", ("knn", "rbf")),
    Integer("k", 5, 20, log=True, limits=(1, 100)),
    Real("width", 0.25, 1, log=True, limits=(0.01, 100)),
    Real("mu", 0.002, 0.1, log=True, limits=(1e-4, 100)),
    Real("gamma", 0.3, 30, log=True, limits=(0, 1000)),
]
SCALES, CELLS = (1, 2, 4, 8, 16, 32, 64, 128, 256), (1, 2, 4, 6, 12, 24)
SIGNAL_SAMPLES, IMAGE_SIDE = 192, 40  # the usual scale coarsens a row to about this; finer detail is mostly noise
REPRESENTATION = (
    "features",
    "scale",
    "cells",
    "scaling",
    "distance",
    "dimensions",
    "relative",
)  # decide who is whose neighbour
SWITCH_COST, MOVE_COST = 2.5, 5.0  # in wrong labels: without them, a search fits the labels' noise


@dataclass(frozen=True)
class AutoSpace:
    space: Space
    usual: Params
    starts: list[Params]  # other settings that every search tries

    @staticmethod
    def of(sample: Sample, classes: int, members: Mapping[str, Member], overrides: Mapping[str, str]) -> "AutoSpace":
        variables, usual, starts = _features(sample)
        if sample.of_groups:
            variables, usual = [*variables, Choice("relative", ("no", "yes"))], usual | {"relative": "yes"}
            starts = [{"relative": "no"}, *starts]
        if "dimensions" not in usual:
            # Classes that lie in all directions need as many of those to stay apart.
            usual["dimensions"] = min(max(1 << (classes - 1).bit_length(), FEWEST_COMPONENTS), 64)
        variables = list(({each.name: each for each in GRAPH} | {each.name: each for each in variables}).values())
        for member in members.values():
            variables, usual = [*variables, *member.space], usual | dict(member.usual)
        # A member's own parameters have come into its space already.
        fixed = {name: text for name, text in overrides.items() if name.partition(".")[0] not in ("members", *members)}
        space = Space(variables).restrict(fixed)
        usual = space.complete([USUAL | usual])[0]
        void = {name: usual[name] for name in ("scale", "cells") if name in usual}
        space = Space(space.variables, lambda params: params | void if params["features"] == RAW else params)
        return AutoSpace(space, usual, space.complete([usual, *starts])[1:])

    @property
    def most_neighbours(self) -> int:
        return most_neighbours(self.space)

    def switches(self, params: Params, other: Params) -> int:
        """In how many ways two settings give different neighbours. Other features count as one way."""
        differ = [name for name in REPRESENTATION if params.get(name) != other.get(name)]
        return 1 if "features" in differ else len(differ)

    def departure(self, params: Params) -> float:
        """The cost, in wrong labels, of leaving the usual setting."""
        moves = zip(self.space.free, self.space.encode(params), self.space.encode(self.usual), strict=True)
        costs = (
            MOVE_COST * (a - b) ** 2 if variable.ordered else SWITCH_COST * (a != b)
            for variable, a, b in moves
            if variable.name not in REPRESENTATION
        )
        return math.fsum(costs) + SWITCH_COST * self.switches(params, self.usual)


def most_neighbours(space: Space) -> int:
    return int(next(variable for variable in space.variables if variable.name == "k").decode(1.0))


def representation_of(params: Params) -> Representation:
    features = str(params.get("features", RAW))
    scale, cells = (1, 1) if features in (RAW, WORDS) else (int(params["scale"]), int(params["cells"]))
    components = max(int(params["dimensions"]), FEWEST_COMPONENTS)
    scaling, distance, relative = str(params["scaling"]), str(params["distance"]), params.get("relative") == "yes"
    return Representation(features, scale, cells, scaling, distance, components, relative)


def _features(sample: Sample) -> tuple[list[Variable], Params, list[Params]]:
    """The variables that these rows add or replace, their usual values, and other settings worth a try."""
    if sample.geometry:
        return _shape_features(sample.geometry, needs_embedding(sample.inputs))
    if not needs_embedding(sample.inputs):
        return [Choice("features", (RAW,))], {}, TABLE_STARTS
    beside = bool(sample.inputs.dense.shape[1])
    variables: list[Variable] = [
        Choice("features", (WORDS, RAW) if beside else (WORDS,)),
        Choice("scaling", ("none", "mixed") if beside else ("none",), on_request=SCALINGS),
        Choice("distance", ("euclidean",), on_request=("cosine",)),
        Choice("dimensions", (16, 64, 256), on_request=(2, 4, 8, 32, 128)),
    ]
    starts: list[Params] = [{"k": 20, "width": 1.0}]
    if beside:
        starts.append({"features": RAW, "scaling": "mixed"})
    return variables, {"features": WORDS, "scaling": "none", "dimensions": DIMENSIONS}, starts


def _shape_features(geometry: Geometry, with_words: bool) -> tuple[list[Variable], Params, list[Params]]:
    kinds = IMAGE_FEATURES if geometry.is_image else SIGNAL_FEATURES
    side = min(geometry.width, geometry.height) if geometry.is_image else geometry.width
    wanted = side / (IMAGE_SIDE if geometry.is_image else SIGNAL_SAMPLES)
    allowed = [each for each in SCALES if each == 1 or side // each >= 8]
    scale = min(allowed, key=lambda each: abs(math.log(each / wanted)))
    searched = [each for each in allowed if each <= 4 * scale and (not geometry.is_image or 2 * each >= scale)]
    cells = CELLS[:4] if geometry.is_image else [each for each in CELLS if 2 * each <= side]
    variables: list[Variable] = [
        Choice("features", (RAW, *kinds)),
        Choice("scale", searched, on_request=allowed),
        Choice("cells", cells, on_request=(*CELLS, 3, 8, 16)),
    ]
    edges: Params = {"features": "edges", "scale": scale, "cells": 6 if geometry.is_image else 12, "scaling": "none"}
    edges["distance"] = "euclidean"
    anywhere: Params = edges | {"features": "patterns", "cells": 1 + geometry.is_image, "distance": "cosine"}
    starts: list[Params] = [edges, anywhere, edges | {"features": RAW}]
    if not geometry.is_image:
        anywhere["scale"] = scale * (1 + (side > 1.5 * SIGNAL_SAMPLES))
        starts += [edges | {"cells": 1}, edges | {"features": "spectrum", "scale": 1, "cells": 4}]
        starts += [anywhere | {"cells": 4}, edges | {"scale": 4 * scale, "cells": 6}]
        edges["scaling"] = "mixed"  # a few steep cells would drown the others: a tenth fewer errors on heartbeats
    if geometry.certain or with_words:
        return variables, edges, starts
    return variables, edges | {"features": RAW, "scaling": "mixed"}, [*starts[:2], *starts[4:], *TABLE_STARTS]
