"""Losses that the search minimises."""

import numpy as np

from autodal_mpi.model.labels import others_mean

FAINT_SCORES = 0.5  # keeps the factor from blowing up scores that the blend would ignore


def label_weights(classes: np.ndarray, balanced: bool) -> np.ndarray:
    """A column with mean 1. If `balanced`, rare classes count for more, though not without limit."""
    weights = 1 / (np.bincount(classes)[classes] + 5) if balanced else np.ones(len(classes))
    return (weights / weights.mean())[:, None]


def brier(held_out: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """Mean squared error of held-out scores."""
    return float((weights * np.square(targets - others_mean(targets) - held_out)).sum() / len(targets))


def rescaled(held_out: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The scores times the factor, at least 0, with the least Brier loss. The blend is free to apply it.

    Chosen labels are the model's hardest, so without this a graph that spreads nothing could beat a good one.
    """
    agreement = (weights * held_out * (targets - others_mean(targets))).sum()
    return held_out * max(agreement, 0) / ((weights * np.square(held_out)).sum() + FAINT_SCORES)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Over the first axis, in place."""
    scores -= scores.max(axis=0)
    np.exp(np.maximum(scores, -40, out=scores), out=scores)
    scores /= scores.sum(axis=0)
    return scores


def entropy(probability: np.ndarray) -> np.ndarray:
    return -(probability * np.log(np.maximum(probability, 1e-30))).sum(axis=1)
