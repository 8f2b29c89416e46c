"""Kernel ridge regression on the labels.

scikit-learn's KernelRidge has no leave-one-out scores, and predicts through a rows x labels matrix.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy.linalg

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.kernels.distances import GROUP, TILE, kernel_sums
from autodal_mpi.kernels.simd import aligned_zeros
from autodal_mpi.model.labels import centred, others_mean
from autodal_mpi.storage.records import stored

# Width and penalty: local and smooth, broad and exact, broad and smooth. Points have a total variance of 1.
KERNELS = ({"reach": 1.5, "penalty": 0.2}, {"reach": 6.0, "penalty": 0.03}, {"reach": 6.0, "penalty": 0.4})


class Metric(Protocol):
    """A distance that was learnt from the labels, as a map from rows to points."""

    def points(self, rows: EncodedRows) -> np.ndarray: ...
    def tiles(self, rows: EncodedRows) -> np.ndarray: ...


@stored("kernel ridge")
@dataclass(frozen=True)
class KernelRidge:
    """The kernel is 1 / (1 + d² / width)⁴: much like a Gaussian, and it needs no exponential."""

    metric: Metric
    width: float
    points: np.ndarray
    weights: np.ndarray

    @staticmethod
    def of(metric: Metric, rows: EncodedRows, targets: np.ndarray, width: float, penalty: float) -> "KernelRidge":
        points = metric.points(rows)
        factor = scipy.linalg.cho_factor(_penalised(kernel_matrix(points, width), penalty).T, overwrite_a=True)
        weights = scipy.linalg.cho_solve(factor, centred(targets).astype(np.float32))
        padding = [(0, -len(points) % GROUP), (0, 0)]
        return KernelRidge(metric, width, np.pad(points, padding), np.ascontiguousarray(np.pad(weights, padding)))

    def scores(self, rows: EncodedRows) -> np.ndarray:
        sums = aligned_zeros(self.weights.shape[1], len(rows.tiles) * TILE)
        kernel_sums(self.points, self.weights, float(self.width), self.metric.tiles(rows), sums)
        return sums[:, : len(rows)]


def kernel_matrix(points: np.ndarray, width: float) -> np.ndarray:
    points = centred(points.astype(float))  # an outlier's distances would cancel in float32
    lengths = np.square(points).sum(axis=1, keepdims=True)
    ones = np.ones_like(lengths)
    kernel = (np.hstack([-2 * points, lengths + width, ones]) @ np.hstack([points, ones, lengths]).T).astype(np.float32)
    np.divide(width, np.clip(kernel, width, 1000 * width, out=kernel), out=kernel)
    return np.square(np.square(kernel, out=kernel), out=kernel)


def kernel_held_out(kernel: np.ndarray, targets: np.ndarray, penalty: float, first: int = 0) -> np.ndarray:
    """Exact leave-one-out scores of the labels from `first` on, which need only that corner of the inverse."""
    factor = scipy.linalg.cholesky(_penalised(kernel, penalty).T, check_finite=False)
    right = np.column_stack([targets, np.ones(len(targets))]).astype(np.float32)
    root = scipy.linalg.get_lapack_funcs("trtri", (factor,))(factor[first:, first:])[0]
    both = root @ scipy.linalg.solve_triangular(factor, right, "T", check_finite=False)[first:]
    shares = others_mean(targets)[first:]
    return (
        targets[first:] - shares - (both[:, :-1] - both[:, -1:] * shares) / np.einsum("ij,ij->i", root, root)[:, None]
    )


def _penalised(kernel: np.ndarray, penalty: float) -> np.ndarray:
    kernel[np.diag_indices_from(kernel)] = 1 + penalty
    return kernel
