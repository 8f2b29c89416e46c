"""The peers' learners. Each imports its library when it is made, so that none is timed with another's start-up."""

from typing import Any

import numpy as np

from benchmarks.campaign import UNKNOWN, normalised

NEIGHBOURS = 10


class Margin:
    """scikit-activeml's margin sampling around a scikit-learn classifier."""

    def __init__(self, features: np.ndarray, estimator: Any, class_count: int, seed: int) -> None:
        from skactiveml.classifier import SklearnClassifier
        from skactiveml.pool import UncertaintySampling

        self.features = features
        self.model = SklearnClassifier(estimator, classes=range(class_count), missing_label=UNKNOWN, random_state=seed)
        self.strategy = UncertaintySampling("margin_sampling", missing_label=UNKNOWN, random_state=seed)

    def fit(self, known: np.ndarray) -> None:
        self.known = known.copy()
        self.model.fit(self.features[known != UNKNOWN], known[known != UNKNOWN])

    def probability(self) -> np.ndarray:
        return self.model.predict_proba(self.features)

    def query(self, size: int) -> np.ndarray:
        return self.strategy.query(self.features, self.known, self.model, fit_clf=False, batch_size=size)


def forest(features: np.ndarray, class_count: int, seed: int, jobs: int = -1) -> Margin:
    from sklearn.ensemble import RandomForestClassifier

    return Margin(features, RandomForestClassifier(100, n_jobs=jobs, random_state=seed), class_count, seed)


class Graph:
    """One of GraphLearning's solvers, with its smallest-margin acquisition function."""

    def __init__(self, solver: Any, class_count: int) -> None:
        self.solver, self.class_count = solver, class_count

    def fit(self, known: np.ndarray) -> None:
        self.candidates, rows = np.flatnonzero(known == UNKNOWN), np.flatnonzero(known != UNKNOWN)
        seen, codes = np.unique(known[rows], return_inverse=True)  # GraphLearning wants classes with no gaps
        self.scores = np.zeros((len(known), self.class_count))
        self.scores[:, seen] = normalised(self.solver.fit(rows, codes))

    def probability(self) -> np.ndarray:
        return self.scores

    def query(self, size: int) -> np.ndarray:
        from graphlearning.active_learning import unc_sampling

        return self.candidates[np.argsort(-unc_sampling().compute(self.scores, self.candidates))[:size]]


def faiss_neighbours(features: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row and its k nearest, with their distances, from an inverted-file index."""
    import faiss

    index = faiss.index_factory(features.shape[1], f"IVF{int(np.sqrt(len(features)))},Flat")
    index.cp.max_points_per_centroid = 64
    index.nprobe = 4
    index.train(features)
    index.add(features)
    squared, rows = index.search(features, k + 1)
    missing = rows < 0  # the cells searched held too few rows: a link to the row itself is dropped later
    return np.where(missing, np.arange(len(rows))[:, None], rows), np.sqrt(np.where(missing, 0, squared).clip(0))


def weights(rows: np.ndarray, distances: np.ndarray, k: int = NEIGHBOURS) -> Any:
    from graphlearning import weightmatrix

    # GraphLearning divides by the k-th distance, which is 0 among duplicate rows.
    return weightmatrix.knn(None, k, knn_data=(rows, distances.astype(float) + 1e-9))


def random_walk(graph: Any, class_count: int, **settings: float) -> Graph:
    from graphlearning import ssl

    return Graph(ssl.randomwalk(graph, **settings), class_count)
