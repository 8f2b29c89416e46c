"""The optional neural member: scikit-learn's perceptron on the principal components."""

import warnings

import numpy as np

from autodal_mpi.features.encoding import View
from autodal_mpi.model.labels import others_mean, stratified_folds

FOLDS = 3
ITERATIONS = 100


class Network:
    def __init__(self, points: np.ndarray, targets: np.ndarray, depth: int, width: int, seed: int) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        # The iteration limit is the budget. A context manager would restore filters under other threads.
        warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")
        self._model = MLPClassifier(
            (width,) * depth, solver="lbfgs", alpha=0.05, max_iter=ITERATIONS, random_state=seed % 2**32
        ).fit(points, targets.argmax(axis=1))
        self._shares = targets.mean(axis=0)

    def probability(self, points: np.ndarray) -> np.ndarray:
        probability = np.zeros((len(points), len(self._shares)), np.float32)
        seen = self._model.classes_
        probability[:, seen] = self._model.predict_proba(points) if len(seen) > 1 else 1
        return probability

    def scores(self, view: View) -> np.ndarray:
        return (self.probability(view.points()) - self._shares).T.astype(np.float32)


def network_held_out(points: np.ndarray, targets: np.ndarray, depth: int, width: int, seed: int) -> np.ndarray:
    folds = stratified_folds(targets.argmax(axis=1), FOLDS, np.random.default_rng(seed))
    probability = np.zeros_like(targets)
    for fold in np.unique(folds):
        out = folds == fold
        probability[out] = Network(points[~out], targets[~out], depth, width, seed).probability(points[out])
    return probability - others_mean(targets)
