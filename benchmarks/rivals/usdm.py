"""Uncertainty sampling with diversity maximisation, in the style of Yang et al. (2015)."""

import numpy as np
from scipy.stats import entropy
from sklearn.metrics.pairwise import rbf_kernel

from benchmarks.campaign import UNKNOWN
from benchmarks.rivals.graph import absorbed_walk, neighbour_graphs

NEIGHBOURS = 10
CANDIDATES = 2000  # the kernel is dense, so only the most uncertain rows enter the programme
STEPS = 300


def onto_simplex(point: np.ndarray) -> np.ndarray:
    shifts = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - shifts.max(), 0)


def minimise_on_simplex(linear: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """bᵀf + ½fᵀKf, by accelerated projected gradients."""
    step = 1 / kernel.sum(axis=1).max()  # the largest row sum bounds the largest eigenvalue
    point = ahead = np.full(len(linear), 1 / len(linear))
    for count in range(STEPS):
        used = np.flatnonzero(ahead)  # the projection soon leaves few rows with a share
        pull = ahead[used] @ kernel[used] if 4 * len(used) < len(ahead) else kernel @ ahead
        previous, point = point, onto_simplex(ahead - step * (linear + pull))
        ahead = point + count / (count + 3) * (point - previous)
    return point


class Usdm:
    def __init__(self, features: np.ndarray, class_count: int, seed: int) -> None:
        self.features, self.class_count = features, class_count
        self.gamma = 1 / features.var(axis=0).sum()
        self.random = np.random.default_rng(seed)
        (self.weights,) = neighbour_graphs(features, (NEIGHBOURS,))

    def fit(self, known: np.ndarray) -> None:
        self.unlabelled = self.random.permutation(np.flatnonzero(known == UNKNOWN))  # ties fall at random
        self.scores = absorbed_walk(self.weights, known, self.class_count)

    def probability(self) -> np.ndarray:
        return self.scores

    def query(self, size: int) -> np.ndarray:
        certainty = -entropy(self.scores[self.unlabelled], axis=1)
        shortlist = np.argsort(certainty, kind="stable")[: max(CANDIDATES, size)]
        rows, linear = self.unlabelled[shortlist], certainty[shortlist]
        kernel = rbf_kernel(self.features[rows].astype(float), gamma=self.gamma)
        shares = minimise_on_simplex(linear, kernel)
        # Fewer rows than a batch may have a share. The gradient ranks the others by how near they came to one.
        return rows[np.lexsort((linear + kernel @ shares, -shares))[:size]]
