"""From a model's probabilities to a row's class and confidence."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.model.unseen import UnseenClasses
from autodal_mpi.storage.records import stored
from autodal_mpi.storage.run import Predictions


@stored("decisions")
@dataclass(frozen=True)
class Decisions:
    unseen: UnseenClasses | None
    emphasis: np.ndarray  # a factor per class, applied before deciding
    present: np.ndarray  # each class's number in the run, where some may have no label

    record = Predictions

    def finish(self, rows: EncodedRows, outputs: np.ndarray, unreached: np.ndarray, class_count: int) -> Predictions:
        if not len(self.present):
            equal = np.full((len(rows), class_count), 1 / max(class_count, 1), np.float32)
            return Predictions(np.full(len(rows), -1, np.int32), equal, unreached.copy())
        classes = self.present[(outputs * self.emphasis[:, None]).argmax(axis=0)].astype(np.int32)
        probability = np.array(outputs.T, np.float32, order="C")
        if self.unseen:
            self.unseen.discount(rows, probability.T)
        if len(self.present) < class_count:
            probability, known = np.zeros((len(rows), class_count), np.float32), probability
            probability[:, self.present] = known
        return Predictions(classes, probability, unreached.copy())
