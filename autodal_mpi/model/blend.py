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

    def probability(self, spreading: np.ndarray, rows: EncodedRows) -> np.ndarray:
        """classes x rows, before smoothing, from spreading's scores: rows x classes."""
        total = np.multiply(spreading.T, np.float32(self.weights[SPREADING] * self.sharpness), order="C")
        total += (self.sharpness * self.shares[:, None]).astype(np.float32)
        for name, scorer in self.scorers.items():
            total += np.float32(self.weights[name] * self.sharpness) * scorer.scores(rows)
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
    columns = np.stack([(np.sqrt(weights) * scores).ravel() for scores in held_out.values()])
    wanted = (np.sqrt(weights) * (targets - others_mean(targets))).ravel()
    gram = columns @ columns.T + PRIOR_LABELS * np.eye(len(prior))
    found = _non_negative(gram, columns @ wanted + PRIOR_LABELS * prior)
    found = found if found.sum() > NEGLIGIBLE else prior
    return dict(zip(held_out, (found * (found > NEGLIGIBLE * found.sum())).tolist(), strict=True))


def _non_negative(gram: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """By coordinate descent, which for so few weights ends before `scipy.optimize` would have loaded."""
    found = np.zeros(len(moments))
    for _ in range(1000):
        before = found.copy()
        for i, line in enumerate(gram):
            found[i] = max(found[i] + (moments[i] - line @ found) / line[i], 0)
        if np.abs(found - before).max() < 1e-4:
            break
    return found


def fit_sharpness(held_out: np.ndarray, targets: np.ndarray) -> float:
    """The factor before the softmax that best explains the held-out labels. Few labels leave it near the usual."""
    trials = USUAL_SHARPNESS * np.geomspace(0.2, 5, 41)
    chances = [(softmax(sharpness * held_out.T) * targets.T).sum(axis=0) for sharpness in trials]
    costs = -np.log(np.array(chances) + 1e-3).sum(axis=1) + 4 * np.square(np.log(trials / USUAL_SHARPNESS))
    return float(trials[costs.argmin()])
