"""Finding the rows of one class: ask about its likeliest rows, and until one is known, about sparse places."""

import math

import numpy as np

from autodal_mpi.model.neighbours import nearest_in
from autodal_mpi.model.sparseness import bounded, log_radius, log_spacing
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions, Strategy
from autodal_mpi.query.ranked import ranked_by

BLIND_CANDIDATES = 3072
RIM = 0.9  # how much of a row's distance from the centre is set against its distances from its neighbours and labels
TURNS = 200  # a larger batch takes several rows in each


def _is_blind(classes: int, request: Request) -> bool:
    return request.goal.sought < 0 or classes < 2


def _shortlist(shard: ShardPredictions, request: Request, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    if _is_blind(len(shard.probability), request):
        rows = len(shard.unreached)
        drawn = rng.permutation(rows)[: math.ceil(max(BLIND_CANDIDATES, 2 * request.high) * rows / request.rows)]
        return drawn, np.zeros(len(drawn))
    return ranked_by(lambda _: np.log(shard.probability[request.goal.sought] + 1e-30)).shortlist(shard, request, rng)


def _batch(candidates: Candidates, request: Request, rng: np.random.Generator) -> np.ndarray:
    # Each answer shifts the ranking most while few are known.
    count = min(max(request.low, request.labels // 8), request.high, len(candidates.values))
    if _is_blind(candidates.probability.shape[1], request):
        return _sparse_rows(bounded(candidates.points), bounded(candidates.labelled_points), count)
    return np.argsort(-candidates.values, kind="stable")[:count]


def _sparse_rows(points: np.ndarray, labelled: np.ndarray, count: int) -> np.ndarray:
    """Rows that have few neighbours for their place, and lie far from the labels and from each other."""
    promise = log_spacing(points, points[:BLIND_CANDIDATES]) - RIM * log_radius(points)
    gaps = nearest_in(labelled, points, 1)[1][:, 0] if len(labelled) else np.full(len(points), 4, np.float32)
    picks = np.zeros(0, np.int64)
    for turn in np.array_split(np.arange(count), min(count, TURNS)):
        taken = np.argsort(-promise - np.log(gaps + 1e-12), kind="stable")[: len(turn)]
        picks, promise[taken] = np.append(picks, taken), -np.inf
        gaps = np.minimum(gaps, nearest_in(points[taken], points, 1)[1][:, 0])
    return picks


FIND = Strategy(_shortlist, _batch, needs_points=True, explores=True)
