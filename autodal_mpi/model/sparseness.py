"""How thinly the pool is settled around a row. A rare class has few rows, so its part of the space is sparse."""

import numpy as np

from autodal_mpi.model.neighbours import nearest_in

NEIGHBOURS = 3
SPACING_FLOOR = 1e-4  # or repeated rows would be infinitely dense
FARTHEST = 1e3  # for a component; points have a total variance of 1


def bounded(points: np.ndarray) -> np.ndarray:
    return points.clip(-FARTHEST, FARTHEST)


def log_spacing(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The logarithm of each point's squared distance to its nearest landmarks.

    The very nearest does not count, as it may be the point itself.
    """
    gaps = nearest_in(landmarks, points, min(NEIGHBOURS + 1, len(landmarks)))[1]
    return np.log(gaps[:, -NEIGHBOURS:].mean(axis=1) + np.float32(SPACING_FLOOR))


def log_radius(points: np.ndarray) -> np.ndarray:
    """The same for the distance from the pool's centre. Every class is sparse at its rim, which means nothing."""
    return np.log(np.einsum("ij,ij->i", points, points) + np.float32(0.01))
