"""Ridge regression on a few components, or on all."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.model.labels import centred, others_mean
from autodal_mpi.model.members.protocol import Member, MemberParams, TrainingSet
from autodal_mpi.settings import CLASSES, NUMBERS
from autodal_mpi.storage.records import stored

FEW_COMPONENTS = 6
PENALTIES = (0.1, 1.0)


@stored("planes")
@dataclass(frozen=True)
class Planes:
    weights: np.ndarray  # classes x components
    offsets: np.ndarray

    def scores(self, rows: EncodedRows) -> np.ndarray:
        tiled = self.weights @ rows.tiles[:, : self.weights.shape[1]]
        scores = tiled.transpose(1, 0, 2).reshape(len(self.weights), -1)[:, : len(rows)] + self.offsets[:, None]
        return np.clip(scores, -2, 2, out=scores)  # or one outlier would outvote every other member


class Linear(Member):
    tasks = (CLASSES, NUMBERS)
    prior = 0.7  # it shares its ground with logistic regression

    def trials(self, training: TrainingSet) -> Sequence[MemberParams]:
        counts = dict.fromkeys([training.rows.tiles.shape[1], FEW_COMPONENTS])
        return [{"components": count, "penalty": penalty} for count in counts for penalty in PENALTIES]

    def fit(self, training: TrainingSet, params: MemberParams) -> Planes:
        points = training.rows.points(params["components"]).astype(float)
        weights = _projector(centred(points), params["penalty"]) @ training.targets
        return Planes(weights.T.astype(np.float32), (-points.mean(axis=0) @ weights).astype(np.float32))

    def held_out(self, training: TrainingSet, params: MemberParams) -> np.ndarray:
        return plane_held_out(training.rows.points(params["components"]), training.targets, params["penalty"])


def plane_held_out(points: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Exact leave-one-out scores."""
    points = centred(points.astype(float))
    projector = _projector(points, penalty)
    leverage = np.einsum("ij,ji->i", points, projector)[:, None] + 1 / len(points)
    residuals = centred(targets) - points @ (projector @ targets)
    return targets - residuals / np.maximum(1 - leverage, 1e-9) - others_mean(targets)


def _projector(points: np.ndarray, penalty: float) -> np.ndarray:
    return np.linalg.solve(points.T @ points + penalty * np.eye(points.shape[1]), points.T)
