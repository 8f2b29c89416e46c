"""The confusion matrix and precision-recall curves of a run whose truth is known, counted block by block."""

from collections.abc import Sequence

import numpy as np

from autodal_mpi.storage.run import Predictions

# Probabilities are binned by their logit, which keeps the crowds near 0 and 1 apart.
BINS = 4096
LOGIT_LIMIT = 16.0
POINTS = 101  # kept of each curve, at evenly spaced recalls


class Tally:
    """Its memory depends on the number of classes, not of rows. A true class that the run never met counts too."""

    def __init__(self, class_names: Sequence[str], true_names: Sequence[str]) -> None:
        self._names = list(dict.fromkeys([*class_names, *true_names]))
        self._of_code = np.array([self._names.index(name) for name in true_names], np.int64)
        count = len(self._names)
        self._confusion = np.zeros((count, count), np.int64)
        self._rows = np.zeros((count, BINS), np.int64)
        self._hits = np.zeros((count, BINS), np.int64)

    def add(self, true_codes: np.ndarray, predictions: Predictions) -> None:
        """`true_codes` index `true_names`; a row with -1 is left out."""
        counted = (true_codes >= 0) & (predictions.classes >= 0)
        truth, probability = self._of_code[true_codes[counted]], predictions.probability[counted]
        with np.errstate(divide="ignore"):
            logit = np.log(probability) - np.log1p(-np.minimum(probability, 1))
        bins = np.zeros((len(truth), len(self._names)), np.int64)
        bins[:, : logit.shape[1]] = np.clip((logit / LOGIT_LIMIT + 1) * (BINS / 2), 0, BINS - 1)
        bins += np.arange(len(self._names)) * BINS
        np.add.at(self._confusion, (truth, predictions.classes[counted]), 1)
        np.add.at(self._rows.reshape(-1), bins.ravel(), 1)
        np.add.at(self._hits.reshape(-1), bins[np.arange(len(truth)), truth], 1)

    def result(self) -> dict[str, np.ndarray]:
        """The run file's /truth. A class with no row has NaN for its curve and its area."""
        if not self._confusion.any():
            return {}
        recall = np.linspace(0, 1, POINTS)
        precision = np.full((len(self._names), POINTS), np.nan, np.float32)
        area = np.full(len(self._names), np.nan)
        for index in np.flatnonzero(self._confusion.sum(axis=1)):
            hits, rows = self._hits[index, ::-1], self._rows[index, ::-1]
            found = hits.cumsum()[hits > 0]
            precisions = found / rows.cumsum()[hits > 0]
            area[index] = np.average(precisions, weights=hits[hits > 0])
            precision[index] = precisions[np.searchsorted(found / found[-1], recall)]
        return {
            "classes": np.array(self._names, object),
            "confusion": self._confusion,
            "recall": recall,
            "precision": precision,
            "average_precision": area,
        }
