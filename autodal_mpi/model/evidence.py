"""The evidence for a Gaussian process with one length scale per column."""

import numpy as np
import scipy.linalg

WIDTH = 4.0  # the kernel is 1 / (1 + d² / WIDTH)⁴, which did better than Matérn's on eight public regressions


def bell(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The fourth root of the kernel."""
    squares = np.square(points).sum(axis=1)[:, None] + np.square(others).sum(axis=1) - 2 * points @ others.T
    return WIDTH / (WIDTH + np.maximum(squares, 0, out=squares))


def covariance(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The kernel, and 1 for the unknown mean."""
    return np.square(np.square(bell(points, others))) + 1


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The upper triangle R, where R Rᵀ is the inverse. The matrix is overwritten."""
    factorise, invert = scipy.linalg.get_lapack_funcs(("potrf", "trtri"), (matrix,))
    factor, failed = factorise(matrix.T, overwrite_a=True)
    if failed:
        raise ArithmeticError("the kernel matrix is not positive definite")
    return invert(factor, overwrite_c=True)[0]


def evidence(points: np.ndarray, targets: np.ndarray, noise: float) -> tuple[float, np.ndarray]:
    """Its logarithm for each column of `targets`, at the amplitude that fits best, and the gradient of that.

    The gradient is by the logarithms of a factor on each column of `points`, and of the noise.
    """
    root_kernel = bell(points, points)
    slopes = np.square(np.square(root_kernel))
    root = inverse_root(slopes + 1 + noise * np.eye(len(points), dtype=points.dtype))
    inverse = root @ root.T
    weights = inverse @ targets
    fit = float(np.vdot(weights, targets)) + 1e-12
    surplus = (weights @ weights.T) * (len(points) / fit) - inverse
    slopes *= root_kernel
    slopes *= surplus
    pulls = np.square(points).T @ slopes.sum(axis=1) - (points * (slopes @ points)).sum(axis=0)
    gradient = np.append(-8 / WIDTH * pulls, noise * surplus.trace() / 2).astype(float)
    return float(np.log(root.diagonal()).sum() - len(points) / 2 * np.log(fit)), gradient
