"""A Gaussian process on the columns that matter most, with one length scale for each."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import CODES, EncodedRows
from autodal_mpi.kernels.distances import TILE
from autodal_mpi.kernels.simd import aligned_zeros
from autodal_mpi.model.evidence import WIDTH, evidence
from autodal_mpi.model.labels import centred
from autodal_mpi.model.members.forest import grow_trees
from autodal_mpi.model.members.protocol import DERIVED, Member, MemberParams, TrainingSet
from autodal_mpi.model.ridge import KernelRidge, kernel_held_out, kernel_matrix
from autodal_mpi.storage.records import stored

FOCUS_COLUMNS = 32
MOST_TREES, FEWEST_TREES, SCREENING_WORK = 12, 6, 4800  # that find the columns; the work is trees times labels
USUAL_PENALTY = 0.2
BREADTH = 1.6  # measured columns start from longer length scales than derived ones
STEPS, STEP_SIZE = 10, 0.3  # of Adam, on the logarithms
PRIOR_DEVIATION = 1.0  # of each logarithm, around what the trees suggest
EVIDENCE_LABELS = 256  # each step costs their number cubed
EVIDENCE_OUTPUTS = 4  # many classes are not that many independent witnesses


@stored("focus")
@dataclass(frozen=True)
class Focus:
    columns: np.ndarray
    stretch: np.ndarray

    def tiles(self, rows: EncodedRows) -> np.ndarray:
        codes = rows.codes[self.columns].reshape(len(self.columns), -1, TILE).transpose(1, 0, 2)[: len(rows.tiles)]
        return np.multiply(codes, self.stretch[:, None], out=aligned_zeros(*codes.shape))

    def points(self, rows: EncodedRows) -> np.ndarray:
        return np.multiply(rows.codes[self.columns, : len(rows)].T, self.stretch, order="C")


class Focused(Member):
    inputs = CODES

    def fit(self, training: TrainingSet, params: MemberParams) -> KernelRidge:
        focus = Focus(np.array(params["columns"]), np.array(params["stretch"], np.float32))
        return KernelRidge.of(focus, training.rows, training.targets, WIDTH, params["penalty"])

    def tune(self, training: TrainingSet, params: MemberParams) -> tuple[MemberParams, np.ndarray]:
        held_out, importances = np.empty_like(training.targets), []
        trees = int(np.clip(SCREENING_WORK // len(training), FEWEST_TREES, MOST_TREES))
        for seen, out in training.splits():
            # Length scales that have seen a label would flatter its held-out score.
            importances.append(grow_trees(training, seen, trees)[1])
            focus, penalty = _learn_focus(training, seen, importances[-1])
            order = np.append(seen, out)
            kernel = kernel_matrix(focus.points(training.rows)[order], WIDTH)
            held_out[out] = kernel_held_out(kernel, training.targets[order], penalty, len(seen))
        focus, penalty = _learn_focus(training, np.arange(len(training)), np.sum(importances, axis=0))
        return {"columns": focus.columns.tolist(), "stretch": focus.stretch.tolist(), "penalty": penalty}, held_out


def _learn_focus(training: TrainingSet, seen: np.ndarray, importances: np.ndarray) -> tuple[Focus, float]:
    """Start from the trees' importances. Derived columns are too many and too alike to repay more than that."""
    columns = np.argsort(-importances, kind="stable")[:FOCUS_COLUMNS]
    deviations = training.unlabelled.codes[columns, : len(training.unlabelled)].std(axis=1)
    stretch = (importances[columns] + 0.2 * importances[columns].mean() + 1e-9) ** 0.7
    stretch /= np.linalg.norm(stretch * (deviations + 1))
    if (training.column_types[columns] == DERIVED).all():
        return Focus(columns, stretch.astype(np.float32)), USUAL_PENALTY
    seen, stretch = seen[:: -(-len(seen) // EVIDENCE_LABELS)], stretch / BREADTH
    points = Focus(columns, stretch).points(training.rows)[seen]
    factors, penalty = _most_evident(points, training.targets[seen])
    return Focus(columns, (stretch * factors).astype(np.float32)), penalty


def _most_evident(points: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """A factor for each column, and the penalty, that raise the process's evidence under a log-normal prior."""
    points, targets = centred(points).clip(-8, 8).astype(np.float32), centred(targets).astype(np.float32)
    witnesses = np.clip(targets.shape[1] - 1, 1, EVIDENCE_OUTPUTS)
    logarithms, momentum, energy = np.zeros((3, points.shape[1] + 1))
    for step in range(1, STEPS + 1):
        gradient = (
            witnesses * evidence(points * np.exp(logarithms[:-1], dtype=np.float32), targets, _penalty(logarithms))[1]
        )
        gradient -= logarithms / PRIOR_DEVIATION**2
        momentum, energy = 0.6 * momentum + 0.4 * gradient, 0.9 * energy + 0.1 * np.square(gradient)
        logarithms += STEP_SIZE * momentum / (1 - 0.6**step) / np.sqrt(energy / (1 - 0.9**step) + 0.3)
    return np.exp(logarithms[:-1]), _penalty(logarithms)


def _penalty(logarithms: np.ndarray) -> float:
    return USUAL_PENALTY * float(np.exp(logarithms[-1]))
