"""Finding the rows of one class: ask about its likeliest rows, and until one is known, about unlike rows."""

import numpy as np

from autodal_mpi.query.cover import COVER
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions, Strategy
from autodal_mpi.query.ranked import ranked_by


def _is_blind(classes: int, request: Request) -> bool:
    return request.goal.sought < 0 or classes < 2


def _shortlist(shard: ShardPredictions, request: Request, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    if _is_blind(len(shard.probability), request):
        return COVER.shortlist(shard, request, rng)
    return ranked_by(lambda _: np.log(shard.probability[request.goal.sought] + 1e-30)).shortlist(shard, request, rng)


def _batch(candidates: Candidates, request: Request, rng: np.random.Generator) -> np.ndarray:
    if _is_blind(candidates.probability.shape[1], request):
        return COVER.batch(candidates, request, rng)
    # Each answer shifts the ranking most while few are known.
    return np.argsort(-candidates.values, kind="stable")[: min(max(request.low, request.labels // 8), request.high)]


FIND = Strategy(_shortlist, _batch, needs_points=True, explores=True)
