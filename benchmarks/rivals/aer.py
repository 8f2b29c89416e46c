"""Approximated error reduction on a hierarchical anchor graph (Fu et al. 2018)."""

from functools import reduce
from operator import matmul

import numpy as np
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from benchmarks.campaign import UNKNOWN, normalised
from benchmarks.rivals.graph import links, one_hot

LINKS = 3
SMOOTHNESS, RIDGE = 0.01, 1e-6
FINEST, COARSEST = 8000, 500
AT_ONCE = 20_000  # candidates: among noisy rows, one anchor can have a million children


def layer_sizes(rows: int) -> np.ndarray:
    return np.geomspace(min(rows // 2, FINEST), np.clip(rows // 8, LINKS, COARSEST), 3).round().astype(int)


class Aer:
    """Nodes number the rows first and then each layer of anchors. A node's parent is its nearest anchor above."""

    def __init__(self, features: np.ndarray, class_count: int, seed: int) -> None:
        self.class_count = class_count
        items, layers, self.parents, self.row_of = features, [], [], np.arange(len(features))
        for size in layer_sizes(len(features)):
            anchors = MiniBatchKMeans(size, init="random", n_init=1, max_iter=10, random_state=seed).fit(items)
            distances, nearest = NearestNeighbors(n_neighbors=LINKS).fit(anchors.cluster_centers_).kneighbors(items)
            items, layer = anchors.cluster_centers_, links(distances, nearest, size)
            layers.append(sparse.diags_array(1 / layer.sum(axis=1)) @ layer)
            self.parents.append(nearest[:, 0])
            self.row_of = np.append(self.row_of, pairwise_distances_argmin(items, features))
        self.z = reduce(matmul, layers).tocsr()
        self.gram = (self.z.T @ self.z).toarray()
        cross = (self.z.T @ layers[0]).toarray()
        self.roughness = self.gram - (cross / layers[0].sum(axis=0).clip(1e-12)) @ cross.T
        self.starts = np.cumsum([0, *(layer.shape[0] for layer in layers), len(items)])
        self.parent = np.concatenate([up + start for up, start in zip(self.parents, self.starts[1:], strict=False)])
        self.candidates = np.arange(*self.starts[-2:])

    def fit(self, known: np.ndarray) -> None:
        self.asked = known != UNKNOWN
        labelled = self.z[self.asked].toarray()
        self.inverse = np.linalg.inv(
            labelled.T @ labelled + SMOOTHNESS * self.roughness + RIDGE * np.eye(len(self.gram))
        )
        self.scores = self.z @ (self.inverse @ labelled.T @ one_hot(known[self.asked], self.class_count))
        positive = self.scores.clip(0)
        self.shares = normalised(positive / positive.sum(axis=0).clip(1e-12))

    def probability(self) -> np.ndarray:
        return self.shares

    def impact(self, rows: np.ndarray) -> np.ndarray:
        """The expected squared change of all scores if a row were labelled with one of its two likeliest classes."""
        z = self.z[rows].toarray()
        solved = z @ self.inverse
        reach = ((solved @ self.gram) * solved).sum(axis=1) / (1 + (solved * z).sum(axis=1)) ** 2
        scores, shares = self.scores[rows], self.shares[rows]
        surprise = 1 - 2 * scores + (scores**2).sum(axis=1, keepdims=True)  # ‖e_r − F_q‖² for each class r
        return reach * np.take_along_axis(shares * surprise, np.argsort(shares, axis=1)[:, -2:], axis=1).sum(axis=1)

    def subtree_sums(self, values: np.ndarray) -> np.ndarray:
        sums = [values]
        for parents, size in zip(self.parents, np.diff(self.starts[1:]), strict=True):
            sums.append(np.bincount(parents, sums[-1], size))
        return np.concatenate(sums)

    def open_asked(self) -> None:
        """Replace each candidate whose row has been asked about by its children."""
        while (spent := self.asked[self.row_of[self.candidates]]).any():
            children = np.flatnonzero(np.isin(self.parent, self.candidates[spent]))
            self.candidates = np.append(self.candidates[~spent], children)

    def query(self, size: int) -> np.ndarray:
        errors = 1 - 2 * self.shares.max(axis=1) + (self.shares**2).sum(axis=1)
        mean, below = errors.mean(), self.subtree_sums(errors.clip(0))
        batch: list[int] = []
        while len(batch) < size:  # again only if there are fewer candidates than the batch has rows
            self.open_asked()
            rows = self.row_of[self.candidates]
            impacts = np.concatenate([self.impact(part) for part in np.array_split(rows, 1 + len(rows) // AT_ONCE)])
            gains = impacts.clip(0) ** mean * below[self.candidates] ** (1 - mean)
            batch += list(dict.fromkeys(rows[np.argsort(-gains)]))[: size - len(batch)]
            self.asked[batch] = True
        return np.array(batch)
