"""Logistic regression on all columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import CODES, EncodedRows
from autodal_mpi.model.labels import others_mean
from autodal_mpi.model.losses import softmax
from autodal_mpi.model.members.protocol import Member, MemberParams, TrainingSet
from autodal_mpi.storage.records import stored

PENALTIES = (0.01, 0.06)  # the columns have a total variance of 1
STEPS = 25
CURVATURE = 0.35  # stands in for the loss's, which is at most 0.5, so that one inverse serves all steps
INTERCEPT = 0.7  # the constant column's value
MOST_WORK = 1 << 26  # labels times columns times classes
ROWS_AT_ONCE = 512  # as floats, they stay in the CPU's cache


@stored("odds")
@dataclass(frozen=True)
class Odds:
    weights: np.ndarray  # classes x columns
    offsets: np.ndarray
    shares: np.ndarray

    def scores(self, rows: EncodedRows) -> np.ndarray:
        parts = range(0, rows.codes.shape[1], ROWS_AT_ONCE)
        logits = np.hstack([self.weights @ rows.codes[:, at : at + ROWS_AT_ONCE].astype(np.float32) for at in parts])
        return softmax(logits[:, : len(rows)] + self.offsets[:, None]) - self.shares[:, None]


class Logistic(Member):
    inputs = CODES

    def trials(self, training: TrainingSet) -> Sequence[MemberParams]:
        affordable = len(training) * len(training.column_types) * training.class_count <= MOST_WORK
        return [{"penalty": penalty} for penalty in PENALTIES if affordable]

    def fit(self, training: TrainingSet, params: MemberParams) -> Odds:
        design, middle, scale = _design(training)
        found = _minimise(design, training.targets, params["penalty"])
        weights = found[:-1].T * scale
        return Odds(weights, found[-1] * np.float32(INTERCEPT) - weights @ middle, training.shares)

    def held_out(self, training: TrainingSet, params: MemberParams) -> np.ndarray:
        design, probability = _design(training)[0], np.empty_like(training.targets)
        for seen, out in training.splits():
            found = _minimise(design[seen], training.targets[seen], params["penalty"])
            probability[out] = softmax(found.T @ design[out].T).T
        return probability - others_mean(training.targets)


def _design(training: TrainingSet) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels' columns, partly standardised so that a rare category is not blown up; their middles and scales."""
    sample = training.unlabelled.codes[:, : len(training.unlabelled)].astype(np.float32)
    middle, deviations = sample.mean(axis=1), sample.std(axis=1)
    scale = 1 / (deviations + deviations.mean() / 2 + np.float32(0.1))
    scale /= max(np.linalg.norm(scale * deviations), 1)
    columns = (training.rows.codes[:, : len(training)].T - middle) * scale
    return np.pad(columns, [(0, 0), (0, 1)], constant_values=INTERCEPT), middle, scale


def _minimise(design: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Nesterov's method under a fixed bound on the curvature (Böhning, 1992). The solution is designᵀ times a dual."""
    rows, columns = design.shape
    if rows < columns:
        gram = design @ design.T
        step = np.linalg.inv(CURVATURE * gram + penalty * np.eye(rows)).astype(np.float32)
        forward, backward = gram, step
    else:
        step = np.linalg.inv(CURVATURE * design.T @ design + penalty * np.eye(columns)).astype(np.float32)
        forward, backward = design, step @ design.T
    wanted = targets.T.astype(np.float32)
    found = before = np.zeros((len(wanted), len(step)), np.float32)
    for number in range(STEPS):
        ahead = found + number / (number + 3) * (found - before)
        before, found = found, ahead + (wanted - softmax(ahead @ forward.T)) @ backward.T - penalty * ahead @ step
    return (found @ design if rows < columns else found).T
