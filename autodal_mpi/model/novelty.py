"""Low confidence for new rows that are far from everything, where trees and lines would stay sure."""

import numpy as np

from autodal_mpi.features.encoding import unit_rows
from autodal_mpi.features.scaling import Scaling
from autodal_mpi.model.neighbours import find_neighbours, nearest_in

FIRST_LANDMARKS = 256  # most rows are near one of these, and need not meet the others


class Novelty:
    def __init__(self, sample: np.ndarray, labelled: np.ndarray, cosine: bool) -> None:
        self._orient = unit_rows if cosine else np.asarray
        sample, labelled = self._orient(sample), self._orient(labelled)
        self._scale = Scaling("mixed", sample)
        scaled = np.ascontiguousarray(self._scale(sample))
        self._landmarks = np.concatenate([scaled, self._scale(labelled)])
        gaps = find_neighbours(np.unique(scaled, axis=0), 1).distances
        # Twice as far from its neighbour as almost any row of the pool is.
        self._usual = 4 * float(np.quantile(np.nan_to_num(gaps, posinf=0), 0.99)) + 1e-12

    def discount(self, features: np.ndarray, probability: np.ndarray) -> np.ndarray:
        """Move rows x classes probabilities toward equal ones, which keeps their order."""
        scaled = self._scale(self._orient(features))
        gaps = nearest_in(self._landmarks[:FIRST_LANDMARKS], scaled, 1)[1]
        far = gaps[:, 0] > self._usual
        gaps[far] = nearest_in(self._landmarks, scaled[far], 1)[1]
        trust = np.maximum(np.square(self._usual / np.maximum(gaps, self._usual)), 1e-3)
        return (trust * probability + (1 - trust) / probability.shape[1]).astype(np.float32)
