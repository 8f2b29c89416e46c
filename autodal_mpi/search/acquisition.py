"""How much a setting is worth trying, from a surrogate's mean and deviation there and the best loss so far."""

import numpy as np
from scipy.special import ndtr


def expected_improvement(mean: np.ndarray, deviation: np.ndarray, best: float) -> np.ndarray:
    z = (best - mean) / deviation
    return deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))


def probability_of_improvement(mean: np.ndarray, deviation: np.ndarray, best: float) -> np.ndarray:
    return ndtr((best - mean) / deviation)


def lower_confidence_bound(mean: np.ndarray, deviation: np.ndarray, best: float, weight: float) -> np.ndarray:
    return best - (mean - weight * deviation)
