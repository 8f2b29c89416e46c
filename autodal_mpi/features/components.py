"""Principal axes of a sample, and how many of them hold more than noise."""

from typing import Any

import numpy as np

EXACT_COLUMNS = 640  # with more, a randomised decomposition is faster
OVERSAMPLING, POWER_STEPS = 8, 2


def principal_axes(matrix: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values of a dense or sparse matrix, and their right vectors as rows."""
    if matrix.shape[1] <= EXACT_COLUMNS and isinstance(matrix, np.ndarray):
        squares, axes = np.linalg.eigh(matrix.T @ matrix)
        return np.sqrt(np.maximum(squares[::-1][:count], 0)), axes.T[::-1][:count]
    # Halko, Martinsson and Tropp's range finder. Importing scikit-learn's would take longer than running it.
    basis = np.random.default_rng(0).standard_normal((matrix.shape[0], count + OVERSAMPLING), np.float32)
    for _ in range(POWER_STEPS + 1):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    sketch = matrix.T @ basis
    squares, turn = np.linalg.eigh((sketch.T @ sketch).astype(float))
    strengths = np.sqrt(np.maximum(squares[::-1][:count], 0))
    axes = (sketch @ turn[:, ::-1][:, :count].astype(np.float32)).T
    return strengths, unit_rows(axes) * (strengths > 1e-3 * strengths[0])[:, None]


def signal_rank(strengths: np.ndarray, rows: int, columns: int) -> int:
    """How many components hold nine tenths of the variance that stands above Marchenko and Pastur's edge for noise."""
    variances = np.square(strengths, dtype=float)
    edge = variances[min(columns // 2, len(variances) - 1)] * (1 + (columns / rows) ** 0.5) ** 2
    held = np.cumsum(np.maximum(variances - edge, 0))
    return int(np.searchsorted(held, 0.9 * held[-1])) + 1


def unit_rows(features: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", features, features, dtype=float))[:, None]
    return features / np.clip(lengths, 1e-30, 1e38).astype(np.float32)
