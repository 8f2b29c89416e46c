"""What a query strategy gets and gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from autodal_mpi.settings import CLASSES


@dataclass(frozen=True)
class Goal:
    """What the user is after, besides good predictions. Values are scaled as the model's are."""

    sought: int = -1  # the class to find, once it has a label
    level: float | None = None
    direction: int = 0  # -1 to minimise, 1 to maximise
    best: float = 0.0  # the best answer so far


@dataclass(frozen=True)
class Request:
    """The same on every rank."""

    low: int
    high: int
    rows: int  # that may be asked about, in all the shards that give a shortlist
    labels: int  # how many are known
    smoothness: float  # spreading's share of the blend
    balanced: bool
    given: bool  # some labels were not chosen by a strategy, so they may miss whole clusters
    goal: Goal = Goal()  # noqa: RUF009, RUF100


@dataclass(frozen=True)
class ShardPredictions:
    """About the rows of one shard that may be asked."""

    probability: np.ndarray  # classes x rows; rare classes count for more under the balanced metric
    unreached: np.ndarray
    values: np.ndarray | None = None  # for numbers, once there is a model; `probability` then has no class

    def top_two(self) -> tuple[np.ndarray, np.ndarray]:
        """The largest probability of each row, and the second."""
        first, second = np.zeros((2, self.probability.shape[1]), np.float32)
        for line in self.probability:
            np.maximum(second, np.minimum(first, line), out=second)
            np.maximum(first, line, out=first)
        return first, second


@dataclass(frozen=True)
class Candidates:
    """The shards' shortlists, joined in shard order."""

    values: np.ndarray  # as the strategy's `shortlist` gave them
    probability: np.ndarray  # rows x classes
    points: np.ndarray  # these three only for a strategy that `needs_points`
    labelled_points: np.ndarray
    other_points: np.ndarray  # a fixed sample of the pool, less the rows above
    # For numbers: from positions among the candidates, their covariance and noise, then those of any running rows.
    covariances: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]] | None = None


@dataclass(frozen=True)
class Strategy:
    shortlist: Callable[
        [ShardPredictions, Request, np.random.Generator], tuple[np.ndarray, np.ndarray]
    ]  # positions, values
    batch: Callable[[Candidates, Request, np.random.Generator], np.ndarray]  # positions, best first
    needs_points: bool = False
    tasks: tuple[str, ...] = (CLASSES,)
    explores: bool = False  # a remote group of rows may take a place in the batch
