"""Distances learnt from the labels, for the kernel members. Each maps a view to points with a variance of 1."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import View
from autodal_mpi.kernels.distances import TILE
from autodal_mpi.kernels.simd import aligned_zeros
from autodal_mpi.model.labels import centred

FOCUS_FEATURES = 32
SHRINKAGE = 0.1


@dataclass(frozen=True)
class Focus:
    """The features that the forest found most important, each stretched by its importance."""

    features: np.ndarray
    stretch: np.ndarray

    @staticmethod
    def of(importances: np.ndarray, deviations: np.ndarray) -> "Focus":
        features = np.argsort(-importances, kind="stable")[:FOCUS_FEATURES]
        stretch = importances[features] + 1e-9
        return Focus(features, (stretch / np.linalg.norm(stretch * (deviations[features] + 1))).astype(np.float32))

    def tiles(self, view: View) -> np.ndarray:
        codes = view.codes[self.features].reshape(len(self.features), -1, TILE).transpose(1, 0, 2)[: len(view.tiles)]
        return np.multiply(codes, self.stretch[:, None], out=aligned_zeros(*codes.shape))

    def points(self, view: View) -> np.ndarray:
        return np.multiply(view.codes[self.features, : len(view)].T, self.stretch, order="C")


@dataclass(frozen=True)
class Discriminant:
    """The components, shrunk along the directions in which a class varies and stretched along those that part them."""

    mapping: np.ndarray

    @staticmethod
    def of(points: np.ndarray, targets: np.ndarray) -> "Discriminant":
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
        return Discriminant((mapping / max(spread, 1e-3)).astype(np.float32))

    def tiles(self, view: View) -> np.ndarray:
        return np.matmul(self.mapping.T, view.tiles, out=aligned_zeros(*view.tiles.shape))

    def points(self, view: View) -> np.ndarray:
        return view.points() @ self.mapping
