"""Confidence that allows for classes which no label has shown yet."""

from dataclasses import dataclass

import numpy as np

from autodal_mpi.features.encoding import EncodedRows
from autodal_mpi.model.neighbours import nearest_in
from autodal_mpi.storage.records import stored

LANDMARKS = 2048  # labels
FIRST_LANDMARKS = 64  # most rows are near one of these, and need not meet the others
ONE_CLASS = 0.5  # labels that all agree cannot show where their class ends
FAR_SHARE = 0.1  # of the labels lie farther from each other than a row must be from them to count as far
MOST_SURPLUS = 0.9
LONE_LABELS = 0.15  # a smaller share of labels that are alone in their class says only that some classes are rare
OUTLIER = 4.0  # in squared distance, times the farthest that labels and nearly all rows lie from the labels


@stored("unseen classes")
@dataclass(frozen=True)
class UnseenClasses:
    """Compares a row's distance from the labels with the labels' own distances from each other.

    If the pool has many more far rows than the labels do, the surplus may be of other classes. A lone outlier is no
    sign of those, but nothing is known about it either.
    """

    landmarks: np.ndarray
    far: float  # squared distances
    outlying: float
    surplus: float  # the share of the far rows that the labels do not account for
    ranges_matter: bool  # false if the user has said that a row's length is noise

    @staticmethod
    def of(labelled: EncodedRows, classes: np.ndarray, sample: EncodedRows, ranges_matter: bool) -> "UnseenClasses":
        landmarks = labelled.points()[:: -(-len(labelled) // LANDMARKS)].clip(-1e6, 1e6)
        gaps = nearest_in(landmarks, sample.points().clip(-1e6, 1e6), 1)[1][:, 0]
        # A repeated row says nothing about how far apart rows lie.
        distinct = np.unique(landmarks, axis=0)
        apart = nearest_in(distinct, distinct, 2)[1][:, 1] if len(distinct) > 1 else gaps
        far = float(np.quantile(apart, 1 - FAR_SHARE)) + 1e-12
        outlying = OUTLIER * max(far, min(float(np.quantile(gaps, 0.99)), 2 * far))
        # Chance alone can put this share of the pool beyond that distance.
        expected = FAR_SHARE + 2 * (FAR_SHARE * (1 - FAR_SHARE) / len(apart)) ** 0.5 + 0.5 / len(apart)
        share, surplus = float(np.mean(gaps > far)), 0.0
        if share > expected:
            surplus = min((share - FAR_SHARE) / share / (1 - FAR_SHARE), MOST_SURPLUS)
        elif (once := np.count_nonzero(np.bincount(classes) == 1)) > max(LONE_LABELS * len(classes), 2):
            # Good and Turing: about as many rows are of unseen classes as of those that were seen once.
            far, surplus = float(np.quantile(gaps, max(1 - 2 * once / len(classes), 0.2))) + 1e-12, ONE_CLASS
        return UnseenClasses(landmarks, far, outlying, surplus, ranges_matter)

    def discount(self, rows: EncodedRows, probability: np.ndarray) -> np.ndarray:
        """Lower the probabilities, classes x rows, in place. What a row then lacks of 1 is a new class's."""
        points = rows.points().clip(-1e6, 1e6)
        gaps = nearest_in(self.landmarks[:FIRST_LANDMARKS], points, 1)[1][:, 0]
        unclear = gaps > (self.far if self.surplus else self.outlying)
        gaps[unclear] = nearest_in(self.landmarks, points[unclear], 1)[1][:, 0]
        trust = np.square(self.outlying / np.maximum(gaps, self.outlying))
        if self.ranges_matter:
            trust /= np.maximum(rows.excess, 1)
        trust = np.maximum(trust, 1e-3).astype(np.float32)
        if len(probability) == 1:
            probability *= ONE_CLASS * trust
        else:
            probability *= trust
            probability += (1 - trust) / len(probability)
        if self.surplus:
            probability *= (1 - self.surplus * np.clip(2 * (gaps / self.far - 1), 0, 1)).astype(np.float32)
        return probability
