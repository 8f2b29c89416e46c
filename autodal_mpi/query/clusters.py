"""The paper's rule: k-means on the rows of F, then the highest entropies of each cluster."""

import numpy as np

from autodal_mpi.model.losses import entropy
from autodal_mpi.model.neighbours import k_means
from autodal_mpi.query.protocol import Candidates, Request, ShardPredictions, Strategy

LAMBDA = 0.5


def tops_of_clusters(probability: np.ndarray, entropies: np.ndarray, count: int) -> list[np.ndarray]:
    """Each cluster's `count` rows of highest entropy, in order. There is a cluster per class, started at its corner."""
    corners = np.eye(probability.shape[1], dtype=np.float32)
    _, clusters = k_means(np.ascontiguousarray(probability, np.float32), corners, 20)
    tops = []
    for rows in (np.flatnonzero(clusters == cluster) for cluster in range(len(corners))):
        if len(rows) > count:
            rows = rows[entropies[rows] >= np.partition(entropies[rows], -count)[-count]]
        tops.append(rows[np.argsort(-entropies[rows], kind="stable")[:count]])
    return tops


def entropy_term(probability: np.ndarray, batch: int) -> float:
    """C3 of equation (6)."""
    each = batch // probability.shape[1]
    if not each or not len(probability):
        return 0.0
    entropies = entropy(probability.astype(float))
    return -LAMBDA * float(entropies[np.concatenate(tops_of_clusters(probability, entropies, each))].sum())


def batch_from_clusters(probability: np.ndarray, batch: int) -> np.ndarray:
    """The first of each cluster, then the second of each, and so on until the batch is full."""
    entropies = entropy(probability)
    tops = tops_of_clusters(probability, entropies, batch)
    rows, places = np.concatenate(tops), np.concatenate([np.arange(len(top)) for top in tops])
    return rows[np.lexsort((rows, -entropies[rows], places))[:batch]]


def _shortlist(
    predictions: ShardPredictions, request: Request, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    rows = len(predictions.unreached)
    return np.arange(rows), np.zeros(rows, np.float32)


def _batch(candidates: Candidates, request: Request, rng: np.random.Generator) -> np.ndarray:
    if candidates.probability.shape[1] < 2:
        return rng.permutation(len(candidates.values))[: request.high]
    return batch_from_clusters(candidates.probability, request.high)


PAPER = Strategy(_shortlist, _batch)
