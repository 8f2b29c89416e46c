"""scikit-learn's perceptron on the components."""

import warnings
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.model.losses import softmax
from autodal_mpi.model.members.protocol import Member, MemberParams, TrainingSet
from autodal_mpi.search.space import Integer
from autodal_mpi.storage.records import stored

ITERATIONS = 100  # the budget, whether or not it has converged
PENALTY = 0.05


@stored("layers")
@dataclass(frozen=True)
class Layers:
    weights: tuple[np.ndarray, ...]
    offsets: tuple[np.ndarray, ...]
    shares: np.ndarray

    def scores(self, rows: EncodedRows) -> np.ndarray:
        values = rows.points()
        for depth, (weights, offsets) in enumerate(zip(self.weights, self.offsets, strict=True)):
            values = (np.maximum(values, 0) if depth else values) @ weights + offsets
        present, scores = np.flatnonzero(self.shares), np.zeros((len(self.shares), len(rows)), np.float32)
        # For two classes there is one output, the second's.
        scores[present] = softmax(np.pad(values.T, [(len(present) - values.shape[1], 0), (0, 0)]))
        return scores - self.shares[:, None]


class Neural(Member):
    space = (Integer("depth", 1, 3, limits=(1, 8)), Integer("units", 8, 128, log=True, limits=(1, 1024)))
    usual = MappingProxyType({"depth": 1, "units": 32})
    on_request = True

    def fit(self, training: TrainingSet, params: MemberParams) -> Layers:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        # A context manager would restore the filters under other threads.
        warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")
        layers, seed = (params["units"],) * params["depth"], training.seed % 2**32
        network = MLPClassifier(layers, solver="lbfgs", alpha=PENALTY, max_iter=ITERATIONS, random_state=seed)
        network.fit(training.rows.points(), training.classes)
        return Layers(tuple(network.coefs_), tuple(network.intercepts_), training.shares)
