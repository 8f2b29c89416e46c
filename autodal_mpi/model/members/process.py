"""A Gaussian process for numeric outcomes, with one length scale per column. It also says how sure it is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodal_mpi.features.encoding import COLUMNS, EncodedRows
from autodal_mpi.kernels.distances import precise_kernel_sums
from autodal_mpi.model.evidence import WIDTH, covariance, evidence, inverse_root
from autodal_mpi.model.labels import others_mean
from autodal_mpi.model.members.forest import grow_trees
from autodal_mpi.model.members.protocol import NUMBER, Member, MemberParams, TrainingSet
from autodal_mpi.settings import NUMBERS
from autodal_mpi.storage.records import stored

MOST_COLUMNS = 40  # of more, trees pick these many
EVIDENCE_LABELS, EVIDENCE_STEPS = 320, 25  # each step costs their number cubed
USUAL_LOG_STRETCH, STRETCH_DEVIATION = -1.0, 1.5  # the prior, for points with a total variance of 1
USUAL_NOISE, NOISE_DEVIATION, LEAST_NOISE = 0.02, 3.0, 1e-8
SKEWED_COLUMN, SKEWED_OUTCOME = 1.5, 0.8
WILD, MOST_WILD = 6.0, 0.08  # held-out errors of so many deviations are taken for mistakes, up to this share
VARIANCE_LABELS = 256  # each row's deviation costs their number squared


@stored("warp")
@dataclass(frozen=True)
class Warp:
    """A logarithm that straightens outcomes with one long tail, on the `side` of 1 or -1. At 0 it does nothing."""

    side: int = 0
    origin: float = 0.0
    largest: float = 0.0  # of the warped outcomes: an exponential must not run away from them

    @staticmethod
    def of(values: np.ndarray, side: int) -> "Warp":
        turned = side * values
        origin = float(turned.min() - 0.15 * (np.median(turned) - turned.min()) - 1e-3 * np.ptp(turned))
        return Warp(side, origin, float(np.log(turned.max() - origin))) if side else Warp()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.side * np.log(self.side * values - self.origin) if self.side else values

    def undone(self, warped: np.ndarray) -> np.ndarray:
        return self.side * (self.slope(warped) + self.origin) if self.side else warped

    def slope(self, warped: np.ndarray) -> np.ndarray:
        """Of `undone`."""
        return np.exp(np.minimum(self.side * warped, self.largest + 0.3)) if self.side else np.ones_like(warped)


@stored("axes")
@dataclass(frozen=True)
class Axes:
    """Some columns, standardised and stretched. One with a long tail is first drawn in by an inverse sinh."""

    columns: np.ndarray
    middle: np.ndarray
    unit: np.ndarray
    skewed: np.ndarray
    stretch: np.ndarray

    @staticmethod
    def of(training: TrainingSet, columns: np.ndarray, factors: Any = 1.0) -> "Axes":
        sample = training.unlabelled.columns[:, columns].astype(float)
        middle = np.median(sample, axis=0)
        unit = np.abs(sample - middle).mean(axis=0)
        unit = np.where(unit > 0, unit, np.abs(middle) + 1)
        skewed = (np.abs(_skewness(sample)) > SKEWED_COLUMN) & (training.column_types[columns] == NUMBER)
        deviations = Axes(columns, middle, unit, skewed, np.ones(len(columns)))(training.unlabelled).std(axis=0)
        # A rare category's deviation is small, and would make its rows strangers to all others.
        deviations = np.where(training.column_types[columns] == NUMBER, deviations, np.maximum(deviations, 0.35 / unit))
        return Axes(columns, middle, unit, skewed, factors / (deviations + (deviations == 0)) / len(columns) ** 0.5)

    def __call__(self, rows: EncodedRows) -> np.ndarray:
        points = (rows.columns[:, self.columns] - self.middle) / self.unit
        points[:, self.skewed] = np.arcsinh(points[:, self.skewed])
        return np.ascontiguousarray(points.clip(-1e6, 1e6) * self.stretch)


@stored("posterior")
@dataclass(frozen=True)
class Posterior:
    axes: Axes
    warp: Warp
    points: np.ndarray
    weights: np.ndarray
    offset: float
    mean: float  # of the labels
    amplitude: float  # the prior's variance, and the noise's as a share of that
    noise: float
    tame: np.ndarray  # the labels that are not taken for mistakes
    witnesses: np.ndarray  # those that a row's deviation rests on
    root: np.ndarray  # of the inverse of their covariance

    def scores(self, rows: EncodedRows) -> np.ndarray:
        return (self.warp.undone(self.warped(self.axes(rows))) - self.mean).astype(np.float32)[None]

    def warped(self, points: np.ndarray) -> np.ndarray:
        return precise_kernel_sums(self.points, self.weights, WIDTH, points) + self.offset

    def deviations(self, rows: EncodedRows, values: np.ndarray) -> np.ndarray:
        """Of what an answer would be, for rows with these predicted values."""
        points, variances = self.axes(rows), np.empty(len(rows))
        for at in range(0, len(rows), 512):
            explained = covariance(points[at : at + 512], self.points[self.witnesses]) @ self.root
            variances[at : at + 512] = np.maximum(2 - np.einsum("ij,ij->i", explained, explained), 0)
        return np.sqrt(self.amplitude * (variances + self.noise)) * self.slopes(values)

    def held_out_deviations(self, labelled: EncodedRows, values: np.ndarray) -> np.ndarray:
        """The same for the labels, each as if it had no answer."""
        deviations, precisions = self.deviations(labelled, values), np.einsum("ij,ij->i", self.root, self.root)
        deviations[self.witnesses] = np.sqrt(self.amplitude / precisions) * self.slopes(values[self.witnesses])
        return deviations

    def slopes(self, values: np.ndarray) -> np.ndarray:
        """From warped units to the outcome's, at these values."""
        if not self.warp.side:
            return np.ones(len(values))
        return np.maximum(self.warp.side * values - self.warp.origin, np.exp(self.warp.largest) / 100)

    def covariances(self, rows: EncodedRows, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Among the rows' true values, and the variance of each one's noise. It rests on all labels."""
        points, scale = self.axes(rows), self.slopes(values) * self.amplitude**0.5
        root = self.root if len(self.witnesses) == len(self.tame) else _root(self.points[self.tame], self.noise)
        explained = covariance(points, self.points[self.tame]) @ root
        return (covariance(points, points) - explained @ explained.T) * scale * scale[:, None], self.noise * scale**2


class Process(Member):
    inputs = COLUMNS
    tasks = (NUMBERS,)
    prior = 6.0  # the best single model wherever the outcome is smooth
    has_posterior = True

    def trials(self, training: TrainingSet) -> Sequence[MemberParams]:
        skewness = float(_skewness(training.targets)[0])
        return [{"side": 0}] + [{"side": int(np.sign(skewness))}] * (abs(skewness) > SKEWED_OUTCOME)

    def tune(self, training: TrainingSet, params: MemberParams) -> tuple[MemberParams, np.ndarray]:
        columns, tried = _columns(training), []
        points, values = Axes.of(training, columns)(training.rows), training.targets[:, 0]
        for trial in self.trials(training):
            warp = Warp.of(values, trial["side"])
            factors, noise = _most_evident(points, warp(values))
            if (wild := _solve(points * factors, warp(values), noise)[2]).any():
                factors, noise = _most_evident(points[~wild], warp(values)[~wild])
            held_out = warp.undone(_solve(points * factors, warp(values), noise)[1])
            choice = {**trial, "columns": columns.tolist(), "factors": factors.tolist(), "noise": noise}
            tried.append((choice, held_out[:, None] - others_mean(training.targets)))
        return min(tried, key=lambda each: training.loss(each[1]))

    def fit(self, training: TrainingSet, params: MemberParams) -> Posterior:
        axes = Axes.of(training, np.array(params["columns"]), np.array(params["factors"]))
        values, noise = training.targets[:, 0], params["noise"]
        warp, points = Warp.of(values, params["side"] * (np.ptp(values) > 0)), axes(training.rows)
        weights, _, wild = _solve(points, warp(values), noise)
        tame, warped = np.flatnonzero(~wild), warp(values)[~wild]
        amplitude = max(float(weights[tame] @ (warped - warped.mean())), 0) / len(tame) + 1e-12
        witnesses = tame[np.unique(np.linspace(0, len(tame) - 1, VARIANCE_LABELS).astype(int))]
        offset, mean, root = float(warped.mean() + weights.sum()), float(values.mean()), _root(points[witnesses], noise)
        return Posterior(axes, warp, points, weights, offset, mean, amplitude, noise, tame, witnesses, root)


def _skewness(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    return np.asarray(np.mean((centred / (centred.std(axis=0) + 1e-300)) ** 3, axis=0))


def _columns(training: TrainingSet) -> np.ndarray:
    if len(training.column_types) <= MOST_COLUMNS:
        return np.arange(len(training.column_types))
    importances = grow_trees(training, np.arange(len(training)), 32)[1]
    return np.sort(np.argsort(-importances, kind="stable")[:MOST_COLUMNS])


def _root(points: np.ndarray, noise: float) -> np.ndarray:
    return inverse_root(covariance(points, points) + (noise + 1e-12 * np.square(points).max()) * np.eye(len(points)))


def _solve(points: np.ndarray, values: np.ndarray, noise: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels' weights and held-out values, and which are wild. Those have no weight."""
    root = _root(points, noise)
    inverse, wild = root @ root.T, np.zeros(len(values), bool)
    for dropped in range(int(MOST_WILD * len(values)) + 1):
        mean = values[~wild].mean()
        weights = (inverse @ (values - mean)) * ~wild
        precisions = np.where(wild, 1, inverse.diagonal())
        surprises = np.abs(weights) / np.sqrt(precisions)
        worst = int(surprises.argmax())
        # A mistake is far off in the outcome's own terms too. A sharp bend in an exact function only surprises.
        is_mistake = abs(weights[worst] / precisions[worst]) > 2 * np.subtract(*np.quantile(values, [0.75, 0.25]))
        if dropped == int(MOST_WILD * len(values)) or not is_mistake:
            break
        if surprises[worst] < WILD * 1.48 * np.median(surprises[~wild]):
            break
        inverse -= np.outer(inverse[worst], inverse[worst] / inverse[worst, worst])
        wild[worst] = True
    held_out = values - weights / precisions
    held_out[wild] = mean + covariance(points[wild], points) @ weights
    return weights, held_out, wild


def _most_evident(points: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, float]:
    """A factor for each column, and the noise, that are likeliest under a log-normal prior."""
    from scipy.optimize import minimize

    some = slice(None, None, -(-len(points) // EVIDENCE_LABELS))
    points, targets, count = points[some], (values - values.mean())[some, None], points.shape[1]
    usual = np.append(np.full(count, USUAL_LOG_STRETCH), np.log(USUAL_NOISE))
    deviations = np.append(np.full(count, STRETCH_DEVIATION), NOISE_DEVIATION)

    def cost(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = evidence(points * np.exp(logarithms[:-1]), targets, np.exp(logarithms[-1]))
        departure = (logarithms - usual) / deviations
        return departure @ departure / 2 - value, departure / deviations - gradient

    bounds = [(-8, 4)] * count + [(np.log(LEAST_NOISE + 1e-9 * np.square(points).max()), 14)]
    options = {"maxfun": EVIDENCE_STEPS, "maxiter": EVIDENCE_STEPS}
    found = minimize(cost, usual, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return np.exp(found[:-1]), float(np.exp(found[-1]))
