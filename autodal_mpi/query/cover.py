"""The default strategy: ask about the rows that best cover the uncertain ones, along the graph.

Shards send a weighted sample of their uncertain rows. Rank 0 joins these, the labels and a fixed sample into one
small graph, and picks greedily, so its work depends on the batch and not on the pool.
"""

import math

import numpy as np

from autodal_mpi.kernels.cover import greedy_cover
from autodal_mpi.kernels.simd import WIDE, aligned_zeros
from autodal_mpi.model.graph import scale_free_graph
from autodal_mpi.model.neighbours import find_neighbours, nearest_in
from autodal_mpi.model.solver import solve
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions, Strategy
from autodal_mpi.settings import CLASSES, NUMBERS

CANDIDATES, FEWEST_CANDIDATES = 868, 480  # for one graph; each label narrows the uncertain region
COLD_CANDIDATES = 1536  # before any label, when every row matters
PICKS = 150  # from one graph; a larger batch is picked in turns
NEAR_LABELS = 2  # per candidate, join the graph
K, WIDTH, MU, TOLERANCE = 10, 0.6, 0.03, 1e-2
REACH = 3.5
FEW_LABELS = 150  # with more, the model's doubts are the better guide, and the reach falls to half
BALANCED_REACH = 7.0  # rare classes hide in small clusters, away from any known border
AGREEING_LABELS = 4  # fewer say nothing about how rare the other classes are
WORTH_ASKING = 0.68  # of the mean gain of the picks before it


def _shortlist(
    predictions: ShardPredictions, request: Request, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    rows = len(predictions.unreached)
    if len(predictions.probability) < 2:
        order, doubt = rng.permutation(rows), np.ones(rows)
    else:
        first, second = predictions.top_two()
        order = _stable_order(np.where(predictions.unreached, 0, 1 - np.sqrt(np.sqrt(second / first))))
        # The more labels there are, the thinner the slice of rows that counts as uncertain.
        reach = REACH * min(max(2 * request.smoothness, 0.08), 1)
        reach *= min(max((FEW_LABELS / request.labels) ** 0.5, 0.5), 1) * (BALANCED_REACH if request.balanced else 1)
        doubt = (1 + np.arange(rows) * (request.labels / (1.5 * reach * rows))) ** -1.5
    wanted = max(CANDIDATES - request.labels, FEWEST_CANDIDATES) if request.labels else COLD_CANDIDATES
    wanted *= math.ceil(request.high / PICKS)
    chances = _chances(doubt, wanted * rows / request.rows)
    taken = np.flatnonzero(np.diff(np.floor(np.cumsum(chances) + rng.random()), prepend=0))
    return order[taken], (doubt[taken] / chances[taken]).astype(np.float32)


def _stable_order(values: np.ndarray) -> np.ndarray:
    """As a stable argsort of non-negative float32, and ten times as fast."""
    return np.sort(values.view(np.int32).astype(np.int64) << 32 | np.arange(len(values))) & 0xFFFFFFFF


def _chances(falling: np.ndarray, total: float) -> np.ndarray:
    """Chances in proportion to `falling`, but at most 1, that sum to `total`."""
    if total >= len(falling):
        return np.ones(len(falling))
    head = math.ceil(total)
    factors = (total - np.arange(head)) / (falling.sum() - np.cumsum(falling[:head]) + falling[:head])
    return np.minimum(falling * factors[np.argmax(factors * falling[:head] <= 1)], 1)


def _batch(candidates: Candidates, request: Request, rng: np.random.Generator) -> np.ndarray:
    # A model that rests on a few arbitrary labels changes with each answer, so it may not plan far ahead.
    horizon = max(request.labels // 2, 2, request.low) if request.given else request.high
    count = min(request.high, horizon, len(candidates.values))
    if candidates.probability.shape[1] == 1 and request.labels >= AGREEING_LABELS:
        return _unusual_rows(candidates, count, rng)
    turns = math.ceil(count / PICKS)
    picks, gains = np.zeros(0, np.int64), []
    for turn, group in enumerate(np.array_split(rng.permutation(len(candidates.values)), turns)):
        labelled = np.concatenate([candidates.labelled_points, candidates.points[picks]])
        similarity, cover = _similarities(candidates.points[group], labelled, candidates.other_points)
        weights = np.pad(candidates.values[group], (0, len(cover) - len(group)))
        share = min(math.ceil((count - len(picks)) / (turns - turn)), len(group))
        chosen, chosen_gains = greedy_cover(similarity, weights, cover, share)
        picks = np.append(picks, group[chosen])
        gains += chosen_gains.tolist()
    return picks[: max(request.low, _worthwhile(np.array(gains)))]


def _worthwhile(gains: np.ndarray) -> int:
    """How many picks to ask about. Where gains fall fast, the later picks had better wait for the answers."""
    gains = np.sort(gains)[::-1]
    gains[:1] = gains[:2].min()  # one hub can cover far more than any other row
    worthwhile = gains >= WORTH_ASKING * np.cumsum(gains) / np.arange(1, len(gains) + 1)
    return len(gains) if worthwhile.all() else int(worthwhile.argmin())


def _similarities(points: np.ndarray, labelled: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """((1 + mu) I - S)⁻¹ among the points, scaled to a unit diagonal, and each one's largest entry for a label."""
    if len(labelled) > NEAR_LABELS * len(points):
        labelled = labelled[np.unique(nearest_in(labelled, points, NEAR_LABELS)[0])]
    found = find_neighbours(np.concatenate([points, labelled, others]), K)
    graph, count = scale_free_graph(found.nearest, found.distances, K, WIDTH), len(points)
    green = solve(graph, MU, found.node_of[:count], None, TOLERANCE, wanted=found.node_of[: count + len(labelled)])
    diagonal = green.diagonal()
    cover = aligned_zeros(count + -count % len(WIDE))
    similarity = aligned_zeros(count, len(cover))
    np.multiply(green[:count], np.outer(diagonal**-0.5, diagonal**-0.5), out=similarity[:, :count])
    # A label's own diagonal entry is close to that of the rows it covers, which saves solving for it.
    cover[:count] = green[count:].max(axis=0, initial=0) / diagonal
    return similarity, cover


def _unusual_rows(candidates: Candidates, count: int, rng: np.random.Generator) -> np.ndarray:
    """While all labels agree, more typical rows would only agree too: draw by squared distance from the labels."""
    points, gaps = candidates.points, nearest_in(candidates.labelled_points, candidates.points, 1)[1][:, 0] + 1e-12
    picks: list[int] = []
    step = math.ceil(count / PICKS)
    while len(picks) < count:
        drawn = np.argsort(-gaps / rng.exponential(size=len(gaps)))[: min(step, count - len(picks))]
        picks += drawn.tolist()
        gaps = np.minimum(gaps, nearest_in(points[drawn], points, 1)[1][:, 0] + 1e-12)
        gaps[drawn] = 0
    return np.array(picks)


COVER = Strategy(_shortlist, _batch, needs_points=True, tasks=(CLASSES, NUMBERS), explores=True)
