"""A model of one rare class against the pool.

Nearly all unlabelled rows are of other classes, so they serve as weak negatives. That shows where a row is unusual
in the way that the known positives are, which a few labels alone cannot.
"""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy.special import expit

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.kernels.growing import grow_tree
from autodal_mpi.kernels.trees import BLOCK
from autodal_mpi.model.members.forest import Votes, scorer_of
from autodal_mpi.model.members.protocol import DERIVED, NUMBER, TrainingSet
from autodal_mpi.model.sparseness import bounded, log_radius, log_spacing
from autodal_mpi.storage.records import stored

PENALTY, STEPS = 0.1, 15
BACKGROUND_ROWS, BACKGROUND_WEIGHT = 768, 300.0  # in the regression, and how many labels they count for together
TREES, TREE_BACKGROUND = 96, 30  # each tree takes its own unlabelled rows as negatives
TREE_SHARE = 0.8  # of the labels
MANY_POSITIVES = 20
SPARSE_DIMENSIONS = 64
EMBEDDING_COMPONENTS = 128  # no ordinary table has as many that hold a signal
VALUES_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Balance:
    lengths: tuple[float, float, float, float]  # of the four groups of terms: a shorter one is held back more
    regression: float  # these four are log odds for a standard deviation
    votes: tuple[float, float]  # with no positive known, and with many
    spacing: float
    radius: float


TABLE = Balance((0.5, 0.5, 0.6, 0.28), 0.9, (0.35, 1.35), 0.55, -0.43)
EMBEDDING = Balance((0.15, 0.05, 0.6, 0.14), 1.3, (0.3, 0.3), 0.3, -0.22)  # where no single column means much


@stored("seeker terms")
@dataclass(frozen=True)
class Terms:
    """What the regression reads: the user's columns, their squares, the components, and the spacing and radius."""

    landmarks: np.ndarray
    columns: np.ndarray
    middles: np.ndarray  # of their codes
    squared: np.ndarray  # positions among the columns
    centres: np.ndarray
    scales: np.ndarray

    @staticmethod
    def of(sample: EncodedRows, column_types: np.ndarray, balance: Balance) -> tuple["Terms", np.ndarray]:
        """And the sample's own terms."""
        columns, one = np.flatnonzero(column_types != DERIVED), np.ones(1, np.float32)
        middles = sample.codes[columns, : len(sample)].mean(axis=1, dtype=np.float32)
        squared = np.flatnonzero(column_types[columns] == NUMBER)
        unscaled = Terms(bounded(sample.points(SPARSE_DIMENSIONS)), columns, middles, squared, 0 * one, one)
        values = unscaled(sample)
        deviations = np.split(values.std(axis=0), np.cumsum([len(columns), len(squared), sample.tiles.shape[1]]))
        # Columns are only partly standardised, so that a rare category is not blown up.
        units = deviations[0] + deviations[0].sum() / max(2 * len(columns), 1) + 0.1
        factors = 1 / units, units[squared] ** -2, np.ones_like(deviations[2]), 1 / (deviations[3] + 0.01)
        scales = [
            factor * (length / max(float(np.linalg.norm(factor * deviation)), 0.01))
            for length, factor, deviation in zip(balance.lengths, factors, deviations, strict=True)
        ]
        terms = replace(unscaled, centres=values.mean(axis=0), scales=np.concatenate(scales, dtype=np.float32))
        return terms, (values - terms.centres) * terms.scales

    def __call__(self, rows: EncodedRows) -> np.ndarray:
        """rows x terms"""
        columns, points = rows.codes[self.columns, : len(rows)].T - self.middles, bounded(rows.points())
        near = points[:, :SPARSE_DIMENSIONS]
        sparseness = log_spacing(near, self.landmarks), log_radius(near)
        values = np.column_stack([columns, np.square(columns[:, self.squared]), points.clip(-3, 3), *sparseness])
        values -= self.centres
        return np.multiply(values, self.scales, out=values)


