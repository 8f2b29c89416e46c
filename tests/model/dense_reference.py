"""The paper's formulas on dense float64 matrices. Nothing here comes from the product."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans


def weights(points, sigma, k=None):
    squares = cdist(points, points, "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    w = np.exp(-squares / (2 * sigma**2))
    if k is not None:
        np.put_along_axis(w, np.argsort(squares, axis=1, kind="stable")[:, k:], 0, axis=1)
    return np.maximum(w, w.T)


def normalised(w):
    degrees = w.sum(axis=1)
    return w / np.sqrt(np.outer(degrees, degrees))


def label_matrix(rows, nodes, classes):
    y = np.zeros((rows, classes.max() + 1))
    y[nodes, classes] = 1
    return y


def spread(w, y, mu):
    """The limit of equation (1)."""
    alpha = 1 / (1 + mu)
    return (1 - alpha) * np.linalg.solve(np.eye(len(w)) - alpha * normalised(w), y)


def row_shares(f):
    return f / f.sum(axis=1, keepdims=True)


def c1(w, f):
    scaled = f / np.sqrt(w.sum(axis=1))[:, None]
    return (w * cdist(scaled, scaled, "sqeuclidean")).sum() / 2


def c2(f, y, mu):
    return mu * np.square(f - y).sum() / 2


def entropies(probability):
    return -(probability * np.log(probability + 1e-300)).sum(axis=1)


def most_uncertain(probability, h):
    """The top floor(h / c) rows of each k-means cluster."""
    c = probability.shape[1]
    clusters = KMeans(c, init=np.eye(c), n_init=1, tol=0).fit_predict(probability)
    order = np.argsort(-entropies(probability))
    return np.concatenate([order[clusters[order] == cluster][: h // c] for cluster in range(c)])


def c3(probability, h):
    return -0.5 * entropies(probability)[most_uncertain(probability, h)].sum()


def matrix_of(graph):
    return csr_array((graph.values, graph.columns, graph.starts), (len(graph),) * 2).toarray().astype(float)
