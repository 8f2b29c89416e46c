"""Automated semi-supervised learning in the style of Li et al. (2019), with queries by entropy."""

from functools import partial

import numpy as np
from scipy.stats import entropy

from benchmarks.campaign import UNKNOWN
from benchmarks.rivals.graph import absorbed_walk, neighbour_graphs, spreading

NEIGHBOURS = (5, 10, 20)
ALGORITHMS = (absorbed_walk, *(partial(spreading, alpha=alpha) for alpha in (0.5, 0.9, 0.99)))


def separation(probability: np.ndarray) -> tuple[bool, float]:
    """Larger is better: first whether more than one class is predicted, then the mean margin."""
    ordered = np.sort(probability, axis=1)
    return len(np.unique(probability.argmax(axis=1))) > 1, float(np.mean(ordered[:, -1] - ordered[:, -2]))


class Assl:
    def __init__(self, features: np.ndarray, class_count: int, seed: int) -> None:
        graphs = neighbour_graphs(features, NEIGHBOURS)
        self.models = [partial(run, graph, class_count=class_count) for graph in graphs for run in ALGORITHMS]
        self.random = np.random.default_rng(seed)
        self.labels_when_chosen = 0

    def fit(self, known: np.ndarray) -> None:
        self.unlabelled = self.random.permutation(np.flatnonzero(known == UNKNOWN))  # ties fall at random
        labels = len(known) - len(self.unlabelled)
        if labels >= 1.5 * self.labels_when_chosen:
            self.model = max(self.models, key=lambda model: separation(model(known)[self.unlabelled]))
            self.labels_when_chosen = labels
        self.scores = self.model(known)

    def probability(self) -> np.ndarray:
        return self.scores

    def query(self, size: int) -> np.ndarray:
        return self.unlabelled[np.argsort(-entropy(self.scores[self.unlabelled], axis=1), kind="stable")[:size]]
