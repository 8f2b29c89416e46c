"""Plain SciPy label propagation for the rivals, which share no model code with autodal."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from sklearn.neighbors import NearestNeighbors

from benchmarks.campaign import UNKNOWN, normalised

LEAK = 1e-6  # a walk's chance of ending at each step, so that a component with no label has a solution too


def links(distances: np.ndarray, targets: np.ndarray, target_count: int) -> sparse.csr_array:
    """Gaussian weights to each row's nearest targets. The width is the mean distance to the farthest of them."""
    width = max(float(distances[:, -1].mean()), 1e-12)
    values = np.exp(-0.5 * (distances.astype(float) / width) ** 2).clip(1e-12)  # an outlier keeps its links
    starts = np.arange(len(targets) + 1) * targets.shape[1]
    return sparse.csr_array((values.ravel(), targets.ravel(), starts), shape=(len(targets), target_count))


def neighbour_graphs(features: np.ndarray, sizes: tuple[int, ...]) -> list[sparse.csr_array]:
    distances, rows = NearestNeighbors(n_neighbors=max(sizes)).fit(features).kneighbors()
    directed = (links(distances[:, :k], rows[:, :k], len(rows)) for k in sizes)
    return [weights.maximum(weights.T).tocsr() for weights in directed]


def one_hot(known: np.ndarray, class_count: int) -> np.ndarray:
    return (known[:, None] == np.arange(class_count)).astype(float)


def solve(matrix: sparse.csr_array, sides: np.ndarray) -> np.ndarray:
    scaling = sparse.diags_array(1 / matrix.diagonal())
    return np.column_stack([cg(matrix, side, rtol=1e-8, M=scaling)[0] for side in sides.T])


def absorbed_walk(weights: sparse.csr_array, known: np.ndarray, class_count: int) -> np.ndarray:
    """The chance that a random walk from each row first meets a label of each class."""
    free = known == UNKNOWN
    scores = one_hot(known, class_count)
    laplacian = sparse.diags_array((1 + LEAK) * weights.sum(axis=1)).tocsr() - weights
    scores[free] = solve(laplacian[free][:, free], (weights @ scores)[free])
    return normalised(scores)


def spreading(weights: sparse.csr_array, known: np.ndarray, class_count: int, alpha: float) -> np.ndarray:
    """Zhou et al. (2003): (I − alpha·S)⁻¹Y."""
    scaling = sparse.diags_array(weights.sum(axis=1) ** -0.5)
    system = sparse.eye_array(len(known)) - alpha * (scaling @ weights @ scaling)
    return normalised(solve(system.tocsr(), one_hot(known, class_count)))
