"""scikit-learn's Gaussian process on a pool of numbers: `python -m benchmarks.peers.process POOL RUN.h5 SEED`.

It has a Matérn kernel with one length scale per column, and asks about the rows of largest variance.
"""

import sys

import h5py
import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.preprocessing import scale

from benchmarks.saving import BATCH, BUDGET

SHORTLIST = 500


def batch_from(covariance: np.ndarray) -> list[int]:
    """Each pick counts as answered, or all would lie side by side."""
    picks: list[int] = []
    for _ in range(BATCH):
        picks.append(row := int(covariance.diagonal().argmax()))
        covariance = covariance - np.outer(covariance[row], covariance[row]) / covariance[row, row]
    return picks


def main(pool: str, run: str, seed: str) -> None:
    with h5py.File(pool) as file:
        rows, values = scale(file["X"][:].astype(float)), file["y"][:]
    kernel = ConstantKernel() * Matern(np.full(rows.shape[1], rows.shape[1] ** 0.5), nu=2.5) + WhiteKernel(0.1)
    model, errors = GaussianProcessRegressor(kernel, normalize_y=True), [np.nan]
    known = np.random.default_rng(int(seed)).choice(len(rows), BATCH, replace=False)
    while len(known) <= BUDGET:
        predicted, deviations = model.fit(rows[known], values[known]).predict(rows, return_std=True)
        predicted[known], deviations[known] = values[known], -1
        errors.append(np.sqrt(np.mean(np.square(predicted - values))))
        shortlist = np.argsort(-deviations)[: min(SHORTLIST, len(rows) - len(known))]
        known = np.append(known, shortlist[batch_from(model.predict(rows[shortlist], return_cov=True)[1])])
    with h5py.File(run, "w") as file:  # the name in autodal's run file, so that one reader serves both
        file["rounds/error"] = errors


if __name__ == "__main__":
    main(*sys.argv[1:])
