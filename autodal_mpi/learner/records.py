"""What goes into the learner and what comes out of it. Rows are positions in the user's input."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autodal_mpi.search.space import Params


@dataclass(frozen=True)
class LabelledRows:
    """The current labels, in the order first labelled. The learner sees no other label."""

    rows: np.ndarray  # int64
    classes: np.ndarray  # int32, indices below class_count
    chosen: np.ndarray  # bool: picked by a query strategy, not given or drawn at random
    class_count: int  # may include classes that no row has yet
    values: np.ndarray | None = None  # float64, where outcomes are numbers; `classes` are then zeros
    failed: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))  # rows whose oracle call failed
    sought: int = -1  # the class of --find, if the run knows it


@dataclass(frozen=True)
class LearnerState:
    """All that one round leaves for the next. The run file holds it as JSON."""

    best: Params = field(default_factory=dict)
    searches: list[int] = field(default_factory=list)  # the evaluations of each so far
    searched_at: int = 0  # labels
    classes: int = 0  # with a label, when the members were last weighed
    weighed_at: int = 0
    tuned: dict[str, dict[str, Any]] | None = None  # what each member chose for itself; None until they are weighed
    weights: dict[str, float] = field(default_factory=dict)
    sharpness: float = 1.0

    @property
    def params(self) -> Params:
        return self.best | {f"weight_{name}": weight for name, weight in self.weights.items()}


@dataclass(frozen=True)
class Evaluation:
    params: Params
    loss: float
    terms: dict[str, float]


@dataclass(frozen=True)
class Fit:
    best: Params  # with the blend's weights
    evaluations: list[Evaluation]  # empty in a round that kept the last search's result
    state: LearnerState
    sample_classes: np.ndarray  # predicted classes or values of a fixed sample of rows, to see how much they move
    seconds: dict[str, float]  # per phase


@dataclass(frozen=True)
class Batch:
    rows: np.ndarray  # distinct, most useful first
    guesses: np.ndarray  # class indices, -1 while no class is known; or values
    confidence: np.ndarray  # for values, their deviations


@dataclass(frozen=True)
class Overview:
    """A 2-D map of a capped sample of the pool and of the labelled rows."""

    rows: np.ndarray
    positions: np.ndarray  # float32, rows x 2
    classes: np.ndarray  # or values
    doubt: np.ndarray | None = None  # the values' deviations
