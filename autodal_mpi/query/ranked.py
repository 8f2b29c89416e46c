"""The plain strategies, which give each row a score and ask about the highest: margin, entropy and random."""

from collections.abc import Callable

import numpy as np

from autodal_mpi.model.losses import entropy
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions, Strategy


def ranked_by(score: Callable[[ShardPredictions], np.ndarray]) -> Strategy:
    def shortlist(
        predictions: ShardPredictions, request: Request, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        # The jitter breaks ties at random, as all rows tie before two classes are known.
        scores = score(predictions) + 1e-9 * rng.random(len(predictions.unreached))
        best = np.argsort(-scores)[: request.high]
        return best, scores[best]

    def batch(candidates: Candidates, request: Request, rng: np.random.Generator) -> np.ndarray:
        return np.argsort(-candidates.values, kind="stable")[: request.high]

    return Strategy(shortlist, batch)


MARGIN = ranked_by(lambda predictions: np.where(predictions.unreached, 0, -np.subtract(*predictions.top_two())))
ENTROPY = ranked_by(lambda predictions: entropy(predictions.probability.T) + 100 * predictions.unreached)
RANDOM = ranked_by(lambda predictions: np.zeros(len(predictions.unreached)))
