"""Weights for the scores of spreading and the members, and probabilities from their sum."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.model.labels import others_mean
from autodal_mpi.model.losses import softmax
from autodal_mpi.model.members.protocol import Scorer
from autodal_mpi.storage.records import stored

SPREADING = "spreading"  # its name among the weights
PRIOR_LABELS = 5.0  # how firmly the weights are held to their prior: chosen labels make a noisy guide
USUAL_SHARPNESS = 7.0
NEGLIGIBLE = 0.04  # of all weight: a member with less is not worth computing
MOST_SMOOTHING = 0.55


@stored("blend")
@dataclass(frozen=True)
class Blend:
    scorers: dict[str, Scorer]
    weights: dict[str, float]
    shares: np.ndarray  # of the labels, by class
    sharpness: float

    @property
    def smoothness(self) -> float:
        """Spreading's share of the blend: how far the classes follow the graph."""
        return self.weights[SPREADING] / sum(self.weights.values())

    @property
    def smoothing(self) -> float:
        """How much a row takes of its neighbours' probabilities.

        It is less while nearly all labels are of one class, whose rows would drown the few of the others.
        """
        return MOST_SMOOTHING * min(2 * self.smoothness, 1) * min((1 - float(self.shares.max())) / 0.4, 1)

    @property
    def needs_graph(self) -> bool:
        return True

    def total(self, spreading: np.ndarray, rows: EncodedRows) -> np.ndarray:
        """outputs x rows, from spreading's scores: rows x outputs."""
        total = np.multiply(spreading.T, np.float32(self.weights[SPREADING] * self.sharpness), order="C")
        total += (self.sharpness * self.shares[:, None]).astype(np.float32)
        for name, scorer in self.scorers.items():
            if self.weights[name]:
                total += np.float32(self.weights[name] * self.sharpness) * scorer.scores(rows)
        return total

    @classmethod
    def linked(cls, total: np.ndarray) -> np.ndarray:
        """The outputs, before any smoothing."""
        return softmax(total)

    def sharpened(self, smoothed: np.ndarray) -> np.ndarray:
        """Undo the timidity that averaging over neighbours gives to probabilities."""
        logarithms = np.maximum(smoothed, np.float32(1e-20), order="C")
        np.log(logarithms, out=logarithms)
        logarithms *= np.float32(1 + self.smoothing / 2)
        return softmax(logarithms)


def blend_weights(
    held_out: dict[str, np.ndarray], priors: dict[str, float], targets: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """Non-negative least squares on the held-out scores, pulled toward the prior shares."""
    prior = np.array([priors[name] for name in held_out], float)
    prior /= prior.sum()
    columns = [*held_out.values(), targets - others_mean(targets)]
    products = np.array([[np.einsum("ij,ij->i", a, b, dtype=float) @ weights[:, 0] for b in columns] for a in columns])
    gram, moments = products[:-1, :-1] + PRIOR_LABELS * np.eye(len(prior)), products[-1, :-1] + PRIOR_LABELS * prior
    found = _non_negative(gram, moments)
    found = found if found.sum() > NEGLIGIBLE else prior
    # The others make up for those that are left out.
    kept = np.flatnonzero(found > NEGLIGIBLE * found.sum())
    refitted = _non_negative(gram[np.ix_(kept, kept)], moments[kept])
    found = np.bincount(kept, refitted if refitted.sum() > NEGLIGIBLE else found[kept], len(found))
    return dict(zip(held_out, found.tolist(), strict=True))


def blended(held_out: dict[str, np.ndarray], weights: dict[str, float], targets: np.ndarray) -> np.ndarray:
    return others_mean(targets) + sum(weights[name] * scores for name, scores in held_out.items())


def _non_negative(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Lawson and Hanson's method: with so few weights it ends before `scipy.optimize` would have loaded."""
    found, free = np.zeros(len(moments)), np.zeros(len(moments), bool)
    for _ in range(3 * len(moments)):
        slopes = np.where(free, 0, moments - gram @ found)
        if slopes.max() <= 1e-12 * np.abs(moments).max():
            break
        free[slopes.argmax()] = True
        while True:
            wanted = np.zeros(len(moments))
            wanted[free] = np.linalg.solve(gram[np.ix_(free, free)], moments[free])
            if not (blocked := np.flatnonzero(wanted < 0)).size:
                break
            steps = found[blocked] / (found[blocked] - wanted[blocked])
            found, free[blocked[steps.argmin()]] = found + steps.min() * (wanted - found), False
        found = wanted
    return found


def fit_sharpness(held_out: np.ndarray, targets: np.ndarray) -> float:
    """The factor before the softmax that best explains the held-out labels. Few labels leave it near the usual."""
    trials = USUAL_SHARPNESS * np.geomspace(0.2, 5, 41)
    chances = [(softmax(sharpness * held_out.T) * targets.T).sum(axis=0) for sharpness in trials]
    costs = -np.log(np.array(chances) + 1e-3).sum(axis=1) + 4 * np.square(np.log(trials / USUAL_SHARPNESS))
    return float(trials[costs.argmin()])
