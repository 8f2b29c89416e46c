"""Ridge regression on the labels: linear, and with a kernel.

scikit-learn's KernelRidge has no leave-one-out scores, and predicts through a rows x labels matrix.
"""

import numpy as np
import scipy  # it loads `linalg` only when that is first used

from autodal_mpi.features.encoding import View
from autodal_mpi.kernels.distances import GROUP, TILE, kernel_sums
from autodal_mpi.kernels.simd import aligned_zeros
from autodal_mpi.model.labels import centred, others_mean
from autodal_mpi.model.metrics import Discriminant, Focus


class KernelRidge:
    """The kernel is 1 / (1 + d² / width)⁴: much like a Gaussian, and it needs no exponential."""

    def __init__(
        self, inputs: Focus | Discriminant, view: View, targets: np.ndarray, width: float, penalty: float
    ) -> None:
        points = inputs.points(view)
        factor = _factor(kernel_matrix(points, width), penalty)
        weights, _ = scipy.linalg.lapack.spotrs(factor, centred(targets).astype(np.float32))
        padding = [(0, -len(points) % GROUP), (0, 0)]
        self._points, self._weights = np.pad(points, padding), np.ascontiguousarray(np.pad(weights, padding))
        self._inputs, self._width = inputs, width

    def scores(self, view: View) -> np.ndarray:
        sums = aligned_zeros(self._weights.shape[1], len(view.tiles) * TILE)
        kernel_sums(self._points, self._weights, self._width, self._inputs.tiles(view), sums)
        return sums[:, : len(view)]


def kernel_matrix(points: np.ndarray, width: float) -> np.ndarray:
    points = centred(points.astype(float))  # an outlier's distances would cancel in float32
    lengths = np.square(points).sum(axis=1, keepdims=True)
    ones = np.ones_like(lengths)
    kernel = (np.hstack([-2 * points, lengths + width, ones]) @ np.hstack([points, ones, lengths]).T).astype(np.float32)
    np.divide(width, np.clip(kernel, width, 1000 * width, out=kernel), out=kernel)
    return np.square(np.square(kernel, out=kernel), out=kernel)


def kernel_held_out(kernel: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Exact leave-one-out scores. The kernel is overwritten."""
    root, _ = scipy.linalg.lapack.strtri(_factor(kernel, penalty), overwrite_c=True)
    both = root @ (root.T @ np.column_stack([targets, np.ones(len(targets))]).astype(np.float32))
    shares = others_mean(targets)
    return targets - shares - (both[:, :-1] - both[:, -1:] * shares) / np.einsum("ij,ij->i", root, root)[:, None]


def _factor(kernel: np.ndarray, penalty: float) -> np.ndarray:
    kernel[np.diag_indices_from(kernel)] = 1 + penalty
    factor, failed = scipy.linalg.lapack.spotrf(kernel.T, overwrite_a=True)
    if failed:
        raise ArithmeticError("the kernel matrix is not positive definite")
    return factor


class LinearRidge:
    def __init__(self, components: int, view: View, targets: np.ndarray, penalty: float) -> None:
        points = view.points(components).astype(float)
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
