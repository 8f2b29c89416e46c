"""A fitted model that stands alone: it needs no pool, no run and no other rank."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from autodal_mpi.features.encoding import EncodedRows, Encoder
from autodal_mpi.model.blend import Blend
from autodal_mpi.model.members.catalogue import MEMBERS, installed_member
from autodal_mpi.model.members.protocol import Member, Scorer, TrainingSet
from autodal_mpi.model.neighbours import nearest_in
from autodal_mpi.model.unseen import UnseenClasses
from autodal_mpi.parallel.threads import thread_map, threads_open
from autodal_mpi.storage.inputs import Inputs
from autodal_mpi.storage.records import from_arrays, stored
from autodal_mpi.storage.run import Predictions

ANCHORS = 3072  # rows of the pool, and as many labels at most, stand in for its graph
BLOCK_ROWS, BLOCK_VALUES = 4096, 1 << 20


class Predictor(Protocol):
    def predict(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities, classes x rows, and which rows no label reaches."""


@stored("anchored blend")
@dataclass(frozen=True)
class AnchoredBlend:
    """A new row is joined to its nearest anchors, which hold what spreading found on the whole graph."""

    blend: Blend
    k: int
    width: float
    points: np.ndarray
    spreading: np.ndarray  # anchors x classes
    probability: np.ndarray
    unreached: np.ndarray

    def predict(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        points = rows.points(self.points.shape[1]).clip(-1e15, 1e15)
        nearest, distances = nearest_in(self.points, points, min(self.k, len(self.points)))
        weights = np.exp((distances[:, :1] - distances) / (2 * self.width**2 * distances[:, -1:] + 1e-30))
        weights /= weights.sum(axis=1, keepdims=True)

        def around(values: np.ndarray) -> np.ndarray:
            return np.asarray(
                sum(share[:, None] * values[each] for share, each in zip(weights.T, nearest.T, strict=True))
            )

        amount, blended = self.blend.smoothing, self.blend.probability(around(self.spreading), rows)
        smoothed = (1 - amount) * blended + amount * around(self.probability).T
        return self.blend.sharpened(smoothed), self.unreached[nearest].all(axis=1)


@stored("nearest anchor")
@dataclass(frozen=True)
class NearestAnchor:
    """A new row follows the anchor whose columns are nearest."""

    points: np.ndarray
    probability: np.ndarray  # anchors x classes
    unreached: np.ndarray

    def predict(self, rows: EncodedRows) -> tuple[np.ndarray, np.ndarray]:
        nearest = nearest_in(self.points.clip(-1e15, 1e15), rows.columns.clip(-1e15, 1e15), 1)[0][:, 0]
        return np.ascontiguousarray(self.probability[nearest].T), self.unreached[nearest]


@stored("refit")
@dataclass(frozen=True)
class Refit:
    """What a file holds in place of a user's own member, whose fitted form could be stored only as a pickle."""

    training: TrainingSet
    params: dict[str, Any]

    def scores(self, rows: EncodedRows) -> np.ndarray:
        raise AssertionError("`FittedModel.with_members` has to fit it again")


@stored("model")
@dataclass(frozen=True)
class FittedModel:
    encoder: Encoder
    forms: tuple[str, ...]  # of the encoded rows
    predictor: Predictor | None  # None while only one class has a label
    unseen: UnseenClasses
    emphasis: np.ndarray  # a factor per class, applied before deciding
    present: np.ndarray  # each class's number in the run, where some may have no label
    class_count: int

    def predict(self, inputs: Inputs) -> Predictions:
        step = min(BLOCK_ROWS, BLOCK_VALUES // len(self.present))
        classes, unreached = np.empty(len(inputs), np.int32), np.zeros(len(inputs), bool)
        probability = np.zeros((len(inputs), self.class_count), np.float32)

        def predict_block(start: int) -> None:
            block = slice(start, start + step)
            rows = self.encoder.encode(inputs[block], self.forms)
            found = np.ones((1, len(rows)), np.float32)
            if self.predictor:
                found, unreached[block] = self.predictor.predict(rows)
            classes[block] = self.present[(found * self.emphasis[:, None]).argmax(axis=0)]
            probability[block, self.present] = self.unseen.discount(rows, found).T

        thread_map(predict_block, range(0, len(inputs), step))
        return Predictions(classes, probability, unreached)

    def with_members(self, members: Mapping[str, Member]) -> "FittedModel":
        """Ready to predict: the user's own members, given by name, and installed ones are fitted again."""
        if not isinstance(self.predictor, AnchoredBlend):
            return self
        with threads_open():
            scorers: dict[str, Scorer] = {
                name: (members.get(name) or installed_member(name)).fit(each.training, each.params)
                if isinstance(each, Refit)
                else each
                for name, each in self.predictor.blend.scorers.items()
            }
        return replace(self, predictor=replace(self.predictor, blend=replace(self.predictor.blend, scorers=scorers)))


def model_from_arrays(arrays: Mapping[str, np.ndarray]) -> FittedModel:
    for name in MEMBERS.built_in:
        MEMBERS.get(name)  # importing a member makes its records known
    return from_arrays(arrays)
