"""A Gaussian process with nothing to fit, which orders candidates in a fraction of a millisecond."""

import math

import numpy as np

LENGTH = 0.6  # of the unit cube; also the distance between two categories
NOISE = 0.003
PESSIMISM = 1.0  # far from all evaluations, expect a loss this many deviations above their mean
OPTIMISM = 1.2  # deviations taken off each prediction
FEW = 12  # points whose spread says nothing yet


class Screen:
    """Built from evaluated points, best first. Each pick makes its neighbours less attractive to the next."""

    def __init__(self, points: np.ndarray, losses: np.ndarray, candidates: np.ndarray, ordered: np.ndarray) -> None:
        self._candidates, self._ordered = candidates, ordered
        # As the points gather round an optimum, the model looks closer.
        spread = math.sqrt(self._squared_distances(points[:1], points).mean())
        self._length = min(LENGTH, spread + 1e-9) if len(points) > FEW else LENGTH
        targets = _warped(losses) - PESSIMISM
        inverse = np.linalg.inv(self._kernel(points, points) + NOISE * np.eye(len(points)))
        self._cross = self._kernel(candidates, points)
        self._weights = self._cross @ inverse
        self._mean = self._weights @ targets
        self._variance = 2 - (self._weights * self._cross).sum(axis=1)
        self._bonus = OPTIMISM * math.sqrt(targets @ inverse @ targets / len(points))
        self._picked: list[np.ndarray] = []

    def ranking(self) -> list[int]:
        bounds = self._mean - self._bonus * np.sqrt(self._variance.clip(0))
        return np.argsort(bounds, kind="stable").tolist()

    def pick(self, index: int) -> None:
        """Lower the variances as if this candidate had been evaluated."""
        prior = self._kernel(self._candidates, self._candidates[index : index + 1])[:, 0]
        covariance = prior - self._weights @ self._cross[index] - sum(each * each[index] for each in self._picked)
        self._picked.append(covariance / math.sqrt(max(self._variance[index], 0) + NOISE))
        self._variance -= self._picked[-1] ** 2

    def _squared_distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        gaps = a[:, None] - b
        gaps[..., ~self._ordered] = LENGTH * (gaps[..., ~self._ordered] != 0)
        return np.einsum("ijk,ijk->ij", gaps, gaps)

    def _kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Matérn 5/2, plus a constant for the unknown mean."""
        r = np.sqrt(5 * self._squared_distances(a, b)) / self._length
        return (1 + r + r * r / 3) * np.exp(-r) + 1


def _warped(losses: np.ndarray) -> np.ndarray:
    """Standardised logarithms, so that neither the unit of the loss nor a few very bad settings matter."""
    finite = losses[np.isfinite(losses)]
    if not len(finite):
        return np.zeros(len(losses))
    excess = finite - finite[0]
    logs = np.log1p(excess / (excess[len(excess) // 2] or excess[-1] or 1))
    logs = np.append(logs, np.full(len(losses) - len(finite), logs[-1] + 1))
    return (logs - logs.mean()) / (logs.std() or 1)
