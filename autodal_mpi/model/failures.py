"""Where the oracle fails, learnt from the rows that it has and has not answered."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.model.labels import stratified_folds
from autodal_mpi.model.members.discriminant import Discriminant
from autodal_mpi.model.members.protocol import FOLDS, Scorer, TrainingSet
from autodal_mpi.storage.records import stored

SHARPNESS = 1.6  # ridge regression is timid: it gives 0.8 deep inside a region where every call has failed


@stored("failures")
@dataclass(frozen=True)
class Failures:
    scorer: Scorer
    share: float
    factor: float  # 0 if failures are scattered, and say nothing about their neighbours

    @staticmethod
    def of(rows: EncodedRows, failed: np.ndarray) -> "Failures":
        member, folds = Discriminant(), stratified_folds(failed, FOLDS, np.random.default_rng(0))
        calls = TrainingSet(rows, failed, 2, np.ones((len(rows), 1)), folds, rows, np.zeros(0), 0)
        params, held_out = member.tune(calls, {})
        has_pattern = calls.loss(held_out) < calls.loss(0 * held_out) or calls.classes.sum() < 3
        return Failures(member.fit(calls, params), float(calls.shares[1]), SHARPNESS * has_pattern)

    def chances(self, rows: EncodedRows) -> np.ndarray:
        return np.clip(self.share + self.factor * self.scorer.scores(rows)[1], 0, 1)
