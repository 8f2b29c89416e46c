"""The plain strategies, which give each row a score and ask about the highest: margin, entropy and random."""

from collections.abc import Callable
from functools import partial

import numpy as np

from autodal_mpi.model.losses import entropy
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions, Strategy
from autodal_mpi.settings import CLASSES, NUMBERS

Score = Callable[[ShardPredictions], np.ndarray]


def ranked_by(score: Score, tasks: tuple[str, ...] = (CLASSES,)) -> Strategy:
    return Strategy(partial(_highest_of_shard, score), _highest, tasks=tasks)


def _highest_of_shard(
    score: Score, shard: ShardPredictions, request: Request, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    # The jitter breaks ties at random, as all rows tie before two classes are known.
    scores = score(shard) + 1e-9 * rng.random(len(shard.unreached))
    best = np.argsort(-scores)[: request.high]
    return best, scores[best]


def _highest(candidates: Candidates, request: Request, rng: np.random.Generator) -> np.ndarray:
    return np.argsort(-candidates.values, kind="stable")[: request.high]


MARGIN = ranked_by(lambda shard: np.where(shard.unreached, 0, -np.subtract(*shard.top_two())))
ENTROPY = ranked_by(lambda shard: entropy(shard.probability.T) + 100 * shard.unreached)
RANDOM = ranked_by(lambda shard: np.zeros(len(shard.unreached)), (CLASSES, NUMBERS))
