"""Ridge regression on the labels: linear, and with a Gaussian kernel.

scikit-learn's KernelRidge has no leave-one-out scores, and predicts through a rows x labels matrix.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from autodal_mpi.kernels.distances import GROUP, TILE, gaussian_sums
from autodal_mpi.kernels.lanes import aligned_zeros, from_tiles
from autodal_mpi.model.encoding import View
from autodal_mpi.model.labels import centred, others_mean

FOCUS_FEATURES = 32


@dataclass(frozen=True)
class Components:
    """The leading principal components."""

    count: int

    def tiles(self, view: View) -> np.ndarray:
        return view.tiles

    def points(self, view: View) -> np.ndarray:
        return view.points(self.count)


@dataclass(frozen=True)
class Focus:
    """The features that the forest found most important, each stretched by its importance."""

    features: np.ndarray
    stretch: np.ndarray

    @staticmethod
    def of(importances: np.ndarray, deviations: np.ndarray) -> "Focus":
        features = np.argsort(-importances, kind="stable")[:FOCUS_FEATURES]
        stretch = importances[features] + 1e-9
        return Focus(features, (stretch / np.linalg.norm(stretch * (deviations[features] + 1))).astype(np.float32))

    def tiles(self, view: View) -> np.ndarray:
        codes = view.codes[self.features].reshape(len(self.features), -1, TILE).transpose(1, 0, 2)
        codes = codes[: len(view.tiles)]
        return np.multiply(codes, self.stretch[:, None], out=aligned_zeros(*codes.shape))

    def points(self, view: View) -> np.ndarray:
        return from_tiles(self.tiles(view), len(view))


class KernelRidge:
    def __init__(self, inputs: Components | Focus, view: View, targets: np.ndarray, width: float, penalty: float):
        points = inputs.points(view)
        factor = _factor(gaussian_kernel(points, width), penalty)
        weights, _ = lapack.spotrs(factor, centred(targets).astype(np.float32))
        padding = [(0, -len(points) % GROUP), (0, 0)]
        self._points, self._weights = np.pad(points, padding), np.ascontiguousarray(np.pad(weights, padding))
        self._inputs, self._rate = inputs, 1 / width

    def scores(self, view: View) -> np.ndarray:
        sums = aligned_zeros(self._weights.shape[1], len(view.tiles) * TILE)
        gaussian_sums(self._points, self._weights, self._rate, self._inputs.tiles(view), sums)
        return sums[:, : len(view)]


def gaussian_kernel(points: np.ndarray, width: float) -> np.ndarray:
    """exp(-d² / width) between all points."""
    points = (points - points.mean(axis=0)).astype(float)  # an outlier's distances would cancel in float32
    halves = np.square(points).sum(axis=1, keepdims=True) / 2
    ones = np.ones_like(halves)
    kernel = (np.hstack([points, -halves, ones]) * (2 / width) @ np.hstack([points, ones, -halves]).T).astype(
        np.float32
    )
    return np.exp(np.clip(kernel, -20, 0, out=kernel), out=kernel)


def kernel_held_out(kernel: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Exact leave-one-out scores."""
    root, _ = lapack.strtri(_factor(kernel.copy(), penalty), overwrite_c=True)
    both = root @ (root.T @ np.column_stack([targets, np.ones(len(targets))]).astype(np.float32))
    shares = others_mean(targets)
    return targets - shares - (both[:, :-1] - both[:, -1:] * shares) / np.einsum("ij,ij->i", root, root)[:, None]


def _factor(kernel: np.ndarray, penalty: float) -> np.ndarray:
    kernel[np.diag_indices_from(kernel)] = 1 + penalty
    factor, failed = lapack.spotrf(kernel.T, overwrite_a=True)
    if failed:
        raise ArithmeticError("the kernel matrix is not positive definite")
    return factor


class LinearRidge:
    def __init__(self, inputs: Components, view: View, targets: np.ndarray, penalty: float) -> None:
        points = inputs.points(view).astype(float)
        mean = points.mean(axis=0)
        points -= mean
        projector = np.linalg.solve(points.T @ points + penalty * np.eye(points.shape[1]), points.T)
        weights = projector @ targets
        self._weights, self._offset = weights.T.astype(np.float32), (mean @ weights).astype(np.float32)
        leverage = np.einsum("ij,ji->i", points, projector)[:, None] + 1 / len(points)
        residuals = centred(targets) - points @ weights
        self.held_out = targets - residuals / np.maximum(1 - leverage, 1e-9) - others_mean(targets)

    def scores(self, view: View) -> np.ndarray:
        tiled = self._weights @ view.tiles[:, : self._weights.shape[1]]
        scores = tiled.transpose(1, 0, 2).reshape(len(self._weights), -1)[:, : len(view)] - self._offset[:, None]
        return np.clip(scores, -2, 2, out=scores)  # or one outlier would outvote every other member
