"""The weighted graph of one shard, with the labelled rows of other shards attached as guests."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.kernels.edges import hops_from, symmetric_graph

FAINTEST = 1e-3  # a local weight never falls below this, so that an outlier stays attached


@dataclass(frozen=True)
class Graph:
    """S = D^-1/2 W D^-1/2 in CSR form, and the diagonal of D."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    degrees: np.ndarray

    def __len__(self) -> int:
        return len(self.degrees)

    def hops(self, sources: np.ndarray) -> np.ndarray:
        return hops_from(self.starts, self.columns, self.values, sources.astype(np.int64))


def scale_free_graph(nearest: np.ndarray, distances: np.ndarray, k: int, width: float, local: bool = True) -> Graph:
    """exp(-d² / 2 width² r_i r_j) to the k nearest, and W + Wᵀ, which favours mutual neighbours.

    r is a row's distance to its k-th neighbour if `local`, else the median of those.
    """
    distances = distances[:, :k]
    real = np.isfinite(distances)
    if not real.all():
        distances = np.where(real, distances, np.float32(0))
    radii = np.sqrt(distances[:, -1] if real.all() else distances.max(axis=1))
    # Rows with k duplicates have no radius of their own.
    radii = (
        np.maximum(radii, max(0.01 * radii.mean(), 1e-12)) if local else np.full_like(radii, np.median(radii) + 1e-12)
    )
    sharpness = np.float32(0.5**0.5 / width) / radii
    exponent = sharpness.take(nearest[:, :k])
    exponent *= sharpness[:, None]
    exponent *= -distances
    weights = np.exp(np.maximum(exponent, np.float32(np.log(FAINTEST)), out=exponent), out=exponent)
    return Graph(*symmetric_graph(nearest, (weights * real).astype(float)))
