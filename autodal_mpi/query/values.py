"""Strategies for numeric outcomes. Each pick is taken as answered, which lowers the doubt about rows near it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtr

from autodal_mpi.query.cover import COVER
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions, Strategy
from autodal_mpi.search.acquisition import expected_improvement
from autodal_mpi.settings import NUMBERS

CANDIDATES = 1024  # their covariance is a square matrix of this side
BOLDNESS = 0.5  # of the deviations: the worst answers set their scale, and say little about the valleys
STRADDLE = 1.96  # Bryan and others (2005)

# From the candidates' values, their covariance and noise, and the request: what asking about each is worth.
Worth = Callable[[np.ndarray, np.ndarray, np.ndarray, Request], np.ndarray]


def _variance_removed(values: np.ndarray, covariance: np.ndarray, noise: np.ndarray, request: Request) -> np.ndarray:
    return np.einsum("ij,ij->i", covariance, covariance) / (covariance.diagonal() + noise)


def _sides_settled(values: np.ndarray, covariance: np.ndarray, noise: np.ndarray, request: Request) -> np.ndarray:
    """The share of each row's variance that is removed, summed by its chance of lying on the other side."""
    variances = covariance.diagonal().clip(1e-30)
    astray = ndtr(-np.abs(values - request.goal.level) / (STRADDLE * np.sqrt(variances)))
    return np.square(covariance) @ ((astray + 1e-9) / variances) / (variances + noise)


def _improvement(values: np.ndarray, covariance: np.ndarray, noise: np.ndarray, request: Request) -> np.ndarray:
    deviations, sign = BOLDNESS * np.sqrt(covariance.diagonal().clip(1e-30)), -request.goal.direction
    # Where nothing is likely to improve, the best values go first.
    return expected_improvement(sign * values, deviations, sign * request.goal.best) - 1e-9 * sign * values


def _shortlist(shard: ShardPredictions, request: Request, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Random rows and, with a goal, as many whose values are nearest to it."""
    if shard.values is None:
        return COVER.shortlist(shard, request, rng)
    rows = len(shard.values)
    count = -(-max(CANDIDATES, 2 * request.high) * rows // request.rows)
    places = rng.permutation(rows)[:count]
    if request.goal.level is not None or request.goal.direction:
        misses = (
            -request.goal.direction * shard.values
            if request.goal.level is None
            else np.abs(shard.values - request.goal.level)
        )
        near = np.argsort(misses, kind="stable")[: max(count // 2, rows // 25 * (request.goal.level is not None))]
        near = near if len(near) <= count // 2 else rng.choice(near, count // 2, replace=False)
        places = np.append(near, places[~np.isin(places, near)])[:count]
    return places, shard.values[places]


def _batch(worth: Worth, candidates: Candidates, request: Request, rng: np.random.Generator) -> np.ndarray:
    if candidates.covariances is None:
        return COVER.batch(candidates, request, rng)
    count = min(request.high, len(candidates.values))
    # The model of a few answers changes with each, so it may not plan far ahead.
    count = max(min(count, request.labels // 4), min(request.low, count))
    turns, picks = -(-len(candidates.values) // (2 * CANDIDATES)), np.zeros(0, int)
    for turn, group in enumerate(np.array_split(rng.permutation(len(candidates.values)), turns)):
        share = min(-(-(count - len(picks)) // (turns - turn)), len(group))
        covariance, noise = candidates.covariances(group)
        picks = np.append(picks, group[_greedy(worth, candidates.values[group], covariance, noise, share, request)])
    return picks


def _greedy(
    worth: Worth, values: np.ndarray, covariance: np.ndarray, noise: np.ndarray, count: int, request: Request
) -> list[int]:
    """`covariance` and `noise` may go on past the candidates, to rows whose answers are still to come."""
    size, values = len(values), values.astype(float)
    picks: list[int] = []
    noise = noise + 1e-9 * covariance.diagonal().max() + 1e-30

    def answered(row: int) -> None:
        column = covariance[row] / np.sqrt(max(covariance[row, row], 0) + noise[row])
        np.subtract(covariance, np.outer(column, column), out=covariance)

    for row in range(size, len(noise)):
        answered(row)
    for _ in range(count):
        gains = worth(values, covariance[:size, :size], noise[:size], request)
        gains[picks] = -np.inf
        picks.append(int(gains.argmax()))
        answered(picks[-1])
    return picks


VARIANCE, LEVEL, BEST = (
    Strategy(_shortlist, partial(_batch, worth), needs_points=True, tasks=(NUMBERS,))
    for worth in (_variance_removed, _sides_settled, _improvement)
)
