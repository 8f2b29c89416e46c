"""The paper's rule: k-means on the rows of F, then the highest entropies of each cluster."""

import numpy as np

from autodal_mpi.model.losses import entropy
from autodal_mpi.model.neighbours import k_means
from autodal_mpi.query.protocol import Beliefs, Candidates, Request, Strategy

LAMBDA = 0.5


def places_in_clusters(probability: np.ndarray, entropies: np.ndarray) -> np.ndarray:
    """Each row's place by entropy, from 0, in its cluster. There is a cluster per class, started at its corner."""
    corners = np.eye(probability.shape[1], dtype=np.float32)
    _, clusters = k_means(np.ascontiguousarray(probability, np.float32), corners, 20)
    order = np.lexsort((-entropies, clusters))
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order)) - np.searchsorted(clusters[order], clusters[order])
    return places


def entropy_term(probability: np.ndarray, batch: int) -> float:
    """C3 of equation (6)."""
    each = batch // probability.shape[1]
    if not each or not len(probability):
        return 0.0
    entropies = entropy(probability.astype(float))
    return -LAMBDA * float(entropies[places_in_clusters(probability, entropies) < each].sum())


def top_of_clusters(probability: np.ndarray, batch: int) -> np.ndarray:
    """The first of each cluster, then the second of each, and so on until the batch is full."""
    entropies = entropy(probability)
    return np.lexsort((-entropies, places_in_clusters(probability, entropies)))[:batch]


def _shortlist(beliefs: Beliefs, request: Request, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    rows = len(beliefs.unreached)
    return np.arange(rows), np.zeros(rows, np.float32)


def _batch(candidates: Candidates, request: Request, rng: np.random.Generator) -> np.ndarray:
    if candidates.probability.shape[1] < 2:
        return rng.permutation(len(candidates.values))[: request.high]
    return top_of_clusters(candidates.probability, request.high)


PAPER = Strategy(_shortlist, _batch)
