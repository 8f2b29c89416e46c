"""The weighted graph of one shard, with the labelled rows of other shards attached as guests."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.kernels.edges import hops_from, symmetric_graph, with_new_rows
from autodal_mpi.storage.records import stored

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


@stored("scale-free graph")
@dataclass(frozen=True)
class ScaleFreeGraph(Graph):
    radii: np.ndarray
    bounds: np.ndarray  # the least and the most that a radius may be
    width: float

    def with_guests(self, nearest: np.ndarray, distances: np.ndarray) -> Graph:
        """Guests are numbered after the nodes. They choose neighbours among both, and no node chooses them."""
        own = _radii(distances).clip(*self.bounds)
        weights = _weights(nearest, distances, own, np.append(self.radii, own), self.width)
        return Graph(*with_new_rows(self.starts, self.columns, self.values, self.degrees, nearest, weights))


def scale_free_graph(
    nearest: np.ndarray, distances: np.ndarray, k: int, width: float, local: bool = True
) -> ScaleFreeGraph:
    """exp(-d² / 2 width² r_i r_j) to the k nearest, and W + Wᵀ, which favours mutual neighbours.

    r is a row's distance to its k-th neighbour if `local`, else the median of those.
    """
    radii = _radii(distances[:, :k])
    # Rows with k duplicates have no radius of their own.
    bounds = np.array(
        [max(0.01 * radii.mean(), 1e-12), np.inf] if local else [np.median(radii) + 1e-12] * 2, np.float32
    )
    radii = radii.clip(*bounds)
    weights = _weights(nearest[:, :k], distances[:, :k], radii, radii, width)
    starts, columns, values, degrees = symmetric_graph(nearest, weights)
    return ScaleFreeGraph(starts, columns, values, degrees, radii, bounds, width)


def _radii(distances: np.ndarray) -> np.ndarray:
    last = distances[:, -1]
    return np.sqrt(last if np.isfinite(last).all() else distances.max(axis=1, initial=0, where=np.isfinite(distances)))


def _weights(
    nearest: np.ndarray, distances: np.ndarray, own: np.ndarray, radii: np.ndarray, width: float
) -> np.ndarray:
    """An infinite distance is no edge."""
    unit = np.float32(0.5**0.5 / width)
    with np.errstate(over="ignore"):
        exponent = (unit / radii).take(nearest) * (-unit / own)[:, None] * distances
    weights = np.exp(np.maximum(exponent, np.float32(np.log(FAINTEST)), out=exponent), out=exponent)
    return (weights * np.isfinite(distances)).astype(float)