@stored("seeker")
@dataclass(frozen=True)
class Seeker:
    terms: Terms
    plane: np.ndarray  # the regression, with the fixed weights of the sparseness
    trees: Votes
    tree_weight: float
    offset: float

    def log_odds(self, rows: EncodedRows) -> np.ndarray:
        step = max(VALUES_AT_ONCE // len(self.plane) // BLOCK, 1) * BLOCK
        parts = (rows[np.arange(at, min(at + step, len(rows)))] for at in range(0, len(rows), step))
        linear = np.concatenate([np.zeros(0, np.float32), *(self.terms(part) @ self.plane for part in parts)])
        return linear + np.float32(self.tree_weight) * _log_votes(self.trees, rows) + np.float32(self.offset)


def fit_seeker(training: TrainingSet, open_rows: np.ndarray) -> Seeker:
    """`open_rows` are the positions of the sample's rows that have no label."""
    sample, positive = training.unlabelled, training.classes == training.sought
    is_embedding = np.mean(training.column_types == DERIVED) > 0.5 or sample.tiles.shape[1] >= EMBEDDING_COMPONENTS
    balance = EMBEDDING if is_embedding else TABLE
    terms, sample_terms = Terms.of(sample, training.column_types, balance)
    label_terms, background = terms(training.rows), sample_terms[open_rows[:BACKGROUND_ROWS]]
    codes = np.hstack([training.rows.codes[:, : len(training)], sample.codes[:, open_rows]])
    rng = np.random.default_rng([training.seed, len(training)])

    def fit(seen: np.ndarray, tree_count: int) -> tuple[np.ndarray, Votes]:
        plane = _regression(label_terms[seen], positive[seen], background)
        plane *= balance.regression / ((sample_terms @ plane).std() + 1e-6)
        plane[-2:] += [balance.spacing, balance.radius] / (sample_terms[:, -2:].std(axis=0) + 1e-3)
        return plane, _trees(training, codes, seen, tree_count, rng)

    plane, trees = fit(np.arange(len(training)), TREES)
    votes = _log_votes(trees, sample)
    tree_weight = float(np.interp(positive.sum(), (0, MANY_POSITIVES), balance.votes) / (votes.std() + 0.05))
    held_out = np.empty(len(training))
    for seen, out in training.splits():
        # Without the only positive there would be no model to judge.
        fold_plane, fold_trees = fit(seen if positive[seen].any() else np.append(seen, out[positive[out]]), TREES // 4)
        held_out[out] = label_terms[out] @ fold_plane + tree_weight * _log_votes(fold_trees, training.rows[out])
    centre = tree_weight * float(votes.mean())
    return Seeker(terms, plane, trees, tree_weight, _offset(held_out - centre, positive) - centre)


def _regression(labelled: np.ndarray, positive: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The weights of a logistic regression."""
    from scipy.optimize import minimize  # slow to load, and only a run that seeks a class needs it

    design = np.pad(np.vstack([labelled, background]) / np.float32(PENALTY**0.5), [(0, 0), (1, 0)], constant_values=3)
    targets = np.pad(positive, (0, len(background))).astype(np.float32)
    weights = np.ones(len(design), np.float32)
    weights[len(labelled) :] = BACKGROUND_WEIGHT / BACKGROUND_ROWS

    def cost(found: np.ndarray) -> tuple[float, np.ndarray]:
        odds, held = design @ found.astype(np.float32), np.append(0, found[1:])
        loss = weights @ (np.logaddexp(0, odds) - targets * odds)
        return float(loss + held @ held / 2), (weights * (expit(odds) - targets)) @ design + held

    start = np.append(-1.0, np.zeros(labelled.shape[1]))
    return minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": STEPS}).x[1:].astype(np.float32)


def _trees(training: TrainingSet, codes: np.ndarray, seen: np.ndarray, count: int, rng: np.random.Generator) -> Votes:
    """`codes` holds the labels, and then the unlabelled rows."""
    positive = training.classes == training.sought
    outputs = np.pad(positive, (0, codes.shape[1] - len(positive))).astype(np.int32)
    groups = seen[positive[seen]], seen[~positive[seen]], np.arange(len(positive), len(outputs))
    sizes = *(int(np.ceil(TREE_SHARE * len(group))) for group in groups[:2]), min(TREE_BACKGROUND, len(groups[2]))
    values, unused, tried, trees = np.ones(len(outputs)), np.zeros(len(codes)), round(len(codes) ** 0.5), []
    for number in range(count):
        rows = np.concatenate([rng.choice(group, size, False) for group, size in zip(groups, sizes, strict=True)])
        trees.append(grow_tree(codes, outputs, values, rows, tried, number % 3 == 2, int(rng.integers(2**62)), unused))
    return cast(Votes, scorer_of(trees, replace(training, classes=outputs, class_count=2)))


def _log_votes(trees: Votes, rows: EncodedRows) -> np.ndarray:
    return np.log(trees.scores(rows)[1] + trees.shares[1] + np.float32(0.02))


def _offset(held_out: np.ndarray, positive: np.ndarray) -> float:
    """What best turns held-out scores into log odds. Few labels leave it where a class is about 1% of the pool."""
    trials = np.linspace(-12, 6, 181)
    odds = held_out + trials[:, None]
    costs = (np.logaddexp(0, odds) - positive * odds).sum(axis=1) + np.square(trials + 5) / 2
    return float(trials[costs.argmin()])
