"""Losses that the search minimises."""

import numpy as np

from autodal_mpi.model.graph import Graph
from autodal_mpi.model.labels import others_mean

FAINT_SCORES = 0.5  # keeps the factor from blowing up scores that the blend would ignore


def label_weights(targets: np.ndarray, balanced: bool) -> np.ndarray:
    """A column with mean 1. If `balanced`, rare classes count for more, though not without limit."""
    weights = 1 / (targets @ (targets.sum(axis=0) + 5)) if balanced else np.ones(len(targets))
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


def smoothness(graph: Graph, spread: np.ndarray) -> float:
    """The paper's C1: half the sum of W_ij |F_i / sqrt(D_i) - F_j / sqrt(D_j)|²."""
    from scipy.sparse import csr_array

    spread = spread.astype(float)
    product = csr_array((graph.values, graph.columns, graph.starts), (len(graph),) * 2) @ spread
    return max(float(np.square(spread[graph.degrees > 0]).sum() - np.vdot(spread, product)), 0.0)


def fitting(spread: np.ndarray, nodes: np.ndarray, targets: np.ndarray, mu: float) -> float:
    """The paper's C2: half of mu |F - Y|²."""
    residuals = spread.astype(float)
    residuals[nodes] -= targets
    return mu / 2 * float(np.square(residuals).sum())


def entropy(probability: np.ndarray) -> np.ndarray:
    return -(probability * np.log(np.maximum(probability, 1e-30))).sum(axis=1)
