"""Kernel ridge regression on the components, stretched along the directions that part the classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.kernels.simd import aligned_zeros
from autodal_mpi.model.labels import centred
from autodal_mpi.model.members.protocol import Member, MemberParams, TrainingSet
from autodal_mpi.model.ridge import KERNELS, KernelRidge, kernel_held_out, kernel_matrix
from autodal_mpi.storage.records import stored

SHRINKAGE = 0.1  # added to the scatter within classes, which a few labels cannot show


@stored("parting")
@dataclass(frozen=True)
class Parting:
    """The components, shrunk along the directions in which a class varies and stretched along those that part them."""

    mapping: np.ndarray

    @staticmethod
    def of(points: np.ndarray, targets: np.ndarray) -> "Parting":
        points = centred(points.astype(float))
        identity = np.eye(points.shape[1])
        between = targets @ (targets.T @ points / np.maximum(targets.sum(axis=0), 1)[:, None])
        within = (points - between).T @ (points - between)
        # The floor grows with the scatter, so that an outlier cannot make the matrix singular.
        floor = SHRINKAGE + 1 / len(identity) + 1e-9 * within.trace()
        whiten = np.linalg.inv(np.linalg.cholesky((within + floor * identity) / len(points))).T
        parting = (between @ whiten).T @ (between @ whiten)
        mapping = whiten @ np.linalg.cholesky(parting / (parting.trace() + 1e-12) + identity / len(identity))
        spread = np.linalg.norm(points @ mapping) / len(points) ** 0.5
        return Parting((mapping / max(spread, 1e-3)).astype(np.float32))

    def tiles(self, rows: EncodedRows) -> np.ndarray:
        return np.matmul(self.mapping.T, rows.tiles, out=aligned_zeros(*rows.tiles.shape))

    def points(self, rows: EncodedRows) -> np.ndarray:
        return rows.points() @ self.mapping


class Discriminant(Member):
    def trials(self, training: TrainingSet) -> Sequence[MemberParams]:
        return KERNELS

    def fit(self, training: TrainingSet, params: MemberParams) -> KernelRidge:
        metric = Parting.of(training.rows.points(), training.targets)
        return KernelRidge.of(metric, training.rows, training.targets, params["reach"], params["penalty"])

    def tune(self, training: TrainingSet, params: MemberParams) -> tuple[MemberParams, np.ndarray]:
        targets, components = training.targets, training.rows.points()
        tried = [(trial, np.empty_like(targets)) for trial in KERNELS]
        for seen, out in training.splits():
            # A metric that has seen a label would flatter its held-out score.
            order = np.append(seen, out)
            points = Parting.of(components[seen], targets[seen]).points(training.rows)[order]
            kernel_of = lru_cache(1)(partial(kernel_matrix, points))
            for trial, scores in tried:
                scores[out] = kernel_held_out(kernel_of(trial["reach"]), targets[order], trial["penalty"], len(seen))
        return min(tried, key=lambda each: training.loss(each[1]))
