"""Gaussian classes, fitted by expectation-maximisation to the unlabelled rows too."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import CODES, EncodedRows
from autodal_mpi.model.labels import others_mean
from autodal_mpi.model.losses import softmax
from autodal_mpi.model.members.protocol import NUMBER, Member, MemberParams, TrainingSet
from autodal_mpi.storage.records import stored

MOST_COLUMNS = 64  # of measurements; with more, or with none, the components serve
STEPS = 6
PRIOR_ROWS = 3  # pull each class's variance toward the pool's
TEMPER = 0.6  # real classes are not Gaussian, so the likelihoods claim too much
WILDEST = 5  # standard deviations


@stored("balls")
@dataclass(frozen=True)
class Balls:
    """Each class is a ball with its own centre and radius, among the components or the standardised columns."""

    values: np.ndarray  # columns x codes; empty for the components
    centres: np.ndarray
    variances: np.ndarray
    priors: np.ndarray
    shares: np.ndarray

    def scores(self, rows: EncodedRows) -> np.ndarray:
        probability = softmax(
            TEMPER * _likelihoods(_points(self.values, rows), self.centres, self.variances, self.priors)
        )
        return probability - self.shares[:, None]


class Gaussian(Member):
    inputs = CODES
    prior = 0.3  # it is far ahead where it fits, and mostly does not

    def trials(self, training: TrainingSet) -> Sequence[MemberParams]:
        measured = len(training.column_types) <= MOST_COLUMNS and (training.column_types == NUMBER).all()
        return [{"on": "components"}] + [{"on": "columns"}] * bool(measured)

    def fit(self, training: TrainingSet, params: MemberParams) -> Balls:
        values = _code_values(training.unlabelled, params)
        points, others = _points(values, training.rows), _points(values, training.unlabelled)
        centres, variances, priors = _maximise(points, training.targets, others)
        return Balls(values, centres, variances, priors, training.shares)

    def held_out(self, training: TrainingSet, params: MemberParams) -> np.ndarray:
        values, probability = _code_values(training.unlabelled, params), np.empty_like(training.targets)
        points, others = _points(values, training.rows), _points(values, training.unlabelled)
        for seen, out in training.splits():
            balls = _maximise(points[:, seen], training.targets[seen], others)
            probability[out] = softmax(TEMPER * _likelihoods(points[:, out], *balls)).T
        return probability - others_mean(training.targets)


def _code_values(sample: EncodedRows, params: MemberParams) -> np.ndarray:
    """What each code stands for, in standard deviations of its column: the codes' own scale would bend a Gaussian."""
    if params["on"] == "components":
        return np.zeros((0, 256), np.float32)
    columns = np.sort(sample.columns.T).astype(float)
    columns = (columns - columns.mean(axis=1, keepdims=True)) / (columns.std(axis=1, keepdims=True) + 1e-300)
    codes = np.sort(sample.codes[:, : len(sample)], kind="stable")
    values = [np.interp(np.arange(256), *each) for each in zip(codes, columns, strict=True)]
    return np.clip(values, -WILDEST, WILDEST).astype(np.float32)


def _points(values: np.ndarray, rows: EncodedRows) -> np.ndarray:
    """dimensions x rows"""
    if len(values):
        return np.stack([each.take(codes) for each, codes in zip(values, rows.codes[:, : len(rows)], strict=True)])
    return rows.tiles.transpose(1, 0, 2).reshape(rows.tiles.shape[1], -1)[:, : len(rows)].clip(-1e6, 1e6)


def _likelihoods(points: np.ndarray, centres: np.ndarray, variances: np.ndarray, priors: np.ndarray) -> np.ndarray:
    distances = np.einsum("ij,ij->j", points, points) - 2 * centres @ points + np.square(centres).sum(axis=1)[:, None]
    return distances / (-2 * variances[:, None]) + (np.log(priors) - len(points) / 2 * np.log(variances))[:, None]


def _maximise(labelled: np.ndarray, targets: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, ...]:
    """The classes' centres, variances and priors."""
    points, count = np.hstack([labelled, others]), len(targets)
    lengths, usual = np.einsum("ij,ij->j", points, points), float(others.var(axis=1).sum()) + 1e-12
    belonging = np.zeros((targets.shape[1], points.shape[1]), np.float32)
    belonging[:, :count] = targets.T
    for step in range(STEPS + 1):
        sizes = belonging.sum(axis=1)
        centres = belonging @ points.T / (sizes[:, None] + np.float32(0.5))
        scatter = np.maximum(belonging @ lengths - (sizes + 1) * np.square(centres).sum(axis=1), 0)
        variances = (scatter + PRIOR_ROWS * usual) / (sizes + PRIOR_ROWS) / len(points)
        priors = (sizes + 0.5) / sizes.sum() + belonging[:, :count].mean(axis=1)
        if step < STEPS:
            belonging[:, count:] = softmax(_likelihoods(others, centres, variances, priors))
    return centres, variances, priors
