"""The loop that the peers and the rivals share. It needs NumPy alone, so that it costs a timed peer nothing."""

from typing import Protocol

import numpy as np

UNKNOWN = -1


class Learner(Protocol):
    def fit(self, known: np.ndarray) -> None:
        """`known` holds each row's class index, or UNKNOWN. A learner sees no other label."""

    def probability(self) -> np.ndarray: ...

    def query(self, size: int) -> np.ndarray: ...


def random_start(truth: np.ndarray, count: int, seed: int) -> np.ndarray:
    known = np.full(len(truth), UNKNOWN)
    rows = np.random.default_rng(seed).choice(len(truth), count, replace=False)
    known[rows] = truth[rows]
    return known


def campaign(learner: Learner, known: np.ndarray, truth: np.ndarray, total: int, batch: int) -> np.ndarray:
    """Ask until `known` holds `total` labels, and return the last fit's probabilities."""
    learner.fit(known)
    while (missing := total - np.count_nonzero(known != UNKNOWN)) > 0:
        rows = learner.query(min(batch, missing))
        known[rows] = truth[rows]
        learner.fit(known)
    return learner.probability()


def with_labels(probability: np.ndarray, known: np.ndarray) -> np.ndarray:
    """As autodal exports it: a labelled row keeps the label that it was given."""
    rows = np.flatnonzero(known != UNKNOWN)
    probability = probability.astype(np.float32)
    probability[rows] = np.eye(probability.shape[1])[known[rows]]
    return probability


def normalised(scores: np.ndarray) -> np.ndarray:
    """Rows that sum to 1. One that has no positive score becomes uniform."""
    scores = np.maximum(scores, 1e-300, dtype=float)
    return scores / scores.sum(axis=1, keepdims=True)
